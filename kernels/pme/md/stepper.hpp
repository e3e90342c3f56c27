// The dynamics, written once for both backends, over the Device of pipeline.hpp.
//
// A rank owns the molecules whose centres were in its slab when the pair list was made. It moves
// them and puts them on the mesh. A pair goes to the rank in whose slab its first atom lies, so a
// rank has copies of the molecules just before its slab, and of those within range after it.
#pragma once

#include <numbers>

#include "pme/direct_space.hpp"
#include "pme/md/dynamics.hpp"
#include "pme/md/moves.hpp"
#include "pme/reciprocal_space.hpp"

namespace flopwise::pme::md {

/// Far more than rounding, for ranks that must not both refuse a molecule.
inline constexpr double kOverlapAngstrom = 0.01;

/// `Mover` has the device carry out an Integrate on so many places.
template <class Device, class Mover, class Real>
class Stepper final : public Dynamics {
 public:
  Stepper(const Problem& problem, const Liquid& liquid, const Schedule& schedule)
      : ranks_(problem.transport.ranks()),
        box_(liquid.box),
        edges_(liquid.edges().as<Real>()),
        schedule_(schedule),
        self_energy_(-problem.parameters.alpha_per_angstrom * std::numbers::inv_sqrtpi *
                     problem.system.sum_of_squared_charges()),
        own_(own_places(liquid, ranks_.size())),
        owners_(main_, problem.transport, liquid,
                {kOverlapAngstrom, kOverlapAngstrom, kTravelAngstrom}, own_, 1),
        neighbours_(main_, problem.transport, liquid,
                    {kArmAngstrom, kArmAngstrom + problem.parameters.range_angstrom()}, own_,
                    kSites),
        molecules_(main_.template allocate<Molecule<Real>>(own_)),
        travellers_(main_.template allocate<Molecule<Real>>(owners_.places())),
        atoms_(main_.template allocate<Quad<Real>>(kSites * neighbours_.places())),
        forces_(main_.template allocate<Quad<Real>>(atoms_.size())),
        tallies_(main_.template allocate<Tally>(kTallies)),
        overflowed_(main_.upload(std::vector{0})),
        bin_of_(plan_bins(liquid)),
        binning_(main_, owners_.places(), bin_of_.bins.x * bin_of_.bins.y * bin_of_.bins.z) {
    upload_own(liquid);
    migrate();
    neighbours_.send(main_, atoms_.data());
    const AtomShare share = share_of(problem.parameters);
    // On the stream that they will work on, whose scans need room before anything is recorded.
    side_.wait_for(main_);
    direct_.emplace(side_, problem, share, atoms_.data());
    reciprocal_.emplace(main_, problem, share, atoms_.data());
    main_.wait_for(side_);
    compute_forces(side_, Upkeep::none, nullptr);
    main_.synchronize();
  }

  void run(std::int64_t steps) override {
    const int interval = schedule_.list_interval;
    for (; steps >= interval; steps -= interval) {
      // Exchanges may block the host, which a recording cannot hold.
      if (ranks_.size() > 1) {
        enqueue(interval, side_);
      } else {
        recording_.play(main_, [&] { enqueue(interval, side_); });
      }
    }
    enqueue(static_cast<int>(steps), side_);
    main_.synchronize();
  }

  StageSeconds profile() override {
    ranks_.barrier();
    main_.begin_stages();
    enqueue(schedule_.list_interval, main_);
    return main_.stage_seconds();
  }

  void scale_velocities(double factor) override {
    main_.for_each(own_, ScaleVelocities<Real>{molecules_.data(), static_cast<Real>(factor)});
  }

  void poison() override {
    main_.fill_bytes(atoms_, 0xff);
    reciprocal_->poison(main_);
    main_.synchronize();
  }

  Liquid liquid() override { return liquid_of(records()); }

  Snapshot snapshot() override {
    Snapshot snapshot;
    for (const Record& record : records()) append(snapshot.last_forces, record.forces);
    migrate();
    neighbours_.send(main_, atoms_.data());
    compute_forces(side_, Upkeep::tiles_and_list, nullptr);
    const std::vector<Record> fresh = records();
    snapshot.liquid = liquid_of(fresh);
    for (const Record& record : fresh) {
      append(snapshot.positions, record.positions);
      append(snapshot.forces, record.forces);
    }
    return snapshot;
  }

