// What a step does to each molecule, as functors for either backend.
#pragma once

#include "pme/binning.hpp"
#include "pme/clusters.hpp"
#include "pme/md/border.hpp"

namespace flopwise::pme::md {

/// Turns molecules into the atoms that the force kernels read. The pair list wants each atom inside
/// the box when it is made, and in the same image until the next.
template <class Real>
struct AtomWriter {
  Vec3<Real> edges;
  Quad<Real>* atoms;

  FLOPWISE_HD int images_in_box(const Molecule<Real>& molecule) const {
    const Sites<Real> sites = molecule.arms.sites();
    int images = 0;
    FLOPWISE_UNROLL
    for (int k = 0; k < 3 * kSites; ++k) {
      const Real x = molecule.centre[k % 3] + sites[k / 3][k % 3];
      images |= (1 + (x < 0 ? 1 : 0) - (x >= edges[k % 3] ? 1 : 0)) << 2 * k;
    }
    return images;
  }

  FLOPWISE_HD void write(int place, const Molecule<Real>& molecule) const {
    const Sites<Real> sites = molecule.arms.sites();
    FLOPWISE_UNROLL
    for (int site = 0; site < kSites; ++site) {
      const auto along = [&](int axis) {
        const auto image = static_cast<Real>((molecule.images >> 2 * (3 * site + axis) & 3) - 1);
        return molecule.centre[axis] + sites[site][axis] + image * edges[axis];
      };
      atoms[kSites * place + site] = {along(0), along(1), along(2), charge_of<Real>(site)};
    }
  }

  FLOPWISE_HD void vacate(int place) const {
    for (int site = 0; site < kSites; ++site) atoms[kSites * place + site] = {};
  }
};

/// Where the parts of an atom's force lie after an evaluation.
template <class Real>
struct ForceParts {
  Coulomb<Real> coulomb;
  const int* slots;
  SlotForces<Real> pairs;
  Quad<Real>* others;  ///< From the mesh, and from other ranks' pairs.

  FLOPWISE_HD Vec3<Real> from_pairs(int atom) const {
    const int slot = slots[atom];
    return {pairs.at(slot, 0), pairs.at(slot, 1), pairs.at(slot, 2)};
  }

  /// The excluded pairs are still in it.
  FLOPWISE_HD Vec3<Real> sum(int atom) const {
    const Quad<Real> rest = others[atom];
    return from_pairs(atom) + rest.xyz();
  }

  /// Returns the energy of its excluded pairs.
  FLOPWISE_HD Real add_up(int place, const Molecule<Real>& molecule, Sites<Real>& forces) const {
    FLOPWISE_UNROLL
    for (int site = 0; site < kSites; ++site) forces[site] = sum(kSites * place + site);
    return exclude_own_pairs(coulomb, molecule.arms, forces);
  }
};

template <class Real>
struct Integrate {
  ForceParts<Real> parts;
  Leapfrog<Real> leapfrog;
  Molecule<Real>* molecules;
  AtomWriter<Real> atoms;

  FLOPWISE_HD void operator()(int place) const {
    Molecule<Real> molecule = molecules[place];
    if (molecule.number == 0) return atoms.vacate(place);
    Sites<Real> forces;
    parts.add_up(place, molecule, forces);
    leapfrog.advance(molecule, forces);
    molecules[place] = molecule;
    atoms.write(place, molecule);
  }
};

/// For checks: the forces that Integrate would use, and the energy of the excluded pairs.
template <class Real>
struct ReportForces {
  ForceParts<Real> parts;
  const Molecule<Real>* molecules;
  Sites<Real>* forces;

  FLOPWISE_HD double operator()(int place) const {
    forces[place] = {};
    return molecules[place].number == 0 ? 0 : parts.add_up(place, molecules[place], forces[place]);
  }
};

/// Readies the forces on other ranks' atoms for their way back.
template <class Real>
struct CollectCopy {
  ForceParts<Real> parts;
  int first_atom;

  FLOPWISE_HD void operator()(int copy) const {
    const int atom = first_atom + copy;
    parts.others[atom] = parts.slots[atom] == kNoBin ? Quad<Real>{} : quad(parts.from_pairs(atom));
  }
};

template <class Real>
struct ScaleVelocities {
  Molecule<Real>* molecules;
  Real factor;

  FLOPWISE_HD void operator()(int place) const { molecules[place].scale_velocities(factor); }
};

/// Brings a molecule's centre back into the box, and offers it to the rank where it now is.
template <class Real>
struct Depart {
  Vec3<Real> edges;
  const Molecule<Real>* molecules;
  Molecule<Real>* travellers;
  Addressing<Real> owners;

  FLOPWISE_HD void operator()(int place) const {
    Molecule<Real> molecule = molecules[place];
    const auto wrapped = [&](int axis) {
      return molecule.centre[axis] - edges[axis] * std::floor(molecule.centre[axis] / edges[axis]);
    };
    molecule.centre = {wrapped(0), wrapped(1), wrapped(2)};
    travellers[place] = molecule;
    if (molecule.number != 0) owners.offer(place, molecule.centre.x);
  }
};

/// Keeps the molecules of the rank's own slab, in columns along c like the pair list's, so that
/// neighbours stay close in memory. Two ranks that see one molecule agree on whose it is.
template <class Real>
struct MoleculeBinOf {
  Lattice<Real> lattice;
  Vec3<int> bins;  ///< Of one slab.
  Slab slab;
  const Molecule<Real>* travellers;

  FLOPWISE_HD int operator()(int place) const {
    const Vec3<Real> u = lattice.coordinates(travellers[place].centre);
    const int x = clamped(floor_to_int(u.x), 0, slab.count * bins.x - 1) - slab.index * bins.x;
    if (travellers[place].number == 0 || x < 0 || x >= bins.x) return kNoBin;
    return (x * bins.y + clamped(floor_to_int(u.y), 0, bins.y - 1)) * bins.z +
           clamped(floor_to_int(u.z), 0, bins.z - 1);
  }
};

/// Takes the molecules in their new order, and offers them to the ranks that need their atoms.
template <class Real>
struct Arrive {
  const Molecule<Real>* travellers;
  const int* order;
  const int* count;
  Molecule<Real>* molecules;
  AtomWriter<Real> atoms;
  Addressing<Real> neighbours;

  FLOPWISE_HD void operator()(int place) const {
    if (place >= *count) {
      molecules[place] = {};
      return atoms.vacate(place);
    }
    Molecule<Real> molecule = travellers[order[place]];
    molecule.images = atoms.images_in_box(molecule);
    molecules[place] = molecule;
    atoms.write(place, molecule);
    neighbours.offer(place, molecule.centre.x);
  }
};

}  // namespace flopwise::pme::md
