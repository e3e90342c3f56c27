// Moves rows of an array between ranks: atoms, planes of the grid and runs of waves alike.
#pragma once

#include <memory>
#include <vector>

#include "pme/decomposition.hpp"

namespace flopwise::pme {

template <class T>
struct PackRows {
  const T* array;
  const int* rows;
  int width;
  T* box;

  FLOPWISE_HD void operator()(int row, int i) const {
    box[row * width + i] = array[rows[row] * width + i];
  }
};

template <class T, bool Add>
struct UnpackRows {
  const T* box;
  const int* rows;
  int width;
  T* array;

  FLOPWISE_HD void operator()(int row, int i) const {
    T& to = array[rows[row] * width + i];
    if constexpr (Add) {
      to = to + box[row * width + i];
    } else {
      to = box[row * width + i];
    }
  }
};

template <class Device, class T>
class Route {
 public:
  /// Collective. A row is `width` elements.
  Route(Device& device, comm::Transport& transport, const Traffic& traffic, int width)
      : width_(width) {
    comm::Pattern pattern;
    for (const Leg& leg : traffic.sends) {
      pattern.sends.push_back(message_for(leg));
      sent_rows_.push_back(device.upload(leg.rows));
    }
    for (const Leg& leg : traffic.receives) {
      pattern.receives.push_back(message_for(leg));
      received_rows_.push_back(device.upload(leg.rows));
    }
    exchange_ = transport.make_exchange(pattern);
  }

  void copy(Device& device, const T* from, T* to) { move<false>(device, from, to); }
  /// The legs are added one after another, so the sums repeat bit for bit.
  void add(Device& device, const T* from, T* to) { move<true>(device, from, to); }

 private:
  using Rows = typename Device::template Buffer<int>;

  comm::Message message_for(const Leg& leg) const {
    return {leg.peer, leg.tag, leg.rows.size() * width_ * sizeof(T)};
  }

  template <bool Add>
  void move(Device& device, const T* from, T* to) {
    exchange_->open(device.stream());
    for (std::size_t leg = 0; leg < sent_rows_.size(); ++leg) {
      const Rows& rows = sent_rows_[leg];
      device.for_each_in_rows(static_cast<int>(rows.size()), width_,
                              PackRows<T>{from, rows.data(), width_, exchange_->outbox<T>(leg)});
    }
    exchange_->start(device.stream());
    exchange_->finish(device.stream());
    for (std::size_t leg = 0; leg < received_rows_.size(); ++leg) {
      const Rows& rows = received_rows_[leg];
      device.for_each_in_rows(
          static_cast<int>(rows.size()), width_,
          UnpackRows<T, Add>{exchange_->inbox<T>(leg), rows.data(), width_, to});
    }
    device.end_stage(Stage::communication);
  }

  int width_;
  std::vector<Rows> sent_rows_;
  std::vector<Rows> received_rows_;
  std::unique_ptr<comm::Exchange> exchange_;
};

/// A route, and the one that undoes it.
template <class Device, class T>
struct RoundTrip {
  RoundTrip(Device& device, comm::Transport& transport, const Traffic& traffic, int width)
      : out(device, transport, traffic, width),
        back(device, transport, traffic.reversed(), width) {}

  Route<Device, T> out;
  Route<Device, T> back;
};

}  // namespace flopwise::pme