  double potential_energy() override {
    main_.fill_bytes(tallies_, 0);
    compute_forces(side_, Upkeep::none, tallies_.data());
    report_forces(tallies_.data());
    return self_energy_ + ranks_.sum(total(main_.download(tallies_)));
  }

  Holdings holdings() const override {
    return {reciprocal_->grid_bytes(), direct_->list_bytes(),
            main_.allocated_bytes() + side_.allocated_bytes(), direct_->listed_pairs(main_)};
  }

 private:
  enum class Upkeep { none, tiles, tiles_and_list };
  template <class T>
  using Buffer = typename Device::template Buffer<T>;

  struct Record {
    Molecule<Real> molecule;
    Sites<Real> positions;
    Sites<Real> forces;
  };

  /// Every rank's molecules, by number.
  std::vector<Record> records() {
    direct_->require_whole_lists(main_);
    if (main_.download(overflowed_).front() != 0) {
      throw std::runtime_error("more molecules are near a rank's border than there is room for");
    }
    const std::vector<Sites<Real>> forces = report_forces(nullptr);
    const std::vector<Molecule<Real>> molecules = main_.download(molecules_);
    const std::vector<Quad<Real>> atoms = main_.download(atoms_);
    std::vector<Record> all;
    for (int place = 0; place < own_; ++place) {
      if (molecules[place].number == 0) continue;
      const Quad<Real>* const sites = &atoms[kSites * place];
      all.push_back(
          {molecules[place], {sites[0].xyz(), sites[1].xyz(), sites[2].xyz()}, forces[place]});
    }
    all = ranks_.concatenate(std::span<const Record>(all));
    std::ranges::sort(all, {}, [](const Record& record) { return record.molecule.number; });
    return all;
  }

  Liquid liquid_of(const std::vector<Record>& all) const {
    Liquid liquid{box_, {}};
    for (const Record& record : all)
      liquid.molecules.push_back(record.molecule.template as<double>());
    return liquid;
  }

  static void append(std::vector<Vec>& to, const Sites<Real>& sites) {
    for (const Vec3<Real>& site : sites) to.push_back(site.template as<double>());
  }

  static int own_places(const Liquid& liquid, int ranks) {
    const auto molecules = static_cast<int>(liquid.molecules.size());
    return ranks == 1 ? molecules : room_for(liquid.box.a.x / ranks, liquid);
  }

  MoleculeBinOf<Real> plan_bins(const Liquid& liquid) const {
    constexpr double kColumnAngstrom = 6;
    const auto whole = [](double count) { return static_cast<int>(std::ceil(count)); };
    const Slab slab{ranks_.rank(), ranks_.size()};
    const Vec edges = liquid.edges();
    Vec3<int> bins{whole(edges.x / slab.count / kColumnAngstrom), whole(edges.y / kColumnAngstrom)};
    bins.z = ceil_div(own_, bins.x * bins.y);
    return {Lattice<Real>::of(box_, {slab.count * bins.x, bins.y, bins.z}), bins, slab,
            travellers_.data()};
  }

  void upload_own(const Liquid& liquid) {
    std::vector<Molecule<Real>> own;
    for (Molecule<double> molecule : liquid.molecules) {
      molecule.centre = box_.wrap(molecule.centre);
      const int slab = floor_to_int(molecule.centre.x / box_.a.x * ranks_.size());
      if (clamped(slab, 0, ranks_.size() - 1) == ranks_.rank()) own.push_back(molecule.as<Real>());
    }
    if (std::ssize(own) > own_) throw std::runtime_error("the water is too uneven for the slabs");
    own.resize(own_);
    main_.overwrite(molecules_, own);
  }

  /// Every place has the first molecule's parameters and exclusions.
  AtomShare share_of(const Parameters& parameters) const {
    AtomShare share;
    share.direct = share.mesh = bin_of_.slab;
    share.own = share.on_mesh = kSites * own_;
    share.moves = true;
    share.spare_planes = spare_planes(parameters, box_);
    share.partner_start.push_back(0);
    for (int atom = 0; atom < std::ssize(atoms_); ++atom) {
      const int site = atom % kSites;
      share.atoms.push_back(site);
      for (int k = 1; k < kSites; ++k)
        share.partners.push_back({atom - site + (site + k) % kSites});
      share.partner_start.push_back(static_cast<int>(share.partners.size()));
    }
    return share;
  }

