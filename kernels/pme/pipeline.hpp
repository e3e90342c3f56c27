// The solver, written once for both backends and both ways to split the work.
//
// A Device is a queue of work with its memory: cpu/device.hpp or cuda/device.cuh. It runs simple
// steps from the functors in these headers, and brings its own PairKernels, TileKernels and Fft.
#pragma once

#include <limits>
#include <numbers>
#include <optional>

#include "pme/direct_space.hpp"
#include "pme/reciprocal_space.hpp"

namespace flopwise::pme {

template <class Device, class Real>
class Pipeline final : public Solver {
 public:
  explicit Pipeline(const Problem& problem)
      : system_(problem.system),
        ranks_(problem.transport.ranks()),
        share_(share_atoms(system_, problem.parameters, problem.method.split, ranks_.rank(),
                           ranks_.size())),
        atoms_(main_.template allocate<Quad<Real>>(share_.size())),
        forces_(main_.template allocate<Quad<Real>>(share_.size())),
        tallies_(main_.template allocate<Tally>(kTerms * kTallies)) {
    const double alpha = problem.parameters.alpha_per_angstrom;
    constants_.self -= alpha * std::numbers::inv_sqrtpi * system_.sum_of_squared_charges();
    constants_.net_charge -=
        std::numbers::pi * std::pow(system_.net_charge_e() / alpha, 2) / (2 * system_.box.volume());

    if (ranks_.size() > 1) copies_.emplace(main_, problem.transport, share_.positions, 1);
    displace({});
    if (share_.direct.exists()) direct_.emplace(main_, problem, share_, atoms_.data());
    if (share_.mesh.exists()) reciprocal_.emplace(main_, problem, share_, atoms_.data());
    poison();
  }

  void sort() override {
    if (reciprocal_) reciprocal_->sort(main_);
  }

  void build_list() override {
    if (direct_) direct_->build_list(main_);
  }

  void evaluate(Output output) override {
    // Exchanges may block the host, which a recording cannot hold.
    if (copies_) return enqueue(output, side_);
    recordings_[static_cast<int>(output)].play(main_, [&] { enqueue(output, side_); });
  }

  void synchronize() override { main_.synchronize(); }

  StageSeconds profile(Output output) override {
    synchronize();
    ranks_.barrier();
    main_.begin_stages();
    sort();
    build_list();
    enqueue(output, main_);
    return main_.stage_seconds();
  }

  void displace(std::span<const Vec> displacements_angstrom) override {
    constexpr Real kNan = std::numeric_limits<Real>::quiet_NaN();
    std::vector<Quad<Real>> atoms(share_.size(), {kNan, kNan, kNan, kNan});
    for (int k = 0; k < share_.own; ++k) {
      const int atom = share_.atoms[k];
      Vec position = system_.box.wrap(system_.positions_angstrom[atom]);
      if (!displacements_angstrom.empty()) position += displacements_angstrom[atom];
      atoms[k] = quad(position.as<Real>(), static_cast<Real>(system_.charges_e[atom]));
    }
    main_.overwrite(atoms_, atoms);
    send_positions();
  }

  void poison() override {
    main_.fill_bytes(forces_, 0xff);
    main_.fill_bytes(tallies_, 0xff);
    if (reciprocal_) reciprocal_->poison(main_);
    synchronize();
  }

  void discard_sorting() override {
    if (reciprocal_) reciprocal_->discard_sorting(main_);
  }

  void discard_list() override {
    if (direct_) direct_->discard_list(main_);
  }

  Energy energy() override {
    if (direct_) direct_->require_whole_lists(main_);
    const std::vector<Tally> tallies = main_.download(tallies_);
    const auto term = [&](Term which) {
      return ranks_.sum(total(std::span(tallies).subspan(which * kTallies, kTallies)));
    };
    Energy energy = constants_;
    energy.direct = term(kPairs);
    energy.excluded = term(kExcluded);
    energy.reciprocal = term(kReciprocal);
    return energy;
  }

  std::vector<Vec> forces() override {
    if (direct_) direct_->require_whole_lists(main_);
    const std::vector<Quad<Real>> local = main_.download(forces_);
    std::vector<Vec> all(system_.charges_e.size());
    std::vector<double> owners(all.size());
    for (int k = 0; k < share_.own; ++k) {
      all[share_.atoms[k]] = local[k].xyz().template as<double>();
      ++owners[share_.atoms[k]];
    }
    ranks_.sum(std::span(&all.front().x, 3 * all.size()));
    ranks_.sum(std::span(owners));
    // An atom that no rank computed must not pass for one with no force.
    for (std::size_t atom = 0; atom < all.size(); ++atom) {
      if (owners[atom] == 0) all[atom].x = std::numeric_limits<double>::quiet_NaN();
    }
    return all;
  }

  Holdings holdings() const override {
    return {reciprocal_ ? reciprocal_->grid_bytes() : 0, direct_ ? direct_->list_bytes() : 0,
            main_.allocated_bytes(), direct_ ? direct_->listed_pairs(main_) : 0};
  }

 private:
  enum Term : int { kPairs, kExcluded, kReciprocal, kTerms };
  template <class T>
  using Buffer = typename Device::template Buffer<T>;

  void send_positions() {
    if (copies_) copies_->copy_out(main_, atoms_.data(), atoms_.data());
  }

  void enqueue(Output output, Device& for_pairs) {
    if (output == Output::reciprocal_forces) {
      if (reciprocal_) reciprocal_->evaluate(main_, forces_.data(), nullptr);
      return;
    }
    const bool with_energy = output == Output::energy_and_forces;
    const auto tally = [&](Term term) {
      return with_energy ? tallies_.data() + term * kTallies : nullptr;
    };
    if (with_energy) main_.fill_bytes(tallies_, 0);
    send_positions();

    // The pairs fill the device while the mesh's short kernels and its exchanges take their turns.
    for_pairs.wait_for(main_);
    if (direct_) direct_->evaluate_pairs(for_pairs, tally(kPairs));
    main_.end_stage(Stage::direct);
    if (reciprocal_) reciprocal_->evaluate(main_, forces_.data(), tally(kReciprocal));
    main_.wait_for(for_pairs);

    if (direct_) direct_->collect_forces(main_, forces_.data(), tally(kExcluded));
    if (copies_) copies_->add_back(main_, forces_.data(), forces_.data());
  }

  const System& system_;
  comm::Communicator ranks_;
  AtomShare share_;
  Energy constants_;
  Device main_{Device::kUrgent};
  Device side_{Device::kPatient};
  Buffer<Quad<Real>> atoms_;
  Buffer<Quad<Real>> forces_;
  Buffer<Tally> tallies_;
  std::optional<RoundTrip<Device, Quad<Real>>> copies_;
  std::optional<DirectSpace<Device, Real>> direct_;
  std::optional<ReciprocalSpace<Device, Real>> reciprocal_;
  std::array<typename Device::Recording, 3> recordings_;
};

template <class Device>
std::unique_ptr<Solver> make_pipeline(const Problem& problem) {
  if (problem.method.precision == Precision::fp32) {
    return std::make_unique<Pipeline<Device, float>>(problem);
  }
  return std::make_unique<Pipeline<Device, double>>(problem);
}

}  // namespace flopwise::pme
