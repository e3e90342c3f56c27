// Bytes for trial messages. They depend on a seed and on their place, so that a message that is
// missing, stale, shifted or misrouted is seen.
#pragma once

#include <cstddef>
#include <cstdint>

#include "core/backend.hpp"
#include "core/portable.hpp"

namespace flopwise::comm {

inline std::uint32_t payload_seed(int from, int to, std::int64_t round) {
  return static_cast<std::uint32_t>((round * 1009 + from) * 1013 + to);
}

inline constexpr std::uint32_t kPayloadStep = 0x85ebca6bU;

// Bytes 4·index to 4·index + 3.
FLOPWISE_HD std::uint32_t payload_word(std::uint32_t seed, std::size_t index) {
  return (static_cast<std::uint32_t>(index) + 1) * 0x9e3779b1U + (seed + 1) * kPayloadStep;
}

// `bytes` must be a multiple of 4. On the GPU a kernel on `stream` does the writing.
void write_payload(Backend backend, std::byte* to, std::size_t bytes, std::uint32_t seed,
                   StreamHandle stream);

// Copies the payload of one seed, and turns it into that of the next.
void relay_payload(Backend backend, std::byte* to, const std::byte* from, std::size_t bytes,
                   StreamHandle stream);

// Waits for `stream`.
std::size_t wrong_bytes(Backend backend, const std::byte* data, std::size_t bytes,
                        std::uint32_t seed, StreamHandle stream);

namespace device {
void write_payload(std::byte* to, std::size_t bytes, std::uint32_t seed, StreamHandle stream);
void relay_payload(std::byte* to, const std::byte* from, std::size_t bytes, StreamHandle stream);
void download(std::byte* to, const std::byte* from, std::size_t bytes, StreamHandle stream);
}  // namespace device

}  // namespace flopwise::comm
