#include "pme/system.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <fstream>
#include <numeric>
#include <string_view>

#include "core/error.hpp"

namespace flopwise::pme {
namespace {

// Far beyond any molecular system, and far inside what FP32 can square.
constexpr double kMaxLengthAngstrom = 1e9;
constexpr double kMinWidthAngstrom = 1e-2;
constexpr double kMaxChargeE = 1e4;

bool is_in_range(const Vec& v) { return norm(v) <= kMaxLengthAngstrom; }

void validate_box(const Box& box) {
  if (!is_in_range(box.a) || !is_in_range(box.b) || !is_in_range(box.c)) {
    throw InputError(
        fmt::format("a box vector is not a number, or longer than {:g} Å", kMaxLengthAngstrom));
  }
  if (box.a.y != 0 || box.a.z != 0 || box.b.z != 0) {
    throw InputError("box vector a must lie along x, and b in the xy plane");
  }
  if (box.a.x <= 0 || box.b.y <= 0 || box.c.z <= 0 ||
      !(2 * box.longest_cutoff() >= kMinWidthAngstrom)) {
    throw InputError(
        fmt::format("the box is left-handed, or thinner than {} Å", kMinWidthAngstrom));
  }
}

void validate_counts(std::uint64_t atoms, std::uint64_t exclusions) {
  if (atoms == 0) throw InputError("the system has no atoms");
  if (atoms > kMaxAtoms) {
    throw InputError(fmt::format("{} atoms are more than the limit of {}", atoms, kMaxAtoms));
  }
  if (exclusions > kMaxExclusions) {
    throw InputError(
        fmt::format("{} excluded pairs are more than the limit of {}", exclusions, kMaxExclusions));
  }
}

struct FileHeader {
  std::array<char, 8> magic;
  std::uint64_t version;
  std::uint64_t atoms;
  std::uint64_t exclusions;
  Box box;
};
static_assert(sizeof(FileHeader) == 104 && std::endian::native == std::endian::little);

template <class T>
bool read_into(std::istream& in, std::span<T> values) {
  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-reinterpret-cast): streams read bytes as char.
  in.read(reinterpret_cast<char*>(values.data()),
          static_cast<std::streamsize>(values.size_bytes()));
  return in.good();
}

System read_system(const std::filesystem::path& path) {
  std::error_code error;
  const std::uintmax_t file_bytes = std::filesystem::file_size(path, error);
  if (error) throw InputError(error.message());
  std::ifstream in(path, std::ios::binary);
  if (!in) throw InputError("cannot be opened");

  FileHeader header{};
  if (!read_into(in, std::span(&header, 1)) ||
      std::string_view(header.magic.data(), header.magic.size()) != "FLOPWSYS") {
    throw InputError("not a flopwise system file; give Amber and PQR files to `flopwise` itself");
  }
  if (header.version != 1) {
    throw InputError(fmt::format("has version {}, and this build reads version 1", header.version));
  }
  validate_counts(header.atoms, header.exclusions);
  const std::uint64_t expected_bytes =
      sizeof(header) + header.atoms * 4 * sizeof(double) + header.exclusions * 8;
  if (file_bytes != expected_bytes) {
    throw InputError(fmt::format("has {} bytes, but {} atoms and {} excluded pairs take {}",
                                 file_bytes, header.atoms, header.exclusions, expected_bytes));
  }

  System system{header.box, {}, {}, {}};
  system.positions_angstrom.resize(header.atoms);
  system.charges_e.resize(header.atoms);
  system.exclusions.resize(header.exclusions);
  if (!read_into(in, std::span(system.positions_angstrom)) ||
      !read_into(in, std::span(system.charges_e)) || !read_into(in, std::span(system.exclusions))) {
    throw InputError("cannot be read to its end");
  }
  validate(system);
  return system;
}

}  // namespace

double System::net_charge_e() const { return std::reduce(charges_e.begin(), charges_e.end()); }

double System::sum_of_squared_charges() const {
  // A double would round the same few squares the same way millions of times.
  return static_cast<double>(
      std::inner_product(charges_e.begin(), charges_e.end(), charges_e.begin(), 0.0L));
}

void validate(const System& system) {
  validate_counts(system.charges_e.size(), system.exclusions.size());
  validate_box(system.box);
  if (system.positions_angstrom.size() != system.charges_e.size()) {
    throw InputError(fmt::format("there are {} positions for {} charges",
                                 system.positions_angstrom.size(), system.charges_e.size()));
  }
  for (int i = 0; i < system.atoms(); ++i) {
    if (!is_in_range(system.positions_angstrom[i])) {
      throw InputError(fmt::format("the position of atom {} is not a number, or beyond {:g} Å",
                                   i + 1, kMaxLengthAngstrom));
    }
    if (!(std::abs(system.charges_e[i]) <= kMaxChargeE)) {
      throw InputError(fmt::format("the charge of atom {} is not a number, or beyond {:g} e", i + 1,
                                   kMaxChargeE));
    }
  }
  for (const auto& [i, j] : system.exclusions) {
    if (i >= j || j >= system.charges_e.size()) {
      throw InputError(
          fmt::format("the excluded pair ({}, {}) does not have i < j < {}", i, j, system.atoms()));
    }
  }
  if (std::ranges::adjacent_find(system.exclusions, std::greater_equal{}) !=
      system.exclusions.end()) {
    throw InputError("the excluded pairs are not sorted, or one is repeated");
  }
}

System read_system_file(const std::filesystem::path& path) {
  try {
    return read_system(path);
  } catch (const InputError& error) {
    throw InputError(fmt::format("{}: {}", path.string(), error.what()));
  }
}

ExcludedPartners::ExcludedPartners(const System& system)
    : start_(system.charges_e.size() + 1), partners_(2 * system.exclusions.size()) {
  for (const auto& [i, j] : system.exclusions) {
    ++start_[i + 1];
    ++start_[j + 1];
  }
  std::partial_sum(start_.begin(), start_.end(), start_.begin());
  std::vector<int> next = start_;
  for (const auto& [i, j] : system.exclusions) {
    partners_[next[i]++] = static_cast<int>(j);
    partners_[next[j]++] = static_cast<int>(i);
  }
}

}  // namespace flopwise::pme
