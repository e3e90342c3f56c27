#pragma once

#include <string>

#include "avalanche/gas/gas.hpp"

namespace flopwise::avalanche {

// Reads the cross-section file that `flopwise` makes from a user's. docs/gases.md gives its form.
// The built-in species that it does not replace are added.
Catalogue read_table_file(const std::string& path);

}  // namespace flopwise::avalanche
