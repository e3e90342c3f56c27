#include "core/host_buffer.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <stdexcept>
#include <string>

#include "core/portable.hpp"

namespace flopwise {

void* allocate_aligned(std::size_t bytes) {
  constexpr std::size_t kLeast = 256;
  constexpr std::size_t kHugePage = std::size_t{2} << 20;
  const std::size_t alignment = bytes >= kHugePage ? kHugePage : kLeast;
  bytes = round_up(std::max(bytes, kLeast), alignment);
  void* memory = std::aligned_alloc(alignment, bytes);
  if (memory == nullptr) {
    throw std::runtime_error("out of host memory, allocating " + std::to_string(bytes) + " bytes");
  }
  // Only advice: where it is refused, small pages work too.
  if (alignment == kHugePage) madvise(memory, bytes, MADV_HUGEPAGE);
  return memory;
}

}  // namespace flopwise
