// OpenMP threads as a Device of pipeline.hpp. Each call returns when its work is done.
#pragma once

#include <algorithm>
#include <cstring>
#include <memory>
#include <vector>

#include "core/host_buffer.hpp"
#include "core/stopwatch.hpp"
#include "pme/clusters.hpp"
#include "pme/coulomb.hpp"
#include "pme/solver.hpp"
#include "pme/sums.hpp"
#include "pme/tiles.hpp"

namespace flopwise::pme::cpu {

class Device {
 public:
  enum Priority { kUrgent, kPatient };

  template <class T>
  using Buffer = HostBuffer<T>;
  template <class Real>
  class PairKernels;
  template <class Real>
  class TileKernels;
  template <class Real>
  class Fft;

  struct Recording {
    template <class Enqueue>
    void play(Device& /*device*/, Enqueue enqueue) {
      enqueue();
    }
  };

  explicit Device(Priority /*priority*/) {}

  StreamHandle stream() const { return nullptr; }
  void synchronize() const {}
  void wait_for(const Device& /*other*/) const {}

  template <class T>
  Buffer<T> allocate(std::size_t count) {
    require_memory(count * sizeof(T));
    allocated_bytes_ += count * sizeof(T);
    return Buffer<T>(count);
  }
  std::size_t allocated_bytes() const { return allocated_bytes_; }

  template <class T>
  Buffer<T> upload(const std::vector<T>& values) {
    Buffer<T> buffer = allocate<T>(values.size());
    overwrite(buffer, values);
    return buffer;
  }
  template <class T>
  void overwrite(const Buffer<T>& buffer, const std::vector<T>& values) const {
    for_each(static_cast<int>(values.size()), [&](int i) { buffer[i] = values[i]; });
  }
  template <class T>
  std::vector<T> download(const Buffer<T>& buffer) const {
    return {buffer.data(), buffer.data() + buffer.size()};
  }
  template <class T>
  void fill_bytes(const Buffer<T>& buffer, int byte) const {
    for_chunks(static_cast<int>(buffer.size()), [&](int begin, int end) {
      std::memset(static_cast<void*>(buffer.data() + begin), byte, (end - begin) * sizeof(T));
    });
  }

  template <class Function>
  void for_each(int count, const Function& function) const {
    for_chunks(count, [&](int begin, int end) {
      const Function local = function;  // Stores cannot alias a local, so it stays in registers.
      for (int i = begin; i < end; ++i) local(i);
    });
  }

  template <class Function>
  void for_each_in_rows(int rows, int width, const Function& function) const {
#pragma omp parallel for schedule(static) firstprivate(function) if (rows * width > kChunk)
    for (int row = 0; row < rows; ++row) {
      for (int i = 0; i < width; ++i) function(row, i);
    }
  }

  /// Adds what the function returns to `tallies`, unless that is null.
  template <class Function>
  void sum_each(int count, const Function& function, Tally* tallies) const {
    if (tallies == nullptr) return for_each(count, function);
    for_chunks(count, [&](int begin, int end) {
      const Function local = function;
      // Rigid molecules give the same terms again and again, which round a long sum the same way.
      long double sum = 0;
      for (int first = begin; first < end; first += kTermsPerSum) {
        const int last = std::min(first + kTermsPerSum, end);
        double part = 0;
#pragma omp simd reduction(+ : part)
        for (int i = first; i < last; ++i) part += local(i);
        sum += part;
      }
      tallies[begin / kChunk % kTallies].add(static_cast<double>(sum));
    });
  }

  void exclusive_scan(const Buffer<int>& values) const;

  void begin_stages() {
    seconds_ = {};
    stage_began_ = {};
  }
  /// The work since the last call belongs to `stage`.
  void end_stage(Stage stage) {
    seconds_[static_cast<int>(stage)] += stage_began_.seconds();
    stage_began_ = {};
  }
  StageSeconds stage_seconds() const { return seconds_; }

 private:
  /// Linux would grant too much, and kill the process later. Estimates go by the mean density, and
  /// the pair list of a droplet in a large box can be many times that.
  static void require_memory(std::size_t bytes);

  // Sums go by chunks of a fixed size, so they do not depend on the number of threads.
  static constexpr int kChunk = 1024;

  template <class Function>
  static void for_chunks(int count, const Function& function) {
#pragma omp parallel for schedule(static) if (count > 4 * kChunk)
    for (int begin = 0; begin < count; begin += kChunk) {
      function(begin, std::min(begin + kChunk, count));
    }
  }

  std::size_t allocated_bytes_ = 0;
  Stopwatch stage_began_;
  StageSeconds seconds_{};
};

template <class Real>
class Device::PairKernels {
 public:
  PairKernels(Device& device, int slots, bool deterministic);
  void build_list(Device& device, const PairList<Real>& list);
  void evaluate(Device& device, const PairList<Real>& list, const Coulomb<Real>& coulomb,
                Tally* energy);

  template <class Sum>
  SlotForces<Sum> forces() const {
    return {&shares_.front().template sums<Sum>()->x, 4, 1};
  }

 private:
  /// One thread's clusters add to forces of its own. Only the pages that they reach are ever used.
  struct Share {
    Buffer<std::byte> memory;
    std::vector<char> reaches_page;
    std::vector<std::uint8_t> excluded;  ///< By slot. All 0 between clusters.

    template <class Sum>
    Quad<Sum>* sums() const {
      return reinterpret_cast<Quad<Sum>*>(memory.data());
    }
  };
  static constexpr int kPageSlots = 128;

  int first_cluster(const PairList<Real>& list, int share) const;
  template <class Sum, bool WithEnergy, bool WithWells>
  void add_pairs(const PairList<Real>& list, const Coulomb<Real>& coulomb, Tally* energy);

  int slots_;
  bool deterministic_;
  std::array<Buffer<Real>, 3> coordinates_;  ///< By axis and slot, for the search.
  std::vector<Share> shares_;
};

template <class Real>
class Device::TileKernels {
 public:
  explicit TileKernels(const Tiling<Real>& tiling);

  /// By layer along c, so that one layer of the window at a time is in the first cache.
  static int bin_in_tile(const Vec3<int>& point, int /*order*/) {
    return (point.z / 4 * (kTileX / 2) + point.x / 2) * (kTileY / 2) + point.y / 2;
  }

  /// Adds to the grid.
  void spread(Device& device, const TiledAtoms<Real>& tiled, Real* grid);
  void spread(Device& device, const TiledAtoms<Real>& tiled, Fixed* grid);
  void gather(Device& device, const TiledAtoms<Real>& tiled, const Real* grid, Quad<Real>* forces);

 private:
  /// Sets of tiles whose windows do not overlap, so that threads can add them to the grid at once.
  std::vector<std::vector<int>> colours_;
};

template <class Real>
class Device::Fft {
 public:
  Fft(Device& device, const FftLayout<Real>& layout);
  Fft(const Fft&) = delete;
  Fft& operator=(const Fft&) = delete;
  ~Fft();
  void transform_planes(Device& device, Direction direction);
  void transform_lines(Device& device, Direction direction);

 private:
  struct Plans;
  FftLayout<Real> layout_;
  std::unique_ptr<Plans> plans_;
};

}  // namespace flopwise::pme::cpu
