// A cube's face across each axis, sent from GPU to GPU: as a strided MPI datatype, which costs a
// copy for each of its pieces, and packed by a kernel.
#include <array>
#include <cstdint>

#include "probe/pair.cuh"

namespace flopwise::probe {
namespace {

constexpr int kEdge = 64;
constexpr int kCells = kEdge * kEdge * kEdge;
constexpr int kFaceCells = kEdge * kEdge;
constexpr int kThreads = 256;

using Cell = std::uint32_t;

struct Face {
  const char* axis;
  int piece;  // Cells that lie together.
  int stride;

  __host__ __device__ int cell(int index) const { return index / piece * stride + index % piece; }
};

constexpr std::array kFaces{Face{"z", kFaceCells, kCells}, Face{"y", kEdge, kFaceCells},
                            Face{"x", 1, kEdge}};

__global__ void pack(Cell* packed, const Cell* cube, Face face) {
  const int index = blockIdx.x * kThreads + threadIdx.x;
  packed[index] = cube[face.cell(index)];
}

__global__ void unpack(Cell* cube, const Cell* packed, Face face) {
  const int index = blockIdx.x * kThreads + threadIdx.x;
  cube[face.cell(index)] = packed[index];
}

// `one_way_seconds(pair, face, from, to)` sends a face of `from` into the other rank's `to`.
template <class OneWay>
void try_faces(const comm::Communicator& ranks, const std::string& method,
               OneWay&& one_way_seconds) {
  const std::optional<Pair> pair = Pair::of(ranks, true);
  if (!pair) return;
  const DeviceBuffer<Cell> from(kCells);
  const DeviceBuffer<Cell> to(kCells);
  comm::write_payload(Backend::gpu, reinterpret_cast<std::byte*>(from.data()), from.bytes(),
                      pair->own_seed(), nullptr);
  for (const Face& face : kFaces) {
    if (pair->leads()) announce("sending a " + method + " face across " + face.axis);
    to.fill_bytes(0, nullptr);
    const double seconds = one_way_seconds(*pair, face, from.data(), to.data());
    std::vector<Cell> expected(kCells);
    for (int index = 0; index < kFaceCells; ++index) {
      expected[face.cell(index)] = comm::payload_word(pair->other_seed(), face.cell(index));
    }
    const bool verified = pair->both(to.download() == expected);
    if (!pair->leads()) continue;
    report("face", {{"method", method},
                    {"axis", std::string(face.axis)},
                    {"seconds", seconds},
                    {"verified", verified}});
  }
}

}  // namespace

void probe_packed_faces(const comm::Communicator& ranks) {
  const DeviceBuffer<Cell> packed(kFaceCells);
  const PinnedBuffer<std::byte> host(packed.bytes());
  try_faces(ranks, "packed", [&](const Pair& pair, const Face& face, const Cell* from, Cell* to) {
    const auto send = [&] {
      pack<<<kFaceCells / kThreads, kThreads>>>(packed.data(), from, face);
      FLOPWISE_CUDA_LAUNCHED();
      pair.send_staged(packed.data(), host);
    };
    const auto receive = [&] {
      pair.receive_staged(packed.data(), host);
      unpack<<<kFaceCells / kThreads, kThreads>>>(to, packed.data(), face);
      FLOPWISE_CUDA_LAUNCHED();
      FLOPWISE_CUDA(cudaDeviceSynchronize());
    };
    return pair.one_way_seconds(5, send, receive);
  });
}

void probe_strided_faces(const comm::Communicator& ranks) {
  try_faces(ranks, "strided", [](const Pair& pair, const Face& face, const Cell* from, Cell* to) {
    MPI_Datatype type = MPI_DATATYPE_NULL;
    MPI_Type_vector(kFaceCells / face.piece, face.piece, face.stride, MPI_UINT32_T, &type);
    MPI_Type_commit(&type);
    const double seconds = pair.one_way_seconds(
        2, [&] { pair.send(from, 1, type); }, [&] { pair.receive(to, 1, type); });
    MPI_Type_free(&type);
    return seconds;
  });
}

}  // namespace flopwise::probe
