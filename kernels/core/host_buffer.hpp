#pragma once

#include <cstddef>
#include <cstdlib>
#include <memory>
#include <span>

namespace flopwise {

// Aligned to 256 bytes, and to a huge page when large. Release it with std::free.
void* allocate_aligned(std::size_t bytes);

// Aligned host memory that is left unwritten, so that each page lands on the NUMA node of the
// thread that first touches it.
template <class T>
class HostBuffer {
 public:
  HostBuffer() = default;
  explicit HostBuffer(std::size_t size)
      : data_(static_cast<T*>(allocate_aligned(size * sizeof(T)))), size_(size) {}

  T* data() const { return data_.get(); }
  std::size_t size() const { return size_; }
  std::span<T> span() const { return {data(), size_}; }
  T& operator[](std::size_t index) const { return data()[index]; }

 private:
  struct Free {
    void operator()(T* data) const { std::free(data); }
  };
  std::unique_ptr<T, Free> data_;
  std::size_t size_ = 0;
};

}  // namespace flopwise
