// The pair list and the pair forces. Both are bound by arithmetic: some 42 instructions a pair in
// FP32. A warp has a cluster, and a lane has one listed atom against all eight members, so the
// members' forces stay in registers and each listed atom costs three atomics for eight pairs.
#include <algorithm>
#include <cmath>

#include "pme/cuda/device.cuh"

namespace flopwise::pme::cuda {
namespace {

constexpr int kWarpsPerBlock = 4;
constexpr int kPairBlock = kWarpsPerBlock * kWarp;

__device__ int lane_id() { return threadIdx.x % kWarp; }
__device__ int cluster_id() { return blockIdx.x * kWarpsPerBlock + threadIdx.x / kWarp; }

__device__ float inverse_root(float x) {
  float y;  // rsqrtf would spend three more instructions on denormal arguments.
  asm("rsqrt.approx.ftz.f32 %0, %1;" : "=f"(y) : "f"(x));
  return y;
}

__device__ double inverse_root(double x) {
  double y;  // Good to 22 bits, which one third-order step triples. rsqrt would also branch.
  asm("rsqrt.approx.ftz.f64 %0, %1;" : "=d"(y) : "d"(x));
  const double residual = 1 - x * y * y;
  return y + y * residual * (0.5 + 0.375 * residual);
}

__device__ int warp_max(int value) {
#if __CUDA_ARCH__ >= 800
  return __reduce_max_sync(kWholeWarp, value);
#else
  for (int distance = kWarp / 2; distance > 0; distance /= 2) {
    value = max(value, __shfl_xor_sync(kWholeWarp, value, distance));
  }
  return value;
#endif
}

/// Clears the mask bits of a cluster's excluded pairs, in a list that is already written.
template <class Real>
__device__ void mask_exclusions(const PairList<Real>& list, const Cluster& cluster,
                                const Entry* entries, std::uint8_t* masks, int size) {
  // Four lanes share a member's partners, and each looks for its own in the whole list.
  constexpr int kLanesPerMember = kWarp / kClusterSize;
  const int member = lane_id() / kLanesPerMember;
  const int atom = list.atom_in_slot[cluster.slot(member)];
  const int end = member < cluster.count ? list.partner_start[atom + 1] : 0;
  int next = list.partner_start[atom] + lane_id() % kLanesPerMember;
  for (; __any_sync(kWholeWarp, next < end); next += kLanesPerMember) {
    const int wanted = next < end ? list.slot_of_atom[list.partners[next].atom] : -1;
    for (int k = lane_id(); k < size; k += kWarp) {
      const int slot = slot_of(entries[k]);
      // Entries come in ascending runs, so most groups of 32 span no partner at all.
      const int lowest = -warp_max(-slot);
      const int highest = warp_max(slot);
      unsigned near = __ballot_sync(kWholeWarp, wanted >= lowest && wanted <= highest);
      unsigned excluded = 0;
      for (; near != 0; near &= near - 1) {
        const int lane = __ffs(near) - 1;
        if (__shfl_sync(kWholeWarp, wanted, lane) == slot) excluded |= 1U << lane / kLanesPerMember;
      }
      if (excluded != 0) masks[k] &= ~excluded;
    }
  }
}

template <class Real>
__global__ void __launch_bounds__(kPairBlock)
    build_list_kernel(const FLOPWISE_GRID_CONSTANT PairList<Real> list) {
  const int index = cluster_id();
  const int lane = lane_id();
  if (index >= list.cluster_count) return;
  const Cluster cluster = list.clusters[index];
  Entry* const entries = list.entries + list.start(index);
  std::uint8_t* const masks = list.masks + list.start(index);

  int size = 0;
  if (cluster.count > 0) {
    const Neighbourhood<Real> neighbourhood(list, cluster);
    const RangeTest<Real> test(list, cluster);
    for (int first_run = 0; first_run < neighbourhood.runs(); first_run += kWarp) {
      const bool exists = first_run + lane < neighbourhood.runs();
      const Run own = exists ? neighbourhood.run(list, first_run + lane) : Run{};
      unsigned pending = __ballot_sync(kWholeWarp, own.begin < own.end);
      for (; pending != 0; pending &= pending - 1) {
        const int holder = __ffs(pending) - 1;
        const int end = __shfl_sync(kWholeWarp, own.end, holder);
        const int image = __shfl_sync(kWholeWarp, own.image, holder);
        const Vec3<Real> offset = test.offset(list.shifts[image]);
        for (int base = __shfl_sync(kWholeWarp, own.begin, holder); base < end; base += kWarp) {
          const int slot = base + lane;
          const bool accepted =
              test.accepts(list.atoms[min(slot, end - 1)].xyz() + offset) && slot < end;
          const unsigned votes = __ballot_sync(kWholeWarp, accepted);
          const int place = size + __popc(votes & ((1U << lane) - 1));
          if (accepted && place < list.capacity) {
            const Entry entry = make_entry(slot, image);
            entries[place] = entry;
            masks[place] = cluster.members_facing(entry);
          }
          size += __popc(votes);
        }
      }
    }
  }

  const int padded = round_up(size, kWarp);
  if (lane == 0) list.sizes[index] = padded;
  if (padded > list.capacity) *list.overflowed = 1;
  if (padded == 0 || padded > list.capacity) return;
  if (size + lane < padded) {
    entries[size + lane] = make_entry(cluster.first, kOwnImage);
    masks[size + lane] = 0;
  }
  __syncwarp();
  mask_exclusions(list, cluster, entries, masks, padded);
}

/// Sums eight values over the warp, in 9 shuffles and not 40: at each step a lane keeps half of its
/// values and hands over the rest. Lanes 4m to 4m + 3 return the sum of value m.
template <class Real>
__device__ Real sum_by_member(Real (&values)[kClusterSize]) {
#pragma unroll
  for (int kept = kClusterSize / 2; kept > 0; kept /= 2) {
    const bool upper = (lane_id() & 4 * kept) != 0;
#pragma unroll
    for (int k = 0; k < kept; ++k) {
      const Real given = upper ? values[k] : values[k + kept];
      values[k] =
          (upper ? values[k + kept] : values[k]) + __shfl_xor_sync(kWholeWarp, given, 4 * kept);
    }
  }
  const Real half = values[0] + __shfl_xor_sync(kWholeWarp, values[0], 2);
  return half + __shfl_xor_sync(kWholeWarp, half, 1);
}

template <class Real, class Sum, bool WithEnergy, bool WithWells>
__global__ void __launch_bounds__(kPairBlock, sizeof(Real) == 4 ? 5 : 3)
    pair_kernel(const FLOPWISE_GRID_CONSTANT PairList<Real> list,
                const FLOPWISE_GRID_CONSTANT Coulomb<Real> coulomb, SlotForces<Sum> forces,
                Tally* tallies, int first_cluster) {
  __shared__ Quad<Real> shifts[kImages];
  __shared__ Quad<Real> all_members[kWarpsPerBlock][kClusterSize];
  __shared__ Well<Real> all_wells[kWarpsPerBlock][kClusterSize];
  const int index = min(first_cluster + cluster_id(), list.cluster_count - 1);
  const int lane = lane_id();
  const Cluster cluster = list.clusters[index];
  const int size = index == first_cluster + cluster_id() ? list.sizes[index] : 0;
  Quad<Real>* const members = all_members[threadIdx.x / kWarp];
  if (threadIdx.x < kImages) shifts[threadIdx.x] = list.shifts[threadIdx.x];
  Well<Real>* const wells = all_wells[threadIdx.x / kWarp];
  const auto well_at = [&](int slot) { return WithWells ? list.wells[slot] : Well<Real>{}; };
  if (size > 0 && lane < kClusterSize) {
    members[lane] = list.atoms[cluster.slot(lane)];
    if constexpr (WithWells) wells[lane] = well_at(cluster.slot(lane));
  }
  __syncthreads();
  if (size == 0 || size > list.capacity) return;

  const Entry* const entries = list.entries + list.start(index);
  const std::uint8_t* const masks = list.masks + list.start(index);
  Real on_members[3][kClusterSize] = {};
  double energy = 0;

  // An atom's address comes from its entry, so entries are read two rounds ahead and atoms one.
  Entry entry = __ldcs(entries + lane);
  Entry next_entry = __ldcs(entries + min(kWarp, size - kWarp) + lane);
  unsigned mask = __ldcs(masks + lane);
  Quad<Real> atom = list.atoms[slot_of(entry)];
  Well<Real> well = well_at(slot_of(entry));
  for (int base = 0; base < size; base += kWarp) {
    const Entry later_entry = __ldcs(entries + min(base + 2 * kWarp, size - kWarp) + lane);
    const unsigned next_mask = __ldcs(masks + min(base + kWarp, size - kWarp) + lane);
    const Quad<Real> next_atom = list.atoms[slot_of(next_entry)];
    const Well<Real> next_well = well_at(slot_of(next_entry));

    const Vec3<Real> position = atom.xyz() + shifts[image_of(entry)].xyz();
    Vec3<Real> on_atom;
    Real potential = 0;
#pragma unroll
    for (int m = 0; m < kClusterSize; ++m) {
      const Quad<Real> member = members[m];
      const Vec3<Real> d = position - member.xyz();
      const Real r_squared = dot(d, d);
      const Real inverse_r = inverse_root(r_squared);
      Interaction<Real> pair = member.w * atom.w * coulomb.screened(r_squared, inverse_r);
      if constexpr (WithWells) {
        pair = pair + lennard_jones(wells[m].radius + well.radius, wells[m].depth * well.depth,
                                    inverse_r, coulomb.cutoff_squared);
      }
      const bool counts = (mask >> m & 1) != 0 && r_squared < coulomb.cutoff_squared;
      const Real force = counts ? pair.force : 0;
      if (WithEnergy && counts) potential += pair.energy;
      on_atom += force * d;
      on_members[0][m] -= force * d.x;
      on_members[1][m] -= force * d.y;
      on_members[2][m] -= force * d.z;
    }
    if constexpr (WithEnergy) energy += potential;
    if (mask != 0) {
#pragma unroll
      for (int axis = 0; axis < 3; ++axis) {
        atomic_add(&forces.at(slot_of(entry), axis), to_sum<Sum>(on_atom[axis]));
      }
    }
    entry = next_entry;
    next_entry = later_entry;
    mask = next_mask;
    atom = next_atom;
    well = next_well;
  }

  const Vec3<Real> on_member{sum_by_member(on_members[0]), sum_by_member(on_members[1]),
                             sum_by_member(on_members[2])};
  if (lane / 4 < cluster.count && lane % 4 < 3) {
    atomic_add(&forces.at(cluster.first + lane / 4, lane % 4), to_sum<Sum>(on_member[lane % 4]));
  }
  if constexpr (WithEnergy) tally_warp(energy, tallies);
}

/// The list entries that this card gets through in a tenth of a second, at 1 GHz and half its peak.
/// A display's watchdog ends longer launches, and a consumer card is slow enough in FP64 to meet
/// it.
template <class Real>
double entries_per_launch() {
  constexpr double kInstructionsPerEntry = 50 * kClusterSize;
  const int slower =
      sizeof(Real) == 8 ? device_attribute(cudaDevAttrSingleToDoublePrecisionPerfRatio) : 1;
  return 0.1 * 1e9 * 64 * multiprocessor_count() / slower / kInstructionsPerEntry;
}

template <bool WithWells, class Real, class Sum>
void launch_pairs(Device& device, const PairList<Real>& list, const Coulomb<Real>& coulomb,
                  const SlotForces<Sum>& forces, Tally* energy, double most_entries) {
  const auto kernel = energy != nullptr ? pair_kernel<Real, Sum, true, WithWells>
                                        : pair_kernel<Real, Sum, false, WithWells>;
  const int blocks = ceil_div(list.cluster_count, kWarpsPerBlock);
  const int most = static_cast<int>(
      std::min<double>(std::ceil(most_entries / list.capacity / kWarpsPerBlock), blocks));
  for (int first = 0; first < blocks; first += most) {
    kernel<<<std::min(most, blocks - first), kPairBlock, 0, device.stream()>>>(
        list, coulomb, forces, energy, first * kWarpsPerBlock);
  }
  FLOPWISE_CUDA_LAUNCHED();
}

}  // namespace

template <class Real>
Device::PairKernels<Real>::PairKernels(Device& device, int slots, bool deterministic)
    : slots_(slots),
      deterministic_(deterministic),
      entries_per_launch_(entries_per_launch<Real>()),
      sums_(
          device.allocate<std::byte>((deterministic ? sizeof(Fixed) : sizeof(Real)) * 3 * slots)) {}

template <class Real>
void Device::PairKernels<Real>::build_list(Device& device, const PairList<Real>& list) {
  build_list_kernel<<<ceil_div(list.cluster_count, kWarpsPerBlock), kPairBlock, 0,
                      device.stream()>>>(list);
  FLOPWISE_CUDA_LAUNCHED();
}

template <class Real>
void Device::PairKernels<Real>::evaluate(Device& device, const PairList<Real>& list,
                                         const Coulomb<Real>& coulomb, Tally* energy) {
  device.fill_bytes(sums_, 0);
  if (deterministic_) {
    launch_pairs<false>(device, list, coulomb, forces<Fixed>(), energy, entries_per_launch_);
  } else if (list.wells != nullptr) {
    launch_pairs<true>(device, list, coulomb, forces<Real>(), energy, entries_per_launch_);
  } else {
    launch_pairs<false>(device, list, coulomb, forces<Real>(), energy, entries_per_launch_);
  }
}

template class Device::PairKernels<float>;
template class Device::PairKernels<double>;

}  // namespace flopwise::pme::cuda
