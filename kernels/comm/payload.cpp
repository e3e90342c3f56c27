#include "comm/payload.hpp"

#include <cstring>
#include <vector>

namespace flopwise::comm {

void write_payload(Backend backend, std::byte* to, std::size_t bytes, std::uint32_t seed,
                   [[maybe_unused]] StreamHandle stream) {
  if constexpr (kWithCuda) {
    if (backend == Backend::gpu) return device::write_payload(to, bytes, seed, stream);
  }
  for (std::size_t index = 0; index < bytes / 4; ++index) {
    const std::uint32_t word = payload_word(seed, index);
    std::memcpy(to + 4 * index, &word, 4);
  }
}

void relay_payload(Backend backend, std::byte* to, const std::byte* from, std::size_t bytes,
                   [[maybe_unused]] StreamHandle stream) {
  if constexpr (kWithCuda) {
    if (backend == Backend::gpu) return device::relay_payload(to, from, bytes, stream);
  }
  for (std::size_t offset = 0; offset < bytes; offset += 4) {
    std::uint32_t word = 0;
    std::memcpy(&word, from + offset, 4);
    word += kPayloadStep;
    std::memcpy(to + offset, &word, 4);
  }
}

std::size_t wrong_bytes(Backend backend, const std::byte* data, std::size_t bytes,
                        std::uint32_t seed, [[maybe_unused]] StreamHandle stream) {
  std::vector<std::byte> copy;
  if constexpr (kWithCuda) {
    if (backend == Backend::gpu) {
      copy.resize(bytes);
      device::download(copy.data(), data, bytes, stream);
      data = copy.data();
    }
  }
  std::size_t wrong = 0;
  for (std::size_t index = 0; index < bytes / 4; ++index) {
    std::uint32_t word = 0;
    std::memcpy(&word, data + 4 * index, 4);
    for (word ^= payload_word(seed, index); word != 0; word >>= 8) wrong += (word & 0xff) != 0;
  }
  return wrong;
}

}  // namespace flopwise::comm
