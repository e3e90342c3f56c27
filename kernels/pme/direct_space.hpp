// One rank's direct space, over any backend: sorting, the pair list, pairs and exclusions.
#pragma once

#include <numbers>
#include <numeric>
#include <stdexcept>

#include "pme/backends.hpp"
#include "pme/binning.hpp"
#include "pme/clusters.hpp"
#include "pme/coulomb.hpp"
#include "pme/decomposition.hpp"

namespace flopwise::pme {

/// Columns as wide as a cube that holds a cluster, in bins of about one atom.
template <class Real>
Columns<Real> plan_columns(const Problem& problem, const Slab& slab) {
  const Box& box = problem.system.box;
  const double atoms = problem.system.atoms();
  const Vec widths = box.widths();
  const double edge = std::cbrt(kClusterSize * widths.x * widths.y * widths.z / atoms);
  const auto whole = [](double count) { return std::max(1, static_cast<int>(std::lround(count))); };
  const int rows_per_slab = whole(widths.x / edge / slab.count);
  Vec3<int> bins{rows_per_slab * slab.count, whole(widths.y / edge), 0};
  bins.z = whole(atoms / bins.x / bins.y);

  const double range = problem.parameters.range_angstrom();
  const Vec reach{range * bins.x / widths.x, range * bins.y / widths.y, range * bins.z / widths.z};
  const Vec bin_over_range = box.is_rectangular() ? Vec{1 / reach.x, 1 / reach.y, 0} : Vec{};
  return {Lattice<Real>::of(box, bins), bins,
          slab.index * rows_per_slab,   rows_per_slab,
          static_cast<Real>(range),     reach.as<Real>(),
          bin_over_range.as<Real>()};
}

template <class Real>
struct ColumnBinOf {
  Columns<Real> columns;
  const Quad<Real>* atoms;
  const int* slabs;  ///< Null for atoms that move.

  /// Two ranks must agree on which of them has a pair. So an atom stays in its owner's rows, or if
  /// it has no lasting owner, both place it by the same bits.
  FLOPWISE_HD int operator()(int atom) const {
    const Quad<Real> place = atoms[atom];
    const int rows = columns.rows_per_slab;
    if (slabs != nullptr) return columns.bin_of(place.xyz(), slabs[atom] * rows, rows);
    return place.is_zero() ? kNoBin : columns.bin_of(place.xyz(), 0, columns.bins.x);
  }
};

/// Column n's clusters are numbered from its first slot / 8 + n. That leaves gaps, but takes no
/// scan.
struct CutColumn {
  Vec3<int> bins;
  const int* bin_start;
  Cluster* clusters;
  int count;
  int columns;
  int* overflowed;

  FLOPWISE_HD void operator()(int column) const {
    const int begin = bin_start[column * bins.z];
    const int end = bin_start[(column + 1) * bins.z];
    const int last = end / kClusterSize + column;
    if (last >= count) *overflowed = 1;
    // The last column also empties the clusters that are left over.
    const int stop = column + 1 == columns ? count : std::min(last + 1, count);
    int first = begin;
    for (int k = begin / kClusterSize + column; k < stop; ++k, first += kClusterSize) {
      clusters[k] = {first, clamped(end - first, 0, kClusterSize), column / bins.y,
                     column % bins.y};
    }
  }
};

template <class T>
struct CopyToSlot {
  const T* by_atom;
  const int* order;
  const int* count;
  T* by_slot;

  FLOPWISE_HD void operator()(int slot) const {
    if (slot < *count) by_slot[slot] = by_atom[order[slot]];
  }
};

/// Adds an atom's pair forces to its force from the mesh, and takes away its excluded partners'.
/// Returns its half of their energy.
template <class Real, class Sum>
struct CollectForce {
  Coulomb<Real> coulomb;
  Vec3<Vec3<Real>> box;
  const Quad<Real>* atoms;
  const int* slots;
  SlotForces<Sum> pair_forces;
  const int* partner_start;
  const Partner* partners;
  int own;
  int on_mesh;
  Quad<Real>* forces;

