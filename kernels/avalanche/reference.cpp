// The null-collision method, one electron at a time, in the units of units.hpp.
//
// An electron flies on a parabola for a time drawn from a constant rate that exceeds its true
// collision rate. It then collides with the probability true rate / constant rate.
#include "avalanche/reference.hpp"

#include <algorithm>
#include <cmath>
#include <random>

#include "avalanche/field/gem.hpp"
#include "avalanche/field/probe.hpp"
#include "avalanche/units.hpp"

namespace flopwise::avalanche {
namespace {

struct Vec {
  double x = 0, y = 0, z = 0;

  Vec operator+(const Vec& other) const { return {x + other.x, y + other.y, z + other.z}; }
  Vec operator*(double factor) const { return {x * factor, y * factor, z * factor}; }
  double squared() const { return x * x + y * y + z * z; }
  double length() const { return std::sqrt(squared()); }
};

struct Track {
  Vec position;
  Vec velocity;
  double ticks = 0;
};

// Rates at evenly spaced speeds, and linear between them.
class Rates {
 public:
  explicit Rates(const Gas& gas) : channels_(gas.channels.size()) {
    const auto nodes = static_cast<std::size_t>(std::sqrt(kHighestEnergyEv) * kNodesPerSpeed) + 2;
    for (std::size_t node = 0; node < nodes; ++node) {
      const double speed = std::max(double(node), 1e-3) / kNodesPerSpeed;
      double sum = 0;
      for (const Channel& channel : gas.channels)
        sums_.push_back(sum += channel.rate_per_tick(speed * speed));
      ceilings_.push_back(std::max(sum, node > 0 ? ceilings_.back() : 1e-9));
    }
  }

  // Exceeds the total rate at every speed up to this one.
  double ceiling(double speed) const {
    return ceilings_[std::min(static_cast<std::size_t>(speed * kNodesPerSpeed) + 1,
                              ceilings_.size() - 1)];
  }

  // The first channel at which the running sum of rates passes `rate`, or none: the count of them.
  std::size_t channel_at(double speed, double rate) const {
    const auto node = static_cast<std::size_t>(speed * kNodesPerSpeed);
    const double along = speed * kNodesPerSpeed - double(node);
    const auto sum_to = [&](std::size_t channel) {
      return (1 - along) * sums_[node * channels_ + channel] +
             along * sums_[(node + 1) * channels_ + channel];
    };
    if (sum_to(channels_ - 1) <= rate) return channels_;
    std::size_t channel = 0;
    while (sum_to(channel) <= rate) ++channel;
    return channel;
  }

 private:
  static constexpr double kNodesPerSpeed = 256;
  std::size_t channels_;
  std::vector<double> sums_;
  std::vector<double> ceilings_;
};

Fate fate_in_foil(const gem::Foil& foil, const Vec& p) {
  if (std::abs(p.z) >= foil.copper_top_um()) return Fate::none;
  double radius = kInfinity;
  for (const double row : {std::floor(p.y / foil.row_um()), std::floor(p.y / foil.row_um()) + 1}) {
    const double x = std::remainder(p.x - row * foil.pitch_um / 2, foil.pitch_um);
    radius = std::min(radius, Vec{x, p.y - row * foil.row_um(), 0}.length());
  }
  if (std::abs(p.z) >= foil.kapton_top_um())
    return radius > foil.copper_radius_um() ? Fate::copper : Fate::none;
  return radius > foil.waist_radius_um() + foil.cone_slope() * std::abs(p.z) ? Fate::kapton
                                                                             : Fate::none;
}

// The field and the walls.
class Space {
 public:
  struct Spot {
    Fate fate;
    Vec acceleration;
  };

  explicit Space(const Detector& detector) : gap_(std::get_if<Gap>(&detector)) {
    if (const auto* gem = std::get_if<Gem>(&detector)) potential_ = &gem::potential(gem->foil);
    if (const auto* mapped = std::get_if<MappedDetector>(&detector))
      probe_ = &probe_of(mapped->map);
  }

  Spot at(const Vec& p) {
    const auto against = [](const Point& field) {
      return Vec{acceleration(field[0]), acceleration(field[1]), acceleration(field[2])} * -1;
    };
    if (gap_ != nullptr) return {Fate::none, against({0, 0, gap_->field_kv_per_cm})};
    if (potential_ != nullptr) {
      return {fate_in_foil(potential_->foil, p),
              against(potential_->field_kv_per_cm({p.x, p.y, p.z}))};
    }
    const std::optional<Reading> reading = probe_->at({p.x, p.y, p.z}, element_);
    if (!reading) return {Fate::off_map, {}};
    element_ = reading->element;
    if (reading->material == Material::gas) return {Fate::none, against(reading->field_kv_per_cm)};
    return {reading->material == Material::conductor ? Fate::copper : Fate::kapton, {}};
  }

 private:
  const Gap* gap_;
  const gem::Potential* potential_ = nullptr;
  const Probe* probe_ = nullptr;
  std::uint32_t element_ = 0;
};

class Avalanche {
 public:
  Avalanche(const Setup& setup, const Rates& rates, const Space& space, std::uint64_t number)
      : setup_(setup), rates_(rates), space_(space), region_(region_of(setup.geometry)) {
    std::seed_seq seeds{setup.seed, setup.seed >> 32, number, number >> 32};
    random_.seed(seeds);
  }