  AtomWriter<Real> writer() const { return {edges_, atoms_.data()}; }

  ForceParts<Real> parts() const {
    return {direct_->coulomb(), direct_->slots(), direct_->pair_forces(), forces_.data()};
  }

  std::vector<Sites<Real>> report_forces(Tally* energy) {
    const Buffer<Sites<Real>> forces(own_);
    main_.sum_each(own_, ReportForces<Real>{parts(), molecules_.data(), forces.data()}, energy);
    return main_.download(forces);
  }

  void enqueue(int steps, Device& for_pairs) {
    const auto leapfrog = Leapfrog<Real>::with_step(schedule_.step_fs);
    for (int step = 0; step < steps; ++step) {
      Mover::move(main_, own_, Integrate<Real>{parts(), leapfrog, molecules_.data(), writer()});
      main_.end_stage(Stage::integrate);
      Upkeep upkeep = step % kSortInterval == 0 ? Upkeep::tiles : Upkeep::none;
      if (step == 0) {
        migrate();
        upkeep = Upkeep::tiles_and_list;
      }
      neighbours_.send(main_, atoms_.data());
      compute_forces(for_pairs, upkeep, nullptr);
    }
  }

  void migrate() {
    main_.for_each(own_, Depart<Real>{edges_, molecules_.data(), travellers_.data(),
                                      owners_.readdress(main_, overflowed_.data())});
    main_.end_stage(Stage::migrate);
    owners_.send(main_, travellers_.data());
    binning_.sort(main_, bin_of_);
    main_.for_each(own_, Arrive<Real>{travellers_.data(), binning_.order(), binning_.count(),
                                      molecules_.data(), writer(),
                                      neighbours_.readdress(main_, overflowed_.data())});
    main_.end_stage(Stage::migrate);
  }

  /// The pairs fill the device while the mesh's short kernels and its exchanges take their turns.
  void compute_forces(Device& for_pairs, Upkeep upkeep, Tally* energy) {
    for_pairs.wait_for(main_);
    if (upkeep == Upkeep::tiles_and_list) direct_->build_list(for_pairs);
    direct_->evaluate_pairs(for_pairs, energy);
    main_.end_stage(Stage::direct);
    if (upkeep != Upkeep::none) reciprocal_->sort(main_);
    reciprocal_->evaluate(main_, forces_.data(), energy);
    main_.wait_for(for_pairs);
    main_.for_each(kSites * (neighbours_.places() - own_),
                   CollectCopy<Real>{parts(), kSites * own_});
    neighbours_.add_back(main_, forces_.data());
  }

  comm::Communicator ranks_;
  Box box_;
  Vec3<Real> edges_;
  Schedule schedule_;
  double self_energy_;
  int own_;  ///< Places for molecules. Those that are not needed are at the end, and empty.
  Device main_{Device::kUrgent};
  Device side_{Device::kPatient};
  Border<Device, Real, Molecule<Real>> owners_;
  Border<Device, Real, Quad<Real>> neighbours_;
  Buffer<Molecule<Real>> molecules_;
  Buffer<Molecule<Real>> travellers_;
  Buffer<Quad<Real>> atoms_;
  Buffer<Quad<Real>> forces_;
  Buffer<Tally> tallies_;
  Buffer<int> overflowed_;
  MoleculeBinOf<Real> bin_of_;
  Binning<Device> binning_;
  std::optional<DirectSpace<Device, Real>> direct_;
  std::optional<ReciprocalSpace<Device, Real>> reciprocal_;
  typename Device::Recording recording_;
};

template <class Device, class Mover>
std::unique_ptr<Dynamics> make_stepper(const Problem& problem, const Liquid& liquid,
                                       const Schedule& schedule) {
  if (problem.method.precision == Precision::fp32) {
    return std::make_unique<Stepper<Device, Mover, float>>(problem, liquid, schedule);
  }
  return std::make_unique<Stepper<Device, Mover, double>>(problem, liquid, schedule);
}

}  // namespace flopwise::pme::md
