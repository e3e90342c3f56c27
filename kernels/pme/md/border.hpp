// Sends molecules to the ranks whose slabs they are in or near.
//
// Which molecules those are changes as they move, and only the device knows. So each message has
// room for more than can be expected, and the rest of it is empty places.
#pragma once

#include <vector>

#include "pme/md/dynamics.hpp"
#include "pme/route.hpp"

namespace flopwise::pme::md {

/// Room for the molecules in a layer across a. At first the liquid is one cell repeated, so its
/// faces are fuller or emptier all over at once, by 0.25 Å or so.
inline int room_for(double thickness_angstrom, const Liquid& liquid) {
  const double mean = (thickness_angstrom + kSpareAngstrom) / liquid.box.a.x *
                      static_cast<double>(liquid.molecules.size());
  return static_cast<int>(mean + 4 * std::sqrt(mean));
}

/// In Å along a.
struct Reach {
  double before = 0;   ///< A rank wants the molecules from this far before its slab
  double after = 0;    ///< to this far after it.
  double strayed = 0;  ///< How far a sender's may be outside its own.
};

template <class Real>
struct Destination {
  Real from;  ///< In the box. The stretch may go on through its face.
  Real width;
  int first_row;
  int room;
};

template <class Real>
struct Addressing {
  const Destination<Real>* destinations;
  int count;
  Real box_length;
  int* taken;
  int* rows;
  int* overflowed;

  /// Puts the molecule at that place into the message of each rank that wants it.
  FLOPWISE_HD void offer(int place, Real x) const {
    for (int k = 0; k < count; ++k) {
      const Destination<Real> to = destinations[k];
      if (x - to.from + (x < to.from ? box_length : 0) > to.width) continue;
      const int row = atomic_add(taken + k, 1);
      if (row < to.room) {
        rows[to.first_row + row] = place;
      } else {
        *overflowed = 1;
      }
    }
  }
};

template <class Device, class Real, class T>
class Border {
 public:
  /// Collective. A molecule is `width` elements, and those that arrive go after the `own` places.
  Border(Device& device, comm::Transport& transport, const Liquid& liquid, const Reach& reach,
         int own, int width)
      : box_length_(static_cast<Real>(liquid.box.a.x)), places_(own) {
    const int self = transport.ranks().rank();
    const int ranks = transport.ranks().size();
    if (ranks == 1) return;
    const double length = liquid.box.a.x;
    const double slab = length / ranks;
    const auto room = [&](int from, int to) {
      double overlap = 0;
      for (const int lap : {-ranks, 0, ranks}) {
        const double start = (to + lap - from) * slab;
        overlap += std::max(0.0, std::min(slab + reach.strayed, start + slab + reach.after) -
                                     std::max(-reach.strayed, start - reach.before));
      }
      return from == to || overlap == 0 ? 0 : room_for(overlap, liquid);
    };

    Traffic traffic;
    std::vector<Destination<Real>> destinations;
    int rows = 0;
    for (int peer = 0; peer < ranks; ++peer) {
      if (const int sent = room(self, peer); sent > 0) {
        const double from = std::fmod(peer * slab - reach.before + length, length);
        destinations.push_back({static_cast<Real>(from),
                                static_cast<Real>(reach.before + slab + reach.after), rows, sent});
        traffic.sends.push_back({peer, 0, std::vector(sent, kNoRow)});
        rows += sent;
      }
      if (const int received = room(peer, self); received > 0) {
        Leg& leg = traffic.receives.emplace_back(Leg{peer, 0, std::vector<int>(received)});
        for (int& row : leg.rows) row = places_++;
      }
    }
    destinations_ = device.upload(destinations);
    taken_ = device.template allocate<int>(destinations.size());
    trip_.emplace(device, transport, traffic, width);
  }

  /// The rank's own, and those for what arrives.
  int places() const { return places_; }

  /// Empties the messages, which the next kernel then fills.
  Addressing<Real> readdress(Device& device, int* overflowed) {
    if (!trip_) return {};
    device.fill_bytes(taken_, 0);
    device.fill_bytes(trip_->sent_rows(), 0xff);
    return {destinations_.data(),
            static_cast<int>(destinations_.size()),
            box_length_,
            taken_.data(),
            trip_->sent_rows().data(),
            overflowed};
  }

  void send(Device& device, T* array) {
    if (trip_) trip_->copy_out(device, array, array);
  }
  /// Adds what stands at each copy's place to its original's.
  void add_back(Device& device, T* array) {
    if (trip_) trip_->add_back(device, array, array);
  }

 private:
  Real box_length_;
  int places_;
  typename Device::template Buffer<Destination<Real>> destinations_;
  typename Device::template Buffer<int> taken_;
  std::optional<RoundTrip<Device, T>> trip_;
};

}  // namespace flopwise::pme::md