  // Gives up at the limit of the gain.
  Tally run() {
    const Vec centre{region_.start_um[0], region_.start_um[1], region_.start_um[2]};
    Vec start = centre;
    if (region_.width_um > 0)
      start = centre + Vec{uniform() - 0.5, uniform() - 0.5, 0} * region_.width_um;
    waiting_.push_back({start, isotropic() * std::sqrt(kStartEnergyEv)});
    tally_.started = 1;
    while (!waiting_.empty() && tally_.made() <= setup_.max_gain) {
      const Track birth = waiting_.back();
      waiting_.pop_back();
      Track e = birth;
      const Fate fate = follow(e);
      ++tally_.ended[static_cast<int>(fate)];
      tally_.descent_um += birth.position.z - e.position.z;
      tally_.lifetime_ticks += e.ticks - birth.ticks;
      if (fate == Fate::below) {
        tally_.arrival_ticks += e.ticks;
        tally_.arrival_ticks_squared += e.ticks * e.ticks;
        tally_.arrival_radius_um_squared +=
            Vec{e.position.x - centre.x, e.position.y - centre.y, 0}.squared();
      }
    }
    return tally_;
  }

 private:
  double uniform() { return (double(random_() >> 12) + 0.5) * 0x1p-52; }

  // Marsaglia's method.
  Vec isotropic() {
    for (;;) {
      const Vec disc{2 * uniform() - 1, 2 * uniform() - 1, 0};
      if (disc.squared() < 1)
        return disc * (2 * std::sqrt(1 - disc.squared())) + Vec{0, 0, 1 - 2 * disc.squared()};
    }
  }

  static Track flown(const Track& e, const Vec& a, double ticks) {
    return {e.position + e.velocity * ticks + a * (ticks * ticks / 2), e.velocity + a * ticks,
            e.ticks + ticks};
  }

  bool is_outside(const Track& e) const {
    return e.position.z <= region_.bottom_um || e.position.z >= region_.top_um;
  }

  Fate follow(Track& e) {
    for (Space::Spot spot = space_.at(e.position);;) {
      // The constant rate holds only until the speed could have grown by `reach`.
      const Vec a = spot.acceleration;
      const double speed = e.velocity.length();
      const double reach = 0.1 + 0.15 * speed;
      const double horizon = reach / a.length();
      const double ceiling = rates_.ceiling(speed + reach);
      const double drawn = -std::log(uniform()) / ceiling;
      const Track next = flown(e, a, std::min(drawn, horizon));
      ++tally_.trials;

      if (is_outside(next)) {
        double inside = 0;
        for (double step = (next.ticks - e.ticks) / 2; step > 1e-9; step /= 2) {
          if (!is_outside(flown(e, a, inside + step))) inside += step;
        }
        e = flown(e, a, inside);
        return next.position.z <= region_.bottom_um ? Fate::below : Fate::above;
      }
      e = next;
      spot = space_.at(e.position);
      if (spot.fate != Fate::none) return spot.fate;
      if (e.velocity.squared() >= kHighestEnergyEv) return Fate::too_fast;
      if (drawn > horizon) continue;

      const std::size_t index = rates_.channel_at(e.velocity.length(), uniform() * ceiling);
      if (index == setup_.gas.channels.size()) continue;
      ++tally_.collisions;
      const Channel& channel = setup_.gas.channels[index];
      if (channel.kind == ProcessKind::attachment) return Fate::attached;
      collide(e, channel);
    }
  }

  void collide(Track& e, const Channel& channel) {
    const Vec centre_of_mass = e.velocity * (channel.mass_ratio / (1 + channel.mass_ratio));
    double left_ev = std::max(e.velocity.squared() - channel.loss_ev, 0.0);
    if (channel.kind == ProcessKind::ionisation || channel.kind == ProcessKind::penning) {
      double secondary_ev = channel.secondary_ev;
      if (channel.kind == ProcessKind::ionisation) {
        const double w = channel.secondary_ev;
        secondary_ev = w * std::tan(uniform() * std::atan(left_ev / (2 * w)));
        left_ev -= secondary_ev;
      }
      waiting_.push_back({e.position, isotropic() * std::sqrt(secondary_ev), e.ticks});
      ++tally_.ionisations;
    }
    e.velocity = centre_of_mass + isotropic() * (std::sqrt(left_ev) / (1 + channel.mass_ratio));
  }

  const Setup& setup_;
  const Rates& rates_;
  Space space_;
  Region region_;
  std::mt19937_64 random_;
  std::vector<Track> waiting_;
  Tally tally_;
};

}  // namespace

std::vector<Tally> track_reference(const Setup& setup, std::uint64_t first_event,
                                   std::size_t events) {
  const Rates rates(setup.gas);
  const Space space(setup.geometry);
  std::vector<Tally> tallies(events);
#pragma omp parallel for schedule(dynamic)
  for (std::size_t event = 0; event < events; ++event) {
    tallies[event] = Avalanche(setup, rates, space, first_event + event).run();
  }
  for (const Tally& tally : tallies) {
    if (tally.count(Fate::too_fast) > 0) throw_too_fast(setup);
    if (tally.made() > setup.max_gain) throw_runaway(setup);
  }
  return tallies;
}

}  // namespace flopwise::avalanche
