#include "pme/decomposition.hpp"

#include <algorithm>
#include <map>

namespace flopwise::pme {
namespace {

/// Collects rows into legs. Both ends must add a leg's rows in the same order.
class Legs {
 public:
  void add(int peer, int row, int tag = 0) { rows_[{peer, tag}].push_back(row); }

  std::vector<Leg> take() {
    std::vector<Leg> legs;
    legs.reserve(rows_.size());
    for (auto& [key, rows] : rows_) legs.push_back({key.first, key.second, std::move(rows)});
    return legs;
  }

 private:
  std::map<std::pair<int, int>, std::vector<int>> rows_;
};

/// Which rank owns an atom, and which need a copy of it.
class Ownership {
 public:
  Ownership(const System& system, const Parameters& parameters, int first_rank, int slabs)
      : partners(system), first_rank_(first_rank), slabs_(slabs) {
    const Box& box = system.box;
    reach_ = slabs * parameters.range_angstrom() / box.widths().x;
    const Vec along_a = slabs * box.reciprocal(0);
    place_.reserve(system.charges_e.size());
    for (const Vec& r : system.positions_angstrom) place_.push_back(dot(along_a, box.wrap(r)));
  }

  int slab(int atom) const { return std::clamp(floor_to_int(place_[atom]), 0, slabs_ - 1); }
  int owner(int atom) const { return first_rank_ + slab(atom); }

  bool is_copied_to(int atom, int rank) const {
    if (rank == owner(atom)) return false;
    if (rank < first_rank_) return true;
    const int other = rank - first_rank_;
    const double past_its_end = place_[atom] - (other + 1) + (slab(atom) < other ? slabs_ : 0);
    return past_its_end <= reach_ ||
           std::ranges::any_of(partners.of(atom), [&](int j) { return slab(j) == other; });
  }

  const ExcludedPartners partners;

 private:
  int first_rank_;
  int slabs_;
  double reach_;
  std::vector<double> place_;  // Along a, in slabs.
};

void add_partners(const System& system, const ExcludedPartners& partners, AtomShare& share) {
  std::vector<int> local(system.charges_e.size());
  for (int k = 0; k < share.size(); ++k) local[share.atoms[k]] = k;
  share.partner_start.push_back(0);
  for (int k = 0; k < share.own; ++k) {
    share.partner_start.push_back(share.partner_start.back() +
                                  static_cast<int>(partners.of(share.atoms[k]).size()));
  }
  share.partners.resize(share.partner_start.back());

  const Box box = system.box;
#pragma omp parallel for
  for (int k = 0; k < share.own; ++k) {
    const int i = share.atoms[k];
    const Vec position = box.wrap(system.positions_angstrom[i]);
    int next = share.partner_start[k];
    for (const int j : partners.of(i)) {
      const Vec image = box.nearest_image(box.wrap(system.positions_angstrom[j]) - position);
      share.partners[next++] = {local[j], image.as<std::int16_t>()};
    }
  }
}

int first_of(int points, int part, int parts) {
  return static_cast<int>(std::int64_t{points} * part / parts);
}

int part_with(int point, int points, int parts) {
  return static_cast<int>((std::int64_t{point + 1} * parts - 1) / points);
}

GridShare extents(const Parameters& parameters, const Slab& slab, int spare) {
  const Vec3<int>& grid = parameters.grid;
  const auto [index, count] = slab;
  GridShare share;
  share.first_plane = first_of(grid.x, index, count);
  share.planes = first_of(grid.x, index + 1, count) - share.first_plane;
  share.first_tiled_plane = share.first_plane - spare;
  share.tiled_planes =
      share.planes + 2 * spare + (std::int64_t{grid.x} * (index + 1) % count != 0 ? 1 : 0);
  share.planes_below = count > 1 ? spare + 1 : 0;
  share.stored_planes = count > 1 ? share.tiled_planes + parameters.order + 1 : grid.x;
  share.first_row = first_of(grid.y, index, count);
  share.rows = first_of(grid.y, index + 1, count) - share.first_row;
  return share;
}

Traffic halo_traffic(const std::vector<GridShare>& shares, int self, int planes) {
  const int ranks = static_cast<int>(shares.size());
  Legs sends;
  Legs receives;
  for (int rank = 0; rank < ranks; ++rank) {
    const GridShare& share = shares[rank];
    for (int stored = 0; stored < share.stored_planes; ++stored) {
      const int local = stored - share.planes_below;
      if (local >= 0 && local < share.planes) continue;
      const int plane = modulo(share.first_plane + local, planes);
      const int owner = part_with(plane, planes, ranks);
      // On a small grid a halo can go right round, so each lap travels apart.
      const int lap = (share.first_plane + local + planes) / planes;
      if (rank == self) sends.add(owner, stored, lap);
      if (owner == self) {
        receives.add(rank, plane - shares[self].first_plane + shares[self].planes_below, lap);
      }
    }
  }
  return {sends.take(), receives.take()};
}

Traffic transpose_traffic(const std::vector<GridShare>& shares, int self, int rows) {
  const GridShare& own = shares[self];
  Legs sends;
  Legs receives;
  for (int rank = 0; rank < std::ssize(shares); ++rank) {
    const GridShare& other = shares[rank];
    for (int x = 0; x < own.planes; ++x) {
      for (int y = 0; y < other.rows; ++y) sends.add(rank, x * rows + other.first_row + y);
    }
    for (int x = 0; x < other.planes; ++x) {
      for (int y = 0; y < own.rows; ++y) receives.add(rank, (other.first_plane + x) * own.rows + y);
    }
  }
  return {sends.take(), receives.take()};
}

}  // namespace

AtomShare share_atoms(const System& system, const Parameters& parameters, Split split, int rank,
                      int ranks) {
  const bool dedicated = split == Split::dedicated && ranks > 1;
  const int first_rank = dedicated ? 1 : 0;
  AtomShare share;
  share.direct = {rank - first_rank, ranks - first_rank};
  share.mesh = dedicated ? Slab{rank == 0 ? 0 : -1, 1} : share.direct;
  const Ownership ownership(system, parameters, first_rank, share.direct.count);

  Legs sends;
  Legs receives;
  for (int atom = 0; atom < system.atoms(); ++atom) {
    if (ownership.owner(atom) != rank) continue;
    for (int peer = 0; peer < ranks; ++peer) {
      if (ownership.is_copied_to(atom, peer)) sends.add(peer, share.size());
    }
    share.atoms.push_back(atom);
  }
  share.own = share.size();
  for (int atom = 0; atom < system.atoms(); ++atom) {
    if (!ownership.is_copied_to(atom, rank)) continue;
    receives.add(ownership.owner(atom), share.size());
    share.atoms.push_back(atom);
  }
  share.positions = {sends.take(), receives.take()};

  if (share.mesh.exists()) share.on_mesh = dedicated ? share.size() : share.own;
  for (const int atom : share.atoms) share.slabs.push_back(ownership.slab(atom));
  add_partners(system, ownership.partners, share);
  return share;
}

GridShare share_grid(const Parameters& parameters, const Slab& slab, int spare_planes) {
  if (slab.count == 1) return extents(parameters, slab, 0);
  std::vector<GridShare> shares;
  shares.reserve(slab.count);
  for (int rank = 0; rank < slab.count; ++rank) {
    shares.push_back(extents(parameters, {rank, slab.count}, spare_planes));
  }
  GridShare share = shares[slab.index];
  share.halo = halo_traffic(shares, slab.index, parameters.grid.x);
  share.transpose = transpose_traffic(shares, slab.index, parameters.grid.y);
  return share;
}

}  // namespace flopwise::pme
