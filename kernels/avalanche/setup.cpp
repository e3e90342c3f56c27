#include "avalanche/setup.hpp"

#include <fmt/format.h>

#include "core/error.hpp"

namespace flopwise::avalanche {

void throw_too_fast(const Setup& setup) {
  throw InputError(fmt::format(
      "an electron passed {:g} eV, where the cross-sections of {} end; lower the field{}",
      setup.gas.highest_energy_ev, setup.gas.spec,
      setup.gas.highest_energy_ev < kHighestEnergyEv ? ", or give tables that reach higher" : ""));
}

void throw_runaway(const Setup& setup) {
  throw InputError(fmt::format(
      "the gain ran away: one avalanche in {} passed the limit of {} electrons; lower the field or "
      "the gap, or raise --max-gain",
      setup.gas.spec, setup.max_gain));
}

}  // namespace flopwise::avalanche
