#include "ceilings/ceiling.hpp"

#include <fmt/format.h>

#include "common/case.hpp"

namespace flopwise {
namespace {

using bench::Case;
using bench::Context;
using bench::Suite;
using ceilings::Ceiling;

constexpr std::size_t kMiB = std::size_t{1} << 20;
constexpr std::array<std::size_t, 5> kMessageBytes{64, 16 << 10, 256 << 10, 4 * kMiB, 64 * kMiB};

class CeilingTrial : public bench::Trial {
 public:
  CeilingTrial(std::unique_ptr<Ceiling> ceiling, const bench::Work& per_item,
               const comm::Communicator& ranks, bench::Fields details = {})
      : ceiling_(std::move(ceiling)), details_(std::move(details)) {
    const double items = ranks.sum(ceiling_->items());
    work_ = {items, items * per_item.bytes, items * per_item.flops};
  }

  void reset() override { ceiling_->reset(); }
  void run(std::int64_t iterations) override { ceiling_->run(iterations_ = iterations); }
  std::int64_t most_iterations() const override { return Ceiling::kMostIterations; }
  Check check() override { return ceiling_->check(iterations_); }
  bench::Work work() override { return work_; }
  bench::Fields details() override { return details_; }

 private:
  std::unique_ptr<Ceiling> ceiling_;
  bench::Fields details_;
  bench::Work work_;
  std::int64_t iterations_ = 0;
};

template <class Make>
auto trial_of(bench::Work per_item, Make make) {
  return [=](Context& context) {
    return std::make_unique<CeilingTrial>(make(context), per_item, context.ranks);
  };
}

bench::Footprint footprint_on(Backend backend, std::size_t bytes) {
  return backend == Backend::gpu ? bench::Footprint{0, bytes} : bench::Footprint{bytes, 0};
}

void add_limits(std::vector<Case>& list, Backend backend, Precision precision) {
  const auto add = [&](Case spec) {
    spec.precision = precision;
    spec.backend = backend;
    spec.suite = Suite::smoke;
    spec.weak_scaling = true;
    list.push_back(std::move(spec));
  };
  const std::size_t array_bytes = (backend == Backend::gpu ? 1024 : 512) * kMiB;
  add({.workload = "triad",
       .metered = true,
       .unit = "elements",
       .definition =
           fmt::format("a = b + s*c over 3 arrays of {} MiB per rank", array_bytes / kMiB),
       .footprint = footprint_on(backend, 3 * array_bytes),
       .make = trial_of({.bytes = 3.0 * static_cast<double>(size_of(precision))}, [=](Context&) {
         return ceilings::make_triad(backend, precision, array_bytes);
       })});
  add({.workload = "fma",
       .metered = true,
       .unit = "multiply-adds",
       .definition = "independent chains of fused multiply-adds in registers, on every lane",
       .make = trial_of({.flops = 2},
                        [=](Context&) { return ceilings::make_fma(backend, precision); })});
  add({.workload = "launch",
       .unit = "launches",
       .definition = "kernel launches in one stream, or OpenMP parallel regions, back to back",
       .make = trial_of({}, [=](Context&) { return ceilings::make_launch(backend, precision); })});
}

// Messages are made of 32-bit words, so links are filed under fp32.
Case link_case(const std::string& name, Backend backend, std::size_t bytes, const char* what) {
  return {.workload = "link-" + name,
          .precision = Precision::fp32,
          .backend = backend,
          .options = {fmt::format("bytes:{}", bytes)},
          .unit = "messages",
          .definition = fmt::format("{} bytes {}", bytes, what)};
}

void add_host_links(std::vector<Case>& list, ceilings::Direction direction) {
  const bool up = direction == ceilings::Direction::host_to_device;
  for (const std::size_t bytes : kMessageBytes) {
    Case& spec =
        list.emplace_back(link_case(up ? "h2d" : "d2h", Backend::gpu, bytes,
                                    up ? "copied from pinned memory to the GPU, and waited for"
                                       : "copied from the GPU to pinned memory, and waited for"));
    spec.make = trial_of({.bytes = static_cast<double>(bytes)},
                         [=](Context&) { return ceilings::make_host_link(direction, bytes); });
  }
}

void add_rank_links(std::vector<Case>& list, ceilings::RankPair pair, Backend backend,
                    std::optional<comm::TransportKind> transport) {
  for (const std::size_t bytes : kMessageBytes) {
    // Pairs grow with the square of the ranks, so only the first gets every size.
    if (pair.second > 1 && bytes != kMessageBytes.front() && bytes != 4 * kMiB) continue;
    Case& spec = list.emplace_back(link_case("pair", backend, bytes, "packed, sent and sent back"));
    spec.options.insert(spec.options.begin(), fmt::format("pair:{}-{}", pair.first, pair.second));
    spec.transport = transport;
    if (transport == comm::TransportKind::staged) spec.definition += "; in shared memory if it can";
    spec.make = [=](Context& context) {
      // A node is known by its lowest rank.
      const comm::Communicator& ranks = context.ranks;
      const std::vector<int> nodes =
          ranks.gather_all(ranks.node().gather_all(ranks.rank()).front());
      return std::make_unique<CeilingTrial>(
          ceilings::make_rank_link(backend, context.transport(), pair, bytes),
          bench::Work{.bytes = static_cast<double>(bytes)}, ranks,
          bench::Fields{{"same_node", nodes[pair.first] == nodes[pair.second]}});
    };
  }
}

// Every pair of up to 8 ranks. In a larger job, rank 0 with ranks 1, 2, 4, 8 and so on.
std::vector<ceilings::RankPair> pairs_of(int ranks) {
  const bool all = ranks <= 8;
  std::vector<ceilings::RankPair> pairs;
  for (int first = 0; first < (all ? ranks : 1); ++first) {
    for (int second = first + 1; second < ranks; second += all ? 1 : second) {
      pairs.push_back({first, second});
    }
  }
  return pairs;
}

std::vector<Case> cases(int ranks) {
  std::vector<Case> list;
  for (const Backend backend : kBackends) {
    for (const Precision precision : kPrecisions) add_limits(list, backend, precision);
  }
  if (ranks == 1) {
    add_host_links(list, ceilings::Direction::host_to_device);
    add_host_links(list, ceilings::Direction::device_to_host);
  }
  for (const ceilings::RankPair pair : pairs_of(ranks)) {
    add_rank_links(list, pair, Backend::cpu, std::nullopt);
    for (const comm::TransportKind kind : comm::kGpuTransports) {
      add_rank_links(list, pair, Backend::gpu, kind);
    }
  }
  return list;
}

}  // namespace
}  // namespace flopwise

int main(int argc, char** argv) {
  return flopwise::bench::run(argc, argv, {.name = "ceiling", .cases = flopwise::cases});
}
