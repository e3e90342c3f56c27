#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "pme/parameters.hpp"

namespace flopwise::pme {

inline constexpr std::uint64_t kWaterSeed = 1;

/// Atoms to time. Describing them is quick; water is made only when a case needs it.
struct Workload {
  std::string name;
  std::string family;  ///< Workloads of one family differ only in size.
  std::string description;
  int atoms = 0;
  Box box;
  Parameters parameters;
  Parameters openmm_parameters;
  std::function<std::shared_ptr<const System>()> make;
  std::optional<double> tolerance = {};  ///< If that is what chose `parameters`.
};

/// The atom counts, boxes and grids of Amber's benchmarks, filled with disordered water.
Workload jac();
Workload factorix();
Workload cellulose();
Workload stmv();

/// A cube of water with about that many atoms.
Workload water_cube(std::int64_t atoms);

/// A system file, at Amber's settings or at a relative error in the energy.
Workload users_system(const std::string& name, const std::filesystem::path& path,
                      std::optional<double> tolerance);

}  // namespace flopwise::pme
