#include "comm/payload.hpp"
#include "core/cuda.cuh"

namespace flopwise::comm::device {
namespace {

constexpr int kThreads = 256;

template <class WordAt>
__global__ void write_words(std::uint32_t* to, std::size_t words, WordAt word_at) {
  const std::size_t first = 4 * (std::size_t{blockIdx.x} * kThreads + threadIdx.x);
  if (first + 4 <= words) {
    *reinterpret_cast<uint4*>(to + first) = {word_at(first), word_at(first + 1), word_at(first + 2),
                                             word_at(first + 3)};
  } else {
    for (std::size_t index = first; index < words; ++index) to[index] = word_at(index);
  }
}

template <class WordAt>
void write(std::byte* to, std::size_t bytes, StreamHandle stream, WordAt word_at) {
  if (bytes == 0) return;
  write_words<<<ceil_div(bytes, std::size_t{16} * kThreads), kThreads, 0, stream>>>(
      reinterpret_cast<std::uint32_t*>(to), bytes / 4, word_at);
  FLOPWISE_CUDA_LAUNCHED();
}

}  // namespace

void write_payload(std::byte* to, std::size_t bytes, std::uint32_t seed, StreamHandle stream) {
  write(to, bytes, stream, [=] __device__(std::size_t index) { return payload_word(seed, index); });
}

void relay_payload(std::byte* to, const std::byte* from, std::size_t bytes, StreamHandle stream) {
  const auto* words = reinterpret_cast<const std::uint32_t*>(from);
  write(to, bytes, stream,
        [=] __device__(std::size_t index) { return words[index] + kPayloadStep; });
}

void download(std::byte* to, const std::byte* from, std::size_t bytes, StreamHandle stream) {
  FLOPWISE_CUDA(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToHost, stream));
  FLOPWISE_CUDA(cudaStreamSynchronize(stream));
}

}  // namespace flopwise::comm::device
