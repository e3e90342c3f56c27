// A counting sort of atoms into bins that hold about one each. It is two passes where a radix sort
// would be several, and it leaves the start of every bin, which is the index that searches need.
#pragma once

#include "pme/sums.hpp"

namespace flopwise::pme {

/// The bin, and the slot, of what is to be left out.
inline constexpr int kNoBin = -1;

struct Ticket {
  int bin;
  int arrival;
};

template <class BinOf>
struct CountAtom {
  BinOf bin_of;
  int* counts;
  Ticket* tickets;

  FLOPWISE_HD void operator()(int atom) const {
    const int bin = bin_of(atom);
    tickets[atom] = {bin, bin == kNoBin ? 0 : atomic_add(counts + bin, 1)};
  }
};

struct QueueAtom {
  const Ticket* tickets;
  const int* start;
  int* queue;

  FLOPWISE_HD void operator()(int atom) const {
    const Ticket ticket = tickets[atom];
    if (ticket.bin != kNoBin) queue[start[ticket.bin] + ticket.arrival] = atom;
  }
};

/// Threads arrive in any order, so a bin's atoms are ranked by number to make the sort repeatable.
struct RankAtom {
  const Ticket* tickets;
  const int* start;
  const int* queue;
  int* order;
  int* slots;

  FLOPWISE_HD void operator()(int atom) const {
    const int bin = tickets[atom].bin;
    if (bin == kNoBin) {
      slots[atom] = kNoBin;
      return;
    }
    int slot = start[bin];
    for (int k = start[bin]; k < start[bin + 1]; ++k) slot += queue[k] < atom ? 1 : 0;
    order[slot] = atom;
    slots[atom] = slot;
  }
};

template <class Device>
class Binning {
 public:
  Binning(Device& device, int atoms, int bins)
      : atoms_(atoms),
        tickets_(device.template allocate<Ticket>(atoms)),
        queue_(device.template allocate<int>(atoms)),
        start_(device.template allocate<int>(bins + 1)),
        order_(device.template allocate<int>(atoms)),
        slots_(device.template allocate<int>(atoms)) {}

  template <class BinOf>
  void sort(Device& device, const BinOf& bin_of) {
    clear(device);
    device.for_each(atoms_, CountAtom<BinOf>{bin_of, start_.data(), tickets_.data()});
    device.exclusive_scan(start_);
    device.for_each(atoms_, QueueAtom{tickets_.data(), start(), queue_.data()});
    device.for_each(
        atoms_, RankAtom{tickets_.data(), start(), queue_.data(), order_.data(), slots_.data()});
  }

  /// Leaves every bin empty.
  void clear(Device& device) { device.fill_bytes(start_, 0); }

  /// The first slot of each bin, and then the number of atoms.
  const int* start() const { return start_.data(); }
  /// The number of atoms that are in a bin.
  const int* count() const { return start_.data() + start_.size() - 1; }
  /// The atom in each slot.
  const int* order() const { return order_.data(); }
  /// The slot of each atom.
  const int* slots() const { return slots_.data(); }

 private:
  template <class T>
  using Buffer = typename Device::template Buffer<T>;

  int atoms_;
  Buffer<Ticket> tickets_;
  Buffer<int> queue_;
  Buffer<int> start_;
  Buffer<int> order_;
  Buffer<int> slots_;
};

}  // namespace flopwise::pme
