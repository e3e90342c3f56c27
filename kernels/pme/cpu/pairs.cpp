// The pair list and the pair forces. Both are bound by arithmetic. Each lane has one listed atom
// against all eight members of a cluster, so that gathering the listed atoms and scattering their
// forces is paid once for eight pairs.
#include <omp.h>

#include <bit>

#include "pme/cpu/device.hpp"
#include "pme/cpu/lanes.hpp"

namespace flopwise::pme::cpu {
namespace {

/// Atoms tested at once: about a run, so that the loop over one seldom mispredicts.
constexpr int kSearchStep = 16;

/// For each byte, the positions of its set bits, as what they add to an entry.
constexpr auto kSetBits = [] {
  std::array<std::array<Entry, 8>, 256> table{};
  for (int byte = 0; byte < 256; ++byte) {
    for (int bit = 0, count = 0; bit < 8; ++bit) {
      if ((byte >> bit & 1) != 0) table[byte][count++] = make_entry(bit, 0);
    }
  }
  return table;
}();

/// Writes the entries within range of a cluster to `found`, and returns their number. Calls
/// `on_run` for each run that it looks at.
template <class Real, class OnRun>
__attribute__((flatten)) int search(const PairList<Real>& list, const Cluster& cluster,
                                    const std::array<HostBuffer<Real>, 3>& coordinates,
                                    std::vector<Entry>& found, OnRun on_run) {
  constexpr int kCount = kAtomLanes<Real>;
  const Neighbourhood<Real> neighbourhood(list, cluster);
  const RangeTest<Real> test(list, cluster);
  const Vec3<const Real*> axes{coordinates[0].data(), coordinates[1].data(), coordinates[2].data()};
  int size = 0;
  // Finding several runs before reading any lets their square roots and loads overlap.
  std::array<Run, 64> runs;
  for (int index = 0; index < neighbourhood.runs();) {
    std::size_t count = 0;
    std::size_t room = size + kSearchStep + 8;
    for (; index < neighbourhood.runs() && count < runs.size(); ++index) {
      runs[count] = neighbourhood.run(list, index);
      room += std::max(runs[count].end - runs[count].begin, 0);
      count += runs[count].begin < runs[count].end ? 1 : 0;
    }
    if (found.size() < room) found.resize(2 * room);
    Entry* const out = found.data();

    for (const Run& run : std::span(runs).first(count)) {
      on_run(run);
      const Vec3<Real> offset = test.offset(list.shifts[run.image]);
      for (int base = run.begin; base < run.end; base += kSearchStep) {
        unsigned bits = 0;
        FLOPWISE_UNROLL
        for (int lane = 0; lane < kSearchStep; lane += kCount) {
          const auto along = [&](int axis) {
            return load<Real, kCount>(axes[axis] + base + lane) + offset[axis];
          };
          bits |= mask_bits(test.accepts(Vec3<Wide<Real>>{along(0), along(1), along(2)})) << lane;
        }
        bits &= (1U << std::min(run.end - base, kSearchStep)) - 1;
        FLOPWISE_UNROLL
        for (int lane = 0; lane < kSearchStep; lane += 8) {
          const unsigned byte = bits >> lane & 0xff;
          const Entry first = make_entry(base + lane, run.image);
#pragma omp simd simdlen(8)
          for (int k = 0; k < 8; ++k) out[size + k] = first + kSetBits[byte][k];
          size += std::popcount(byte);
        }
      }
    }
  }
  return size;
}

/// Calls `visit(slot, member)` for each excluded partner of each member.
template <class Real, class Visit>
void for_partners(const PairList<Real>& list, const Cluster& cluster, Visit visit) {
  for (int member = 0; member < cluster.count; ++member) {
    const int atom = list.atom_in_slot[cluster.first + member];
    for (int k = list.partner_start[atom]; k < list.partner_start[atom + 1]; ++k) {
      visit(list.slot_of_atom[list.partners[k].atom], member);
    }
  }
}

template <class Real, class Sum>
FLOPWISE_HD void add_force(Quad<Sum>& to, QuadLanes<Real> force) {
  if constexpr (std::is_same_v<Sum, Real>) {
    store(&to.x, load<Real, 4>(&to.x) + force);
  } else {
    to = to + Quad<Sum>{to_sum<Sum>(force[0]), to_sum<Sum>(force[1]), to_sum<Sum>(force[2]), 0};
  }
}

/// Adds the forces of one cluster's pairs, and returns their energy.
template <class Real, class Sum, bool WithEnergy, bool WithWells>
__attribute__((flatten)) double add_cluster(const PairList<Real>& list,
                                            const Coulomb<Real>& coulomb, int index,
                                            Quad<Sum>* forces) {
  using Value = Wide<Real>;
  // The members that go through the formulas in step. With wells, all eight overflow the registers.
  constexpr int kGroup = WithWells ? kClusterSize / 2 : kClusterSize;
  using Pairs = InStep<Value, kGroup>;
  constexpr int kCount = kAtomLanes<Real>;
  const Cluster cluster = list.clusters[index];
  const Quad<Real>* const atoms = list.atoms;
  struct Member {
    Vec3<Value> position;
    Value charge, radius, depth;
  };
  std::array<Member, kClusterSize> members;
  for (int m = 0; m < kClusterSize; ++m) {
    const auto spread = [](Real value) { return broadcast<Real, kCount>(value); };
    const auto [x, y, z, charge] = atoms[cluster.slot(m)];
    const Well<Real> well = WithWells ? list.wells[cluster.slot(m)] : Well<Real>{};
    members[m] = {
        {spread(x), spread(y), spread(z)}, spread(charge), spread(well.radius), spread(well.depth)};
  }
  std::array<Vec3<Value>, kClusterSize> on_members{};
  double energy = 0;

  for (int base = 0, size = list.sizes[index]; base < size; base += kCount) {
    const Entry* const entries = list.entries + list.start(index) + base;
    const std::array<Value, 4> listed = from_quads<Real>([&](int lane) {
      return load<Real, 4>(&atoms[slot_of(entries[lane])].x) +
             load<Real, 4>(&list.shifts[image_of(entries[lane])].x);
    });
    const Vec3<Value> position{listed[0], listed[1], listed[2]};
    const auto masks = from_bytes<Real>(list.masks + list.start(index) + base);
    std::array<Value, 4> wells{};
    if constexpr (WithWells) {  // Each load takes the next well along, of which there is a spare
                                // one.
      wells = from_quads<Real>(
          [&](int lane) { return load<Real, 4>(&list.wells[slot_of(entries[lane])].radius); });
    }

    Vec3<Value> on_listed;
    Value potential{};
#pragma GCC unroll 1
    for (int first = 0; first < kClusterSize; first += kGroup) {
      const auto separation = [&](int k) { return position - members[first + k].position; };
      const Pairs r_squared = Pairs::of([&](int k) { return dot(separation(k), separation(k)); });
      if (WithWells && mask_bits(r_squared.least() < coulomb.cutoff_squared) == 0) continue;
      const Pairs inverse_r = Pairs::of([&](int k) { return inverse_root(r_squared[k]); });
      const Interaction<Pairs> pairs = coulomb.screened(r_squared, inverse_r);
      FLOPWISE_UNROLL
      for (int k = 0; k < kGroup; ++k) {
        const Member& member = members[first + k];
        auto pair = member.charge * listed[3] * Interaction<Value>{pairs.energy[k], pairs.force[k]};
        if constexpr (WithWells) {
          pair =
              pair + lennard_jones<Real, Value>(member.radius + wells[0], member.depth * wells[1],
                                                inverse_r[k], coulomb.cutoff_squared);
        }
        // The member's bit of the mask goes to the sign.
        const auto counts = ((masks << (8 * sizeof(Real) - 1 - first - k)) &
                             (r_squared[k] < coulomb.cutoff_squared)) < 0;
        const Value force = counts ? pair.force : Value{};
        if constexpr (WithEnergy) potential += counts ? pair.energy : Value{};
        on_listed += force * separation(k);
        on_members[first + k] -= force * separation(k);
      }
    }
    if constexpr (WithEnergy) energy += sum_of_lanes(potential);
    for_quads<Real>(on_listed, [&](int lane, QuadLanes<Real> force) {
      add_force<Real>(forces[slot_of(entries[lane])], force);
    });
  }

  for (int m = 0; m < cluster.count; ++m) {
    const Vec3<Value>& f = on_members[m];
    add_force<Real>(forces[cluster.first + m],
                    QuadLanes<Real>{sum_of_lanes(f.x), sum_of_lanes(f.y), sum_of_lanes(f.z), 0});
  }
  return energy;
}

}  // namespace

template <class Real>
Device::PairKernels<Real>::PairKernels(Device& device, int slots, bool deterministic)
    : slots_(slots), deterministic_(deterministic), shares_(omp_get_max_threads()) {
  for (Buffer<Real>& axis : coordinates_) {
    axis = device.allocate<Real>(slots + kSearchStep);
    device.fill_bytes(axis, 0);
  }
  const int pages = slots / kPageSlots + 1;
  const std::size_t bytes =
      (deterministic ? sizeof(Quad<Fixed>) : sizeof(Quad<Real>)) * pages * kPageSlots;
  for (Share& share : shares_) {
    const bool used_whole = &share == &shares_.front();
    share.memory = used_whole ? device.allocate<std::byte>(bytes) : Buffer<std::byte>(bytes);
    share.reaches_page.resize(pages);
    share.excluded.resize(slots);
  }
}

template <class Real>
int Device::PairKernels<Real>::first_cluster(const PairList<Real>& list, int share) const {
  return static_cast<int>(std::int64_t{list.cluster_count} * share / std::ssize(shares_));
}

template <class Real>
void Device::PairKernels<Real>::build_list(Device& device, const PairList<Real>& list) {
  device.for_each(slots_, [&](int slot) {
    for (int axis = 0; axis < 3; ++axis) coordinates_[axis][slot] = list.atoms[slot].xyz()[axis];
  });
#pragma omp parallel for schedule(static, 1)
  for (int part = 0; part < static_cast<int>(shares_.size()); ++part) {
    std::ranges::fill(shares_[part].reaches_page, 0);
    char* const reaches_page = shares_[part].reaches_page.data();
    std::uint8_t* const excluded = shares_[part].excluded.data();
    const auto mark = [reaches_page](const Run& run) {
      for (int page = run.begin / kPageSlots; page <= (run.end - 1) / kPageSlots; ++page) {
        reaches_page[page] = 1;
      }
    };
    std::vector<Entry> found;
    for (int index = first_cluster(list, part); index < first_cluster(list, part + 1); ++index) {
      const Cluster cluster = list.clusters[index];
      const int size = cluster.count > 0 ? search(list, cluster, coordinates_, found, mark) : 0;
      const int padded = round_up(size, kAtomLanes<Real>);
      list.sizes[index] = padded;
      if (padded > list.capacity) __atomic_store_n(list.overflowed, 1, __ATOMIC_RELAXED);
      if (size == 0 || padded > list.capacity) continue;

      Entry* const entries = list.entries + list.start(index);
      std::uint8_t* const masks = list.masks + list.start(index);
      std::copy_n(found.begin(), size, entries);
      std::fill(entries + size, entries + padded, make_entry(cluster.first, kOwnImage));
      for (int k = 0; k < padded; ++k) masks[k] = cluster.members_facing(entries[k]);
      for_partners(list, cluster, [&](int slot, int member) { excluded[slot] |= 1 << member; });
      for (int k = 0; k < size; ++k) masks[k] &= ~excluded[slot_of(entries[k])];
      for_partners(list, cluster, [&](int slot, int /*member*/) { excluded[slot] = 0; });
      mark({cluster.first, cluster.first + cluster.count, kOwnImage});
    }
  }
}

template <class Real>
template <class Sum, bool WithEnergy, bool WithWells>
void Device::PairKernels<Real>::add_pairs(const PairList<Real>& list, const Coulomb<Real>& coulomb,
                                          Tally* energy) {
  const int parts = static_cast<int>(shares_.size());
  const int pages = static_cast<int>(shares_.front().reaches_page.size());
  const auto page_of = [&](int part, int page) {
    return shares_[part].template sums<Sum>() + page * kPageSlots;
  };
#pragma omp parallel
  {
#pragma omp for schedule(static, 1)
    for (int part = 0; part < parts; ++part) {
      for (int page = 0; page < pages; ++page) {
        if (shares_[part].reaches_page[page] == 0) continue;
        std::fill_n(page_of(part, page), kPageSlots, Quad<Sum>{});
      }
      for (int index = first_cluster(list, part); index < first_cluster(list, part + 1); ++index) {
        if (list.sizes[index] == 0 || list.sizes[index] > list.capacity) continue;
        const double sum =
            add_cluster<Real, Sum, WithEnergy, WithWells>(list, coulomb, index, page_of(part, 0));
        if constexpr (WithEnergy) energy[part % kTallies].add(sum);
      }
    }
#pragma omp for schedule(static)
    for (int page = 0; page < pages; ++page) {
      Quad<Sum>* const to = page_of(0, page);
      if (shares_.front().reaches_page[page] == 0) std::fill_n(to, kPageSlots, Quad<Sum>{});
      for (int part = 1; part < parts; ++part) {
        if (shares_[part].reaches_page[page] == 0) continue;
        const Quad<Sum>* const from = page_of(part, page);
        for (int k = 0; k < kPageSlots; ++k) to[k] = to[k] + from[k];
      }
    }
  }
}

template <class Real>
void Device::PairKernels<Real>::evaluate(Device& /*device*/, const PairList<Real>& list,
                                         const Coulomb<Real>& coulomb, Tally* energy) {
  const auto add = [&]<class Sum, bool WithWells>() {
    if (energy != nullptr) return add_pairs<Sum, true, WithWells>(list, coulomb, energy);
    add_pairs<Sum, false, WithWells>(list, coulomb, energy);
  };
  if (deterministic_) return add.template operator()<Fixed, false>();
  if (list.wells != nullptr) return add.template operator()<Real, true>();
  add.template operator()<Real, false>();
}

template class Device::PairKernels<float>;
template class Device::PairKernels<double>;

}  // namespace flopwise::pme::cpu
