#include "pme/workloads.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "core/error.hpp"
#include "pme/converge.hpp"
#include "pme/water.hpp"

namespace flopwise::pme {
namespace {

constexpr double kWaterAtomsPerCubicAngstrom = 0.1;

Workload water_workload(std::string name, int atoms, const Vec& edges,
                        std::optional<Vec3<int>> grid) {
  const int molecules = (atoms + 1) / 3;
  const Box box = Box::rectangular(edges);
  return {std::move(name),
          "water",
          fmt::format("{} disordered TIP3P molecules, seed {}, in {:.2f} x {:.2f} x {:.2f} A",
                      molecules, kWaterSeed, edges.x, edges.y, edges.z),
          3 * molecules,
          box,
          amber_parameters(box, grid),
          openmm_parameters(box, grid),
          [=] { return std::make_shared<const System>(make_water(molecules, edges, kWaterSeed)); }};
}

/// FNV-1a over the system's words, so that a changed file is a changed definition.
std::uint64_t fingerprint(const System& system) {
  std::uint64_t hash = 0xcbf29ce484222325;
  const auto add = [&](auto word) {
    hash = std::rotl((hash ^ std::bit_cast<std::uint64_t>(word)) * 0x100000001b3, 29);
  };
  const auto add_vector = [&](const Vec& v) {
    std::ranges::for_each(std::array{v.x, v.y, v.z}, add);
  };
  std::ranges::for_each(std::array{system.box.a, system.box.b, system.box.c}, add_vector);
  std::ranges::for_each(system.positions_angstrom, add_vector);
  std::ranges::for_each(system.charges_e, add);
  std::ranges::for_each(system.exclusions, add);
  return hash;
}

}  // namespace

Workload jac() { return water_workload("jac", 23'558, {62.23, 62.23, 62.23}, {{64, 64, 64}}); }

Workload factorix() {
  return water_workload("factorix", 90'906, {142.09, 83.34, 78.68}, {{144, 84, 80}});
}

Workload cellulose() {
  return water_workload("cellulose", 408'609, {259.23, 124.56, 123.50}, {{256, 128, 128}});
}

Workload stmv() {
  return water_workload("stmv", 1'067'095, {221.17, 223.20, 224.49}, {{224, 224, 240}});
}

Workload water_cube(std::int64_t atoms) {
  if (atoms < 500 || atoms > static_cast<std::int64_t>(kMaxAtoms)) {
    throw InputError(
        fmt::format("a cube of water takes 500 to {} atoms, not {}", kMaxAtoms, atoms));
  }
  const double edge = std::cbrt(static_cast<double>(atoms) / kWaterAtomsPerCubicAngstrom);
  return water_workload(fmt::format("water{}", atoms), static_cast<int>(atoms), {edge, edge, edge},
                        {});
}

Workload users_system(const std::string& name, const std::filesystem::path& path,
                      std::optional<double> tolerance) {
  const auto is_plain = [](unsigned char c) { return c > ' ' && c != '/' && c != ':'; };
  if (name.empty() || !std::ranges::all_of(name, is_plain)) {
    throw InputError("the label goes into case names: it cannot be empty, or hold a space, / or :");
  }
  const auto system = std::make_shared<const System>(read_system_file(path));
  Parameters parameters = amber_parameters(system->box);
  if (tolerance) {
    validate_tolerance(*tolerance, least_tolerance(Precision::fp64));
    parameters = parameters_for_error(*system, *tolerance * typical_energy(*system), {}, 1);
  }
  return {name,
          name,
          fmt::format("a system of {} atoms, fingerprint {:016x}", system->atoms(),
                      fingerprint(*system)),
          system->atoms(),
          system->box,
          parameters,
          openmm_parameters(system->box),
          [system] { return system; },
          tolerance};
}

}  // namespace flopwise::pme
