// Field maps, on meshes whose potential is known exactly.
#include <gtest/gtest.h>

#include <algorithm>
#include <functional>
#include <map>
#include <random>

#include "avalanche/check.hpp"
#include "avalanche/field/gem.hpp"
#include "avalanche/field/probe.hpp"
#include "avalanche/measure/gain.hpp"
#include "avalanche/physics/tables.hpp"
#include "avalanche/reference.hpp"
#include "support/world.hpp"

namespace flopwise::avalanche {
namespace {

using Job = avalanche::Setup;

constexpr int kCubes = 6;  // Along each axis, of a box from 0 to 60 µm.

struct Recipe {
  std::function<double(const Point&)> volts;
  std::function<std::optional<Material>(const Point&)> material = [](const Point&) {
    return Material::gas;
  };
  double bend_um = 0;  // Above z = 30 µm, the planes of x are curved by so much.
  std::array<Repeat, 2> repeat{Repeat::mirrored, Repeat::mirrored};
};

// Six tetrahedra around each cube's diagonal.
std::shared_ptr<const FieldMap> meshed(const Recipe& recipe) {
  FieldMap map{{}, {}, recipe.repeat};
  std::map<Point, std::uint32_t> numbers;
  const auto node_at = [&](const Point& straight) {
    Point p = straight;
    p[0] += recipe.bend_um * std::sin(p[0] * std::numbers::pi / 60) *
            std::pow(std::sin(std::max(p[2] - 30, 0.0) / 10), 2);
    const auto [place, is_new] = numbers.emplace(straight, map.nodes.size());
    if (is_new) map.nodes.push_back({p, recipe.volts(p)});
    return place->second;
  };
  for (int cube = 0; cube < kCubes * kCubes * kCubes; ++cube) {
    const std::array at{cube % kCubes, cube / kCubes % kCubes, cube / kCubes / kCubes};
    const Point low{10.0 * at[0], 10.0 * at[1], 10.0 * at[2]};
    const std::optional<Material> material = recipe.material({low[0] + 5, low[1] + 5, low[2] + 5});
    if (!material) continue;
    std::array axes{0, 1, 2};
    do {
      std::array<Point, 4> corners{low, low, low, low};
      for (int k = 0; k < 3; ++k) (corners[k + 1] = corners[k])[axes[k]] += 10;
      FieldMap::Element element{{}, *material};
      for (int k = 0; k < 10; ++k) {
        const auto [a, b] = k < 4 ? std::array{k, k} : kEdges[k - 4];
        Point middle{};
        for (int axis = 0; axis < 3; ++axis)
          middle[axis] = (corners[a][axis] + corners[b][axis]) / 2;
        element.nodes[k] = node_at(middle);
      }
      map.elements.push_back(element);
    } while (std::ranges::next_permutation(axes).found);
  }
  map.finish();
  return std::make_shared<const FieldMap>(std::move(map));
}

double saddle(const Point& p) {
  return 0.01 * (p[0] * p[0] - p[1] * p[1]) + 0.02 * p[0] * p[2] - 3 * p[2];
}
Point saddle_field(const Point& p) { return {-0.2 * (p[0] + p[2]), 0.2 * p[1], 30 - 0.2 * p[0]}; }
double forty_kv_per_cm(const Point& p) { return -4 * p[2]; }

constexpr Region kAll{{30, 30, 50}, 60, 0, 60};

// Of the field in kV/cm, along a random walk: the RMS of the probe's errors, and of the tracker's.
template <class Real>
std::array<double, 2> field_errors(const Recipe& recipe) {
  constexpr int kSteps = 20'000;
  std::array<double, 2> squares{};
  const MappedDetector detector{meshed(recipe), kAll};
  const MeshField<Real> field(detector);
  const OnHost place;
  const MeshView<Real> view = field.view(place);
  Single<Real> e{};
  e.x = e.y = e.z = 30;
  view.enter(e);
  std::mt19937 random(2);
  std::normal_distribution<Real> step(0, 4);
  for (int i = 0; i < kSteps; ++i) {
    e.x += step(random);
    e.y += step(random);
    e.z = std::clamp<Real>(e.z + step(random), 0.01, 59.99);
    auto held = view.template hold<Scalar<Real>>(e.cell);
    EXPECT_EQ(view.follow(e, held), 0U);
    // x is mirrored and y periodic.
    const double x = std::remainder(e.x, 120);
    const Point folded{std::abs(x), e.y - 60 * std::floor(e.y / 60.0), e.z};
    if (std::min(folded[1], 60 - folded[1]) < 0.01 || std::min(folded[0], 60 - folded[0]) < 0.01)
      continue;
    Point exact = saddle_field(folded);
    exact[0] *= x < 0 ? -1 : 1;
    const Reading reading = probe_of(detector.map).at({e.x, e.y, e.z}).value_or(Reading{});
    const Point tracked{e.ax, e.ay, e.az};
    for (int axis = 0; axis < 3; ++axis) {
      squares[0] += std::pow(reading.field_kv_per_cm[axis] - exact[axis], 2);
      squares[1] += std::pow(-tracked[axis] / acceleration(1) - exact[axis], 2);
    }
    EXPECT_LE(view.acceleration_of(e).magnitude, field.greatest_acceleration);
  }
  return {std::sqrt(squares[0] / kSteps), std::sqrt(squares[1] / kSteps)};
}

TEST(FieldMap, GivesAQuadraticPotentialExactlyInEveryImage) {
  const Recipe recipe{.volts = saddle, .repeat = {Repeat::mirrored, Repeat::periodic}};
  EXPECT_LT(std::ranges::max(field_errors<double>(recipe)), 1e-11);
  EXPECT_LT(std::ranges::max(field_errors<float>(recipe)), 1e-5);
  EXPECT_NEAR(probe_of(meshed(recipe)).at({-13, 77, 9}).value_or(Reading{}).volts,
              saddle({13, 17, 9}), 1e-11);
}

// Shape functions on a curved element hold a linear potential exactly, and a quadratic one nearly.
TEST(FieldMap, FollowsCurvedElements) {
  const auto [mesh, tracker] = field_errors<double>(
      {.volts = saddle, .bend_um = 3, .repeat = {Repeat::mirrored, Repeat::periodic}});
  EXPECT_LT(mesh, 0.003 * 30);
  EXPECT_LT(tracker, 1.5 * mesh) << "The straight cells add little to the mesh's own error.";
  const auto map = meshed({.volts = [](const Point& p) { return p[0]; }, .bend_um = 3});
  EXPECT_TRUE(map->is_curved(map->elements.back()));
  EXPECT_NEAR(probe_of(map).at({27, 13, 44}).value_or(Reading{}).volts, 27, 1e-9);
}

TEST(FieldMap, ElectronsMustStartInGas) {
  const auto map = meshed({.volts = saddle, .material = [](const Point& p) {
                             return p[0] > 50 ? Material::dielectric : Material::gas;
                           }});
  EXPECT_NO_THROW(validate(MappedDetector{map, {{20, 20, 50}, 40, 0, 60}}));
  EXPECT_THROW(validate(MappedDetector{map, kAll}), InputError);
  EXPECT_THROW(validate(MappedDetector{map, {{20, 20, 50}, 40, 0, 40}}), InputError);
}

class OwnDetector : public testing::TestWithParam<Engine> {
 protected:
  void SetUp() override {
    if (GetParam().backend == Backend::gpu) {
      FLOPWISE_NEED_GPU();
    }
  }

