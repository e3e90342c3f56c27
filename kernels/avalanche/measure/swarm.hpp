// Transport coefficients of electrons in an unbounded gas and a uniform field.
#pragma once

#include <optional>

#include "avalanche/measure/estimate.hpp"
#include "avalanche/tracker.hpp"
#include "comm/communicator.hpp"

namespace flopwise::avalanche {

struct SwarmOptions {
  double field_td = 0;
  std::uint64_t seed = 1;
  double relative_error =
      0.003;  // Wanted in the energy and the drift, and 5 times it in diffusion.
  std::size_t replica_electrons = 1024;
  OnProgress progress = {};
};

// Diffusion is that of the bulk, times the gas density. Rates are per molecule.
struct Swarm {
  Estimate mean_energy_ev;
  Estimate flux_drift_m_per_s;
  Estimate bulk_drift_m_per_s;
  Estimate transverse_diffusion_per_m_s;
  Estimate longitudinal_diffusion_per_m_s;
  Estimate ionisation_rate_m3_per_s;
  Estimate attachment_rate_m3_per_s;
  Estimate net_rate_m3_per_s;
  // α − η of a steady stream. None where growth outruns the drift, and the usual relation has no
  // root.
  std::optional<Estimate> effective_townsend_per_cm;
  std::int64_t collisions = 0;
};

// Collective. The result does not depend on the number of threads or ranks, beyond rounding.
Swarm measure_swarm(const Gas& gas, const SwarmOptions& options, const Engine& engine,
                    const comm::Communicator& ranks = {});

}  // namespace flopwise::avalanche
