#include "methods/newton/trust_region.hpp"

#include <cmath>
#include <utility>

namespace talweg::detail {
namespace {

/// A short step shows that the minimum is near only if it has been solved for this accurately.
constexpr double exact_forcing = 1e-3;

/// With so few, a full solve takes hardly more products than a rough one, and saves evaluations.
constexpr std::int64_t few_unknowns = 10;

/// In an array that mixes units, the first step moves the entries by less than this share of the
/// largest.
constexpr double mixed_units = 1e-6;

}  // namespace

void TrustRegionState::declare(StateRecord& record) {
  record.add("radius", radius);
  record.add("forcing", forcing);
  record.add("longest_solve", longest_solve);
  record.add("is_steepest", is_steepest);
  record.add("falls_short", falls_short);
  cg.declare(record);
}

TrustRegion::TrustRegion(const Setup& setup, DescentState& descent, TrustRegionState& state)
    : DescentSearch(setup, descent, 0), own_(state), cg_(vectors_, state.cg) {}

ProjectedCg& TrustRegion::cg() {
  cg_.is_relative = descent_.is_relative;
  cg_.is_preconditioned = is_preconditioned();
  return cg_;
}

/// A rough solution can be short merely because it is rough.
bool TrustRegion::aims_at_minimum() const {
  return has_curvature() && !own_.falls_short && own_.cg.result == CgState::Result::solved &&
         own_.cg.forcing <= exact_forcing;
}

Request TrustRegion::accept_point(const Arrival& arrival) {
  form_direction(vectors_,
                 {DirectionPlan::Work::none, 0, false, arrival.gradient, arrival.is_start});
  if (arrival.has_step && has_curvature()) {
    if (own_.cg.result != CgState::Result::at_trust_boundary)
      own_.falls_short = descent_.line.step > 2;
    update_radius();
    update_forcing(arrival.gradient_norm);
  } else {
    own_.radius = 0;
    own_.forcing = 1;
  }
  if (arrival.has_new_unit) own_.radius = 0;
  own_.is_steepest = false;
  // The few products of the relative metric make a full solve only for few unknowns.
  const bool shows_mixed_units =
      arrival.has_step && state_.iterations == 0 && descent_.last_length < mixed_units;
  const bool keeps_relative = unknowns() <= few_unknowns && !has_preconditioner();
  if (arrival.has_step)
    descent_.is_relative = keeps_relative && (descent_.is_relative || shows_mixed_units);
  return Request::none;
}

/// The line search has made the step longer or shorter, or has taken it as it was. In the last
/// case, the ratio of the actual change to the model's decides.
void TrustRegion::update_radius() {
  const double length = descent_.last_length;
  const double predicted = own_.cg.model_change;
  const double ratio = -predicted > 10 * judge_.noise(0)
                           ? (evaluation_.values[0] - state_.values[0]) / predicted
                           : 1;
  if (descent_.line.step < 1 && !descent_.line.is_capped()) {
    own_.radius = length;
  } else if (descent_.line.step > 1) {
    own_.radius = std::max(own_.radius, 2 * length);
  } else if (ratio < 0.25) {
    own_.radius = length / 2;
  } else if (ratio > 0.75) {
    own_.radius = std::max(own_.radius, (std::abs(ratio - 1) < 0.01 ? 10 : 3) * length);
  }
}

/// Eisenstat and Walker's first choice (1996): solve as accurately as the model has predicted the
/// last gradient's norm. Their safeguard keeps η from falling suddenly.
void TrustRegion::update_forcing(double gradient_norm) {
  const CgState& cg = own_.cg;
  const double miss = std::abs(gradient_norm / judge_.standing().gradient_norm -
                               std::sqrt(cg.square / cg.first_square));
  const double safeguard = std::pow(cg.forcing, (1 + std::sqrt(5.0)) / 2);
  const bool is_comparable =
      descent_.line.step == 1 && !descent_.is_relative && std::isfinite(miss);
  own_.forcing = is_comparable ? std::max(miss, safeguard > 0.1 ? safeguard : 0) : cg.forcing;
}

/// A direction need not be more accurate than the caller's tolerance for the gradient asks.
double TrustRegion::forcing_to_use() const {
  // A check goes as far as its few products allow, to bring out the directions of least curvature.
  if (descent_.is_relative) return 1e3 * vectors_.precision();
  if (unknowns() <= few_unknowns) return std::sqrt(vectors_.precision());
  double enough =
      own_options().gradient_share * judge_.first_gradient() / judge_.standing().gradient_norm;
  if (own_options().gradient_tolerance > 0)
    enough =
        std::max(enough, own_options().gradient_tolerance / judge_.standing().projected_gradient);
  return std::min(std::max({own_.forcing, enough / 2, own_options().min_forcing}),
                  own_options().max_forcing);
}

std::int64_t TrustRegion::most_products() const {
  const std::int64_t most = own_options().max_inner_products > 0
                                ? own_options().max_inner_products
                                : std::min<std::int64_t>(20 + 5 * unknowns(), 10000);
  return descent_.is_relative ? std::min(most, std::min<std::int64_t>(10 + 3 * unknowns(), 40) +
                                                   own_.longest_solve / 10)
                              : most;
}

/// It starts from the direction of steepest descent, which gives the first radius and the scale of
/// the conjugate directions.
Request TrustRegion::begin_direction() {
  form_direction(vectors_, {DirectionPlan::Work::by_metric, 0, descent_.is_relative});
  finish(-1);
  if (own_.is_steepest) return Request::none;
  if (own_.radius == 0)
    own_.radius = (descent_.last_length > 0 ? 3 : 1) * steepest_descent_step() * direction_.length;
  own_.cg.radius = own_.radius;
  own_.cg.gain = own_.radius / direction_.length;
  own_.cg.forcing = forcing_to_use();
  own_.cg.most_products = most_products();
  return check_solution(cg().begin());
}

Request TrustRegion::continue_direction() {
  const double sign = conditions().maximizes ? -1 : 1;
  return check_solution(cg().take_answer(sign * conditions().gradient_scale));
}

/// Before a solution can support a claim, it is made accurate.
Request TrustRegion::check_solution(Request request) {
  if (request != Request::none) return request;
  if (own_.cg.result == CgState::Result::failed && is_preconditioned()) {
    descent_.is_relative = true;  // the preconditioner may be to blame, so do without it this time
    return begin_direction();
  }
  own_.longest_solve = std::max(own_.longest_solve, own_.cg.products);
  finish(1, 0, false);
  const bool is_rough =
      own_.cg.result == CgState::Result::solved && own_.cg.forcing > exact_forcing;
  if (!is_rough || judge_.claim({direction_.relative_step, -direction_.slope / 2}) == Ending::none)
    return request;
  own_.cg.forcing = exact_forcing;
  return check_solution(cg().go_on());
}

}  // namespace talweg::detail
