// Moves rows of an array between ranks: atoms, planes of the grid and runs of waves alike.
#pragma once

#include <memory>
#include <vector>

#include "pme/decomposition.hpp"

namespace flopwise::pme {

/// A row of a message that carries zeros, and that is not unpacked.
inline constexpr int kNoRow = -1;

template <class T>
struct PackRows {
  const T* array;
  const int* rows;
  int width;
  T* box;

  FLOPWISE_HD void operator()(int row, int i) const {
    box[row * width + i] = rows[row] == kNoRow ? T{} : array[rows[row] * width + i];
  }
};

template <class T, bool Add>
struct UnpackRows {
  const T* box;
  const int* rows;
  int width;
  T* array;

  FLOPWISE_HD void operator()(int row, int i) const {
    if (rows[row] == kNoRow) return;
    T& to = array[rows[row] * width + i];
    if constexpr (Add) {
      to = to + box[row * width + i];
    } else {
      to = box[row * width + i];
    }
  }
};

/// The rows of several legs, one leg after another.
template <class Device>
struct LegRows {
  LegRows(Device& device, const std::vector<Leg>& legs) {
    std::vector<int> joined;
    for (const Leg& leg : legs) {
      joined.insert(joined.end(), leg.rows.begin(), leg.rows.end());
      sizes.push_back(static_cast<int>(leg.rows.size()));
    }
    rows = device.upload(joined);
  }

  /// Calls `visit(leg, its rows, their number)`.
  template <class Visit>
  void for_legs(Visit visit) const {
    const int* first = rows.data();
    for (std::size_t leg = 0; leg < sizes.size(); first += sizes[leg++])
      visit(leg, first, sizes[leg]);
  }

  typename Device::template Buffer<int> rows;
  std::vector<int> sizes;
};

/// Sends rows out, and brings what became of them back. A row is `width` elements.
template <class Device, class T>
class RoundTrip {
 public:
  /// Collective.
  RoundTrip(Device& device, comm::Transport& transport, const Traffic& traffic, int width)
      : width_(width),
        sent_(device, traffic.sends),
        received_(device, traffic.receives),
        out_(transport.make_exchange({messages(traffic.sends), messages(traffic.receives)})),
        back_(transport.make_exchange({messages(traffic.receives), messages(traffic.sends)})) {}

  void copy_out(Device& device, const T* from, T* to) {
    move<false>(device, *out_, sent_, from, received_, to);
  }
  void copy_back(Device& device, const T* from, T* to) {
    move<false>(device, *back_, received_, from, sent_, to);
  }
  /// The legs are added one after another, so the sums repeat bit for bit.
  void add_out(Device& device, const T* from, T* to) {
    move<true>(device, *out_, sent_, from, received_, to);
  }
  void add_back(Device& device, const T* from, T* to) {
    move<true>(device, *back_, received_, from, sent_, to);
  }

  /// The device may choose other rows between two trips.
  const auto& sent_rows() const { return sent_.rows; }

 private:
  std::vector<comm::Message> messages(const std::vector<Leg>& legs) const {
    std::vector<comm::Message> all;
    all.reserve(legs.size());
    for (const Leg& leg : legs)
      all.push_back({leg.peer, leg.tag, leg.rows.size() * width_ * sizeof(T)});
    return all;
  }

  template <bool Add>
  void move(Device& device, comm::Exchange& exchange, const LegRows<Device>& sources, const T* from,
            const LegRows<Device>& targets, T* to) {
    exchange.open(device.stream());
    sources.for_legs([&](std::size_t leg, const int* rows, int count) {
      device.for_each_in_rows(count, width_,
                              PackRows<T>{from, rows, width_, exchange.outbox<T>(leg)});
    });
    exchange.start(device.stream());
    exchange.finish(device.stream());
    targets.for_legs([&](std::size_t leg, const int* rows, int count) {
      device.for_each_in_rows(count, width_,
                              UnpackRows<T, Add>{exchange.inbox<T>(leg), rows, width_, to});
    });
    device.end_stage(Stage::communication);
  }

  int width_;
  LegRows<Device> sent_;
  LegRows<Device> received_;
  std::unique_ptr<comm::Exchange> out_;
  std::unique_ptr<comm::Exchange> back_;
};

}  // namespace flopwise::pme