  FLOPWISE_HD double operator()(int atom) const {
    const int slot = slots[atom];
    Vec3<Real> force{from_sum<Real>(pair_forces.at(slot, 0)),
                     from_sum<Real>(pair_forces.at(slot, 1)),
                     from_sum<Real>(pair_forces.at(slot, 2))};
    if (atom < on_mesh) force += forces[atom].xyz();
    double energy = 0;
    if (atom < own) {
      const Quad<Real> self = atoms[atom];
      for (int k = partner_start[atom]; k < partner_start[atom + 1]; ++k) {
        const Quad<Real> other = atoms[partners[k].atom];
        const Vec3<Real> image = partners[k].image.template as<Real>();
        const Vec3<Real> d =
            self.xyz() - other.xyz() - (image.x * box.x + image.y * box.y + image.z * box.z);
        const Interaction<Real> smooth = coulomb.smooth(dot(d, d));
        force -= self.w * other.w * smooth.force * d;
        energy -= self.w * other.w * smooth.energy;
      }
    }
    forces[atom] = quad(force);
    return energy / 2;
  }
};

template <class Device, class Real>
class DirectSpace {
 public:
  DirectSpace(Device& device, const Problem& problem, const AtomShare& share,
              const Quad<Real>* atoms)
      : atoms_(atoms),
        count_(share.size()),
        own_(share.own),
        on_mesh_(share.on_mesh),
        deterministic_(problem.method.deterministic),
        box_(problem.system.box),
        coulomb_(Coulomb<Real>::fit(problem.parameters)),
        columns_(plan_columns<Real>(problem, share.direct)),
        binning_(device, count_, columns_.bins.x * columns_.bins.y * columns_.bins.z),
        moves_(share.moves),
        slabs_(device.upload(share.slabs)),
        wells_(device.upload(wells_of(problem.system, share))),
        sorted_wells_(device.template allocate<Well<Real>>(wells_.size() + 1)),
        overflowed_(device.upload(std::vector{0})),
        partner_start_(device.upload(share.partner_start)),
        partners_(device.upload(share.partners)),
        sorted_(device.template allocate<Quad<Real>>(count_)),
        clusters_(device.template allocate<Cluster>(own_ / kClusterSize + own_columns())),
        sizes_(device.template allocate<int>(clusters_.size())),
        kernels_(device, count_, deterministic_) {
    device.fill_bytes(sorted_, 0);
    device.fill_bytes(sorted_wells_, 0);
    // A build with no room only counts. The room to spare is for atoms that move.
    build_list(device);
    const int longest = std::ranges::max(device.download(sizes_));
    capacity_ = round_up(longest + longest / 8, kListGranule) + kListGranule;
    if (moves_) capacity_ = std::max(capacity_, room_in_a_liquid(problem));
    device.fill_bytes(overflowed_, 0);
    entries_ = device.template allocate<Entry>(clusters_.size() * capacity_);
    masks_ = device.template allocate<std::uint8_t>(entries_.size());
    build_list(device);
  }

  void build_list(Device& device) {
    binning_.sort(device, ColumnBinOf<Real>{columns_, atoms_, moves_ ? nullptr : slabs_.data()});
    device.for_each(own_columns(), CutColumn{columns_.bins, binning_.start(), clusters_.data(),
                                             static_cast<int>(clusters_.size()), own_columns(),
                                             overflowed_.data()});
    copy_to_slots(device, atoms_, sorted_);
    if (wells_.size() > 0) copy_to_slots(device, wells_.data(), sorted_wells_);
    kernels_.build_list(device, list());
    device.end_stage(Stage::list_build);
  }

  void discard_list(Device& device) {
    binning_.clear(device);
    device.fill_bytes(sizes_, 0);
  }

  /// `energy` may be null, here and below.
  void evaluate_pairs(Device& device, Tally* energy) {
    copy_to_slots(device, atoms_, sorted_);
    kernels_.evaluate(device, list(), coulomb_, energy);
  }

  /// After the pairs and the mesh.
  void collect_forces(Device& device, Quad<Real>* forces, Tally* energy) {
    if (deterministic_) {
      device.sum_each(count_, collector<Fixed>(forces), energy);
    } else {
      device.sum_each(count_, collector<Real>(forces), energy);
    }
    device.end_stage(Stage::direct);
  }

  /// For a caller that collects the forces itself.
  const Coulomb<Real>& coulomb() const { return coulomb_; }
  const int* slots() const { return binning_.slots(); }
  SlotForces<Real> pair_forces() const { return kernels_.template forces<Real>(); }

