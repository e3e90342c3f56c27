// MPI's default error handler ends the job, so no status needs checking here.
#include "comm/communicator.hpp"

#include <chrono>
#include <cmath>
#include <exception>
#include <set>
#include <thread>
#include <utility>

#include "comm/mpi.hpp"

namespace flopwise::comm {
namespace {

template <class T>
void sum_in_place(const Communicator& ranks, std::span<T> values, MPI_Datatype type) {
  if (ranks.size() == 1) return;
  in_pieces(values.size(), kMostPerCall / sizeof(T), [&](std::size_t offset, int count) {
    MPI_Allreduce(MPI_IN_PLACE, values.data() + offset, count, type, MPI_SUM, ranks.handle().comm);
  });
}

}  // namespace

Communicator::Handle::~Handle() {
  int finalized = 0;
  MPI_Finalized(&finalized);
  // Freeing is collective, and a rank that is failing is alone.
  if (finalized == 0 && std::uncaught_exceptions() == 0) MPI_Comm_free(&comm);
}

Communicator::Communicator(std::shared_ptr<const Handle> handle) : handle_(std::move(handle)) {
  MPI_Comm_rank(handle_->comm, &rank_);
  MPI_Comm_size(handle_->comm, &size_);
}

Communicator Communicator::split(int group) const {
  if (size_ == 1) return {};
  MPI_Comm part = MPI_COMM_NULL;
  MPI_Comm_split(handle_->comm, group, rank_, &part);
  return Communicator(std::make_shared<const Handle>(part));
}

Communicator Communicator::node() const {
  if (size_ == 1) return {};
  MPI_Comm part = MPI_COMM_NULL;
  MPI_Comm_split_type(handle_->comm, MPI_COMM_TYPE_SHARED, rank_, MPI_INFO_NULL, &part);
  return Communicator(std::make_shared<const Handle>(part));
}

void Communicator::idle_barrier() const {
  if (size_ == 1) return;
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Ibarrier(handle_->comm, &request);
  for (int done = 0;; std::this_thread::sleep_for(std::chrono::milliseconds(1))) {
    MPI_Test(&request, &done, MPI_STATUS_IGNORE);
    if (done != 0) return;
  }
}

void Communicator::let_others_proceed() const {
  if (size_ == 1) return;
  int found = 0;
  MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, handle_->comm, &found, MPI_STATUS_IGNORE);
  std::this_thread::yield();
}

void Communicator::barrier() const {
  if (size_ > 1) MPI_Barrier(handle_->comm);
}

void Communicator::sum(std::span<double> values) const { sum_in_place(*this, values, MPI_DOUBLE); }

void Communicator::sum(std::span<std::int64_t> values) const {
  sum_in_place(*this, values, MPI_INT64_T);
}

double Communicator::max(double value) const {
  for (const double other : gather_all(value)) {
    if (other > value || std::isnan(other)) value = other;
  }
  return value;
}

std::string Communicator::first_reason(const std::string& reason) const {
  if (all(reason.empty())) return {};
  for (const std::string& candidate : gather_strings(reason)) {
    if (!candidate.empty()) return candidate;
  }
  return {};
}

std::vector<std::string> Communicator::gather_strings(const std::string& text) const {
  const std::vector<char> joined = concatenate(std::span<const char>(text));
  std::vector<std::string> texts;
  const char* next = joined.data();
  for (const std::size_t length : gather_all(text.size())) {
    texts.emplace_back(next, next + length);
    next += length;
  }
  return texts;
}

int Communicator::count_distinct(const std::string& text) const {
  const std::vector<std::string> texts = gather_strings(text);
  return static_cast<int>(std::set(texts.begin(), texts.end()).size());
}

void Communicator::broadcast_bytes(void* data, std::size_t bytes, int root) const {
  if (size_ == 1) return;
  in_pieces(bytes, kMostPerCall, [&](std::size_t offset, int count) {
    MPI_Bcast(static_cast<std::byte*>(data) + offset, count, MPI_BYTE, root, handle_->comm);
  });
}

void Communicator::gather_bytes(const void* mine, std::size_t bytes, void* all) const {
  if (size_ == 1) {
    std::memcpy(all, mine, bytes);
    return;
  }
  const int count = static_cast<int>(bytes);
  MPI_Allgather(mine, count, MPI_BYTE, all, count, MPI_BYTE, handle_->comm);
}

}  // namespace flopwise::comm
