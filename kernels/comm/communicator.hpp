#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <numeric>
#include <span>
#include <string>
#include <type_traits>
#include <vector>

namespace flopwise::comm {

// A group of ranks, and the small collective operations on host data. Bulk traffic goes through
// a Transport. Every member but rank() and size() is collective.
//
// A default-made one holds this rank alone. It never calls MPI, so one rank needs no launcher.
class Communicator {
 public:
  struct Handle;  // comm/mpi.hpp

  Communicator() = default;
  explicit Communicator(std::shared_ptr<const Handle> handle);

  int rank() const { return rank_; }
  int size() const { return size_; }
  const Handle& handle() const { return *handle_; }

  // The ranks that give the same `group`, in their present order.
  Communicator split(int group) const;
  // The ranks on this rank's node.
  Communicator node() const;

  void barrier() const;
  // For long waits: it sleeps, where MPI would spin and take cores from other programs.
  void idle_barrier() const;

  // Not collective. For each turn of a loop that waits outside MPI: the peer may first need this
  // core, or a message that MPI still holds.
  void let_others_proceed() const;

  // Element by element, in place, on every rank.
  void sum(std::span<double> values) const;
  void sum(std::span<std::int64_t> values) const;

  // Adds in rank order, so every rank gets the same bits.
  template <class T>
  std::enable_if_t<std::is_arithmetic_v<T>, T> sum(T value) const {
    const std::vector<T> values = gather_all(value);
    return std::accumulate(values.begin(), values.end(), T{});
  }

  // NaN if any rank's is.
  double max(double value) const;
  bool all(bool value) const { return sum(value ? 0 : 1) == 0; }

  // The lowest rank's reason that is not empty, so that all ranks skip or refuse together.
  std::string first_reason(const std::string& reason) const;

  // Every rank's value, by rank.
  template <class T>
  std::vector<T> gather_all(const T& value) const {
    static_assert(std::is_trivially_copyable_v<T>);
    std::vector<T> values(size_);
    gather_bytes(&value, sizeof(T), values.data());
    return values;
  }

  // Every rank's values, of any lengths, one after another.
  template <class T>
  std::vector<T> concatenate(std::span<const T> values) const {
    static_assert(std::is_trivially_copyable_v<T>);
    const std::vector<std::size_t> counts = gather_all(values.size());
    std::vector<T> all(std::accumulate(counts.begin(), counts.end(), std::size_t{0}));
    T* next = all.data();
    for (int root = 0; root < size_; next += counts[root++]) {
      if (root == rank_ && !values.empty()) std::memcpy(next, values.data(), values.size_bytes());
      broadcast_bytes(next, counts[root] * sizeof(T), root);
    }
    return all;
  }

  std::vector<std::string> gather_strings(const std::string& text) const;
  int count_distinct(const std::string& text) const;

  // Resizes `values` to the root's.
  template <class T>
  void broadcast(std::vector<T>& values, int root = 0) const {
    static_assert(std::is_trivially_copyable_v<T>);
    std::size_t count = values.size();
    broadcast_bytes(&count, sizeof count, root);
    values.resize(count);
    broadcast_bytes(values.data(), count * sizeof(T), root);
  }

  void broadcast_bytes(void* data, std::size_t bytes, int root) const;

 private:
  void gather_bytes(const void* mine, std::size_t bytes, void* all) const;

  std::shared_ptr<const Handle> handle_;
  int rank_ = 0;
  int size_ = 1;
};

}  // namespace flopwise::comm
