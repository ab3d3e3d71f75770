#include "methods/newton/trust_region.hpp"

#include <cmath>
#include <utility>

namespace talweg::detail {
namespace {

/// A short step shows that the minimum is near only if it has been solved for this accurately.
constexpr double exact_forcing = 1e-3;

/// With so few, a full solve takes hardly more products than a rough one, and saves evaluations.
constexpr std::int64_t few_unknowns = 10;

/// In an array that mixes units, the first step moves only entries far below the largest.
bool shows_mixed_units(const SearchState& search) {
  return search.iterations == 1 && search.line.step * search.line.reach < 1e-6;
}

}  // namespace

void TrustRegionState::declare(StateRecord& record) {
  record.add("radius", radius);
  record.add("forcing", forcing);
  record.add("longest_solve", longest_solve);
  record.add("is_steepest", is_steepest);
  record.add("falls_short", falls_short);
  cg.declare(record);
}

TrustRegion::TrustRegion(const Executor& executor, const std::vector<Batch>& batches,
                         SearchWorkspace& workspace, TrustRegionState& state)
    : workspace_(workspace),
      search_(workspace.state),
      state_(state),
      cg_(executor, batches, workspace, state.cg) {
  for (const Batch& batch : batches) unknowns_ += batch.unknowns;
}

bool TrustRegion::aims_at_minimum() const {
  // The relative metric only serves as a check, which gets few products.
  const bool is_check = search_.is_relative && state_.cg.result == CgState::Result::out_of_products;
  return has_curvature() && !state_.falls_short &&
         (state_.cg.result == CgState::Result::solved || is_check);
}

bool TrustRegion::is_exact() const {
  return aims_at_minimum() && state_.cg.forcing <= exact_forcing;
}

bool TrustRegion::arrive(bool has_step, bool is_freed) {
  const double gradient_before = search_.gradient_norm;
  const bool was_newton_step = has_step && has_curvature();
  workspace_.measure_gradient(is_freed);
  if (was_newton_step) {
    if (state_.cg.result != CgState::Result::at_trust_boundary)
      state_.falls_short = search_.line.step > 2;
    update_radius();
    update_forcing(gradient_before);
  } else {
    state_.radius = 0;
    state_.forcing = 1;
  }
  state_.is_steepest = false;
  // The few products of the relative metric make a full solve only for few unknowns.
  search_.is_relative = unknowns_ <= few_unknowns && !workspace_.has_preconditioner &&
                        (search_.is_relative || (has_step && shows_mixed_units(search_)));
  return was_newton_step && state_.cg.curvature > 0;
}

/// The line search has made the step longer or shorter, or has taken it as it was. In the last
/// case, the ratio of the actual change to the model's decides.
void TrustRegion::update_radius() {
  const double length = search_.last_length;
  const double predicted = state_.cg.model_change;
  const double ratio = -predicted > 10 * workspace_.stopping->noise()
                           ? (search_.best - search_.objective_before) / predicted
                           : 1;
  if (search_.line.step < 1 && !search_.line.is_capped()) {
    state_.radius = length;
  } else if (search_.line.step > 1) {
    state_.radius = std::max(state_.radius, 2 * length);
  } else if (ratio < 0.25) {
    state_.radius = length / 2;
  } else if (ratio > 0.75) {
    state_.radius = std::max(state_.radius, (std::abs(ratio - 1) < 0.01 ? 10 : 3) * length);
  }
}

/// Eisenstat and Walker's first choice (1996): solve as accurately as the model has predicted the
/// last gradient's norm. Their safeguard keeps η from falling suddenly.
void TrustRegion::update_forcing(double gradient_before) {
  const CgState& cg = state_.cg;
  const double miss =
      std::abs(search_.gradient_norm / gradient_before - std::sqrt(cg.square / cg.first_square));
  const double safeguard = std::pow(cg.forcing, (1 + std::sqrt(5.0)) / 2);
  const bool is_comparable = search_.line.step == 1 && !search_.is_relative && std::isfinite(miss);
  state_.forcing = is_comparable ? std::max(miss, safeguard > 0.1 ? safeguard : 0) : cg.forcing;
}

/// A direction need not be more accurate than the caller's tolerance for the gradient asks.
double TrustRegion::forcing_to_use() const {
  // A check goes as far as its few products allow, to bring out the directions of least curvature.
  if (search_.is_relative) return 1e3 * workspace_.sizes.precision();
  if (unknowns_ <= few_unknowns) return std::sqrt(workspace_.sizes.precision());
  double enough = options().gradient_share * search_.first_gradient / search_.gradient_norm;
  if (options().gradient_tolerance > 0)
    enough = std::max(enough, options().gradient_tolerance / search_.projected_gradient);
  return std::min(std::max({state_.forcing, enough / 2, options().min_forcing}),
                  options().max_forcing);
}

std::int64_t TrustRegion::most_products() const {
  const std::int64_t most = options().max_inner_products > 0
                                ? options().max_inner_products
                                : std::min<std::int64_t>(20 + 5 * unknowns_, 10000);
  return search_.is_relative ? std::min(most, std::min<std::int64_t>(10 + 3 * unknowns_, 40) +
                                                  state_.longest_solve / 10)
                             : most;
}

/// It starts from the direction of steepest descent, which gives the first radius and the scale of
/// the conjugate directions.
Request TrustRegion::begin_direction() {
  Vectors& vectors = workspace_.vectors;
  workspace_.sizes.measure();  // the relative metric needs the sizes of the point
  workspace_.kernels.run(SearchPass::scale_work, {0, 0, 0, search_.is_relative});
  vectors.combine(Vector::direction, {{Vector::direction, -1}});
  if (state_.is_steepest) return Request::none;
  workspace_.sizes.start_measuring();
  if (workspace_.measure_direction()) state_.radius = 0;
  const double length = workspace_.sizes.length();
  if (state_.radius == 0) {
    const double step =
        workspace_.steepest_descent_step(vectors.dot(Vector::gradient, Vector::direction));
    state_.radius = (search_.last_length > 0 ? 3 : 1) * step * length;
  }
  CgState& cg = state_.cg;
  cg.radius = state_.radius;
  cg.gain = cg.radius / length;
  cg.forcing = forcing_to_use();
  cg.most_products = most_products();
  return check_solution(cg_.begin());
}

Request TrustRegion::continue_direction(double product_factor) {
  return check_solution(cg_.take_answer(product_factor));
}

/// A rough solution can be short merely because it is rough. So before one can end the run, it is
/// made accurate.
Request TrustRegion::check_solution(Request request) {
  if (request != Request::none) return request;
  CgState& cg = state_.cg;
  if (cg.result == CgState::Result::failed && workspace_.is_preconditioned()) {
    search_.is_relative = true;  // the preconditioner may be to blame, so do without it this time
    reconsider();
    return begin_direction();
  }
  state_.longest_solve = std::max(state_.longest_solve, cg.products);
  const double calm = workspace_.stopping->calm_reach();
  if (!aims_at_minimum() || is_exact() || calm == 0 || workspace_.sizes.finest_reach() > calm)
    return request;
  cg.forcing = exact_forcing;
  return cg_.go_on();
}

}  // namespace talweg::detail