  /// Waits for the device.
  void require_whole_lists(Device& device) const {
    if (device.download(overflowed_).front() != 0)
      throw std::runtime_error("a pair list has overflowed");
  }

  std::int64_t listed_pairs(const Device& device) const {
    const std::vector<int> sizes = device.download(sizes_);
    return kClusterSize * std::accumulate(sizes.begin(), sizes.end(), std::int64_t{0});
  }

  std::size_t list_bytes() const { return entries_.size() * (sizeof(Entry) + 1); }

 private:
  template <class T>
  using Buffer = typename Device::template Buffer<T>;

  int own_columns() const { return columns_.rows_per_slab * columns_.bins.y; }

  static std::vector<Well<Real>> wells_of(const System& system, const AtomShare& share) {
    std::vector<Well<Real>> wells;
    if (system.lennard_jones.empty()) return wells;
    for (const int atom : share.atoms) wells.push_back(Well<Real>::of(system.lennard_jones[atom]));
    return wells;
  }

  /// Among billions of lists, some cluster lies in a column that is nearly empty there. This is the
  /// room for one that is five times the usual length, and has the whole of its own row to list.
  static int room_in_a_liquid(const Problem& problem) {
    const double density = problem.system.atoms() / problem.system.box.volume();
    const double edge = std::cbrt(kClusterSize / density);
    const double radius = problem.parameters.range_angstrom() + edge / 3;
    const double half_capsule =
        std::numbers::pi / 2 * radius * radius * (4 * radius / 3 + 5 * edge);
    return round_up(static_cast<int>(1.2 * density * half_capsule), kListGranule);
  }

  template <class T>
  void copy_to_slots(Device& device, const T* by_atom, const Buffer<T>& by_slot) {
    device.for_each(count_,
                    CopyToSlot<T>{by_atom, binning_.order(), binning_.count(), by_slot.data()});
  }

  PairList<Real> list() const {
    PairList<Real> view{.columns = columns_,
                        .shifts = {},
                        .atoms = sorted_.data(),
                        .wells = wells_.size() > 0 ? sorted_wells_.data() : nullptr,
                        .bin_start = binning_.start(),
                        .atom_in_slot = binning_.order(),
                        .slot_of_atom = binning_.slots(),
                        .partner_start = partner_start_.data(),
                        .partners = partners_.data(),
                        .clusters = clusters_.data(),
                        .cluster_count = static_cast<int>(clusters_.size()),
                        .capacity = capacity_,
                        .overflowed = overflowed_.data(),
                        .sizes = sizes_.data(),
                        .entries = entries_.data(),
                        .masks = masks_.data()};
    for (int image = 0; image < kImages; ++image) {
      const Vec3<int> steps{image / 9 - 1, image / 3 % 3 - 1, image % 3 - 1};
      view.shifts[image] = quad(box_.cartesian(steps.as<double>()).as<Real>());
    }
    return view;
  }

  template <class Sum>
  CollectForce<Real, Sum> collector(Quad<Real>* forces) const {
    return {.coulomb = coulomb_,
            .box = {box_.a.as<Real>(), box_.b.as<Real>(), box_.c.as<Real>()},
            .atoms = atoms_,
            .slots = binning_.slots(),
            .pair_forces = kernels_.template forces<Sum>(),
            .partner_start = partner_start_.data(),
            .partners = partners_.data(),
            .own = own_,
            .on_mesh = on_mesh_,
            .forces = forces};
  }

  const Quad<Real>* atoms_;
  int count_;
  int own_;
  int on_mesh_;
  bool deterministic_;
  Box box_;
  Coulomb<Real> coulomb_;
  Columns<Real> columns_;
  Binning<Device> binning_;
  bool moves_;
  Buffer<int> slabs_;
  Buffer<Well<Real>> wells_;
  Buffer<Well<Real>> sorted_wells_;
  Buffer<int> overflowed_;
  Buffer<int> partner_start_;
  Buffer<Partner> partners_;
  Buffer<Quad<Real>> sorted_;
  Buffer<Cluster> clusters_;
  Buffer<int> sizes_;
  int capacity_ = 0;
  Buffer<Entry> entries_;
  Buffer<std::uint8_t> masks_;
  typename Device::template PairKernels<Real> kernels_;
};

}  // namespace flopwise::pme