  static std::vector<Tally> track(const Job& job, std::size_t events, Engine engine = GetParam()) {
    const auto tracker = make_tracker(job, engine);
    tracker->track({.events = events});
    return tracker->tallies();
  }

  // A block of each solid and a hole in the mesh, which ends at its sides in y.
  static Job obstacles() {
    const auto material = [](const Point& p) -> std::optional<Material> {
      if (p[2] < 20 || p[2] > 40 || p[1] > 40) return Material::gas;
      if (p[0] < 10) return Material::conductor;
      if (p[0] > 50) return Material::dielectric;
      return p[0] > 30 && p[0] < 40 ? std::nullopt : std::optional(Material::gas);
    };
    static const auto map =
        meshed({forty_kv_per_cm, material, 3, {Repeat::periodic, Repeat::plain}});
    return {mix("ar:70,co2:30"), MappedDetector{map, {{30, 30, 50}, 50, 0, 60}}};
  }
};

const auto kName = [](const auto& info) { return std::string(name_of(info.param.precision)); };
INSTANTIATE_TEST_SUITE_P(Cpu, OwnDetector,
                         testing::Values(Engine{Backend::cpu, Precision::fp32},
                                         Engine{Backend::cpu, Precision::fp64}),
                         kName);
INSTANTIATE_TEST_SUITE_P(Gpu, OwnDetector,
                         testing::Values(Engine{Backend::gpu, Precision::fp32, 0, 1 << 16},
                                         Engine{Backend::gpu, Precision::fp64, 0, 1 << 16}),
                         kName);

TEST_P(OwnDetector, AUniformMapIsAGap) {
  const Gas gas = mix("ar:70,co2:30");
  static const auto gap = track_reference({gas, Gap{40, 30}}, 0, 2000);
  const MappedDetector mapped{meshed({forty_kv_per_cm}), {{0, 0, 30}, 0, 0, 60}};
  EXPECT_LT(compare(track({gas, mapped}, 4000), gap).error, 4);
}

TEST_P(OwnDetector, ElectronsEndWhereTheReferencesDo) {
  const Job job = obstacles();
  const auto summed = [&](const std::vector<Tally>& tallies) {
    GainCounter counter(job);
    counter.add(tallies);
    return counter.result({});
  };
  static const auto reference = track_reference(job, 0, 1000);
  const auto tuned = track(job, 4000);
  EXPECT_LT(compare(tuned, reference).error, 4);
  for (const Fate fate : {Fate::below, Fate::copper, Fate::kapton, Fate::off_map}) {
    const Estimate ours = summed(tuned).ended(fate);
    const Estimate theirs = summed(reference).ended(fate);
    EXPECT_GT(ours.value, 0.05);
    EXPECT_NEAR(ours.value, theirs.value, 4 * std::hypot(ours.error, theirs.error));
  }
}

TEST_P(OwnDetector, CountsDoNotDependOnThreadsOrLaunches) {
  Engine other = GetParam();
  other.threads = 3;
  other.launch_seconds = 1e-4;
  const std::vector<Tally> many = track(obstacles(), 2000);
  EXPECT_TRUE(
      std::ranges::equal(track(obstacles(), 300, other), std::span(many).first(300), same_counts));
}

// At half the density and the same voltages, a GEM of twice the size is the same to an electron.
TEST_P(OwnDetector, ALargerGemInThinnerGasHasTheSameGain) {
  const gem::Foil foil{
      .volts = 340, .outer_hole_um = 60, .inner_hole_um = 60, .rim_um = 0, .drift_kv_per_cm = 2};
  const Job small{mix("ar:80,co2:20"), Gem{foil, {{0, 0, 60}, 140, -60, 100}}};
  Job large{small.gas, Gem{{340, 280, 100, 120, 120, 0, 1, foil.induction_kv_per_cm / 2},
                           {{0, 0, 120}, 280, -120, 200}}};
  large.gas.set_state(570, 1.5 * kUsualKelvin);
  static const auto reference = track_reference(small, 0, 200);
  EXPECT_LT(compare(track(small, 400), reference).error, 4);
  const Estimate first = measure_gain(small, 1000, GetParam()).gain;
  const Estimate second = measure_gain(large, 1000, GetParam()).gain;
  EXPECT_GT(first.value, 8);
  EXPECT_NEAR(first.value, second.value, 4 * std::hypot(first.error, second.error));
}

}  // namespace
}  // namespace flopwise::avalanche
