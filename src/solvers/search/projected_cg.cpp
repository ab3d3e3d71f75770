#include "solvers/search/projected_cg.hpp"

#include <cmath>

#include "solvers/search/cg_passes.hpp"

namespace talweg::detail {

void CgState::declare(StateRecord& record) {
  record.add("cg_radius", radius);
  record.add("cg_forcing", forcing);
  record.add("cg_most_products", most_products);
  record.add("cg_gain", gain);
  record.add("cg_stage", stage, static_cast<int>(Stage::projecting));
  record.add("cg_result", result, static_cast<int>(Result::failed));
  record.add("cg_products", products);
  record.add("cg_restarts", restarts);
  record.add("cg_releases", releases);
  record.add("cg_last_change", last_change);
  record.add("cg_meets_trust_boundary", meets_trust_boundary);
  record.add("cg_first_square", first_square);
  record.add("cg_square", square);
  record.add("cg_curvature", curvature);
  record.add("cg_z_dot_product", z_dot_product);
  record.add("cg_bound_step", bound_step);
  record.add("cg_trust_step", trust_step);
  record.add("cg_model_change", model_change);
}

Request ProjectedCg::begin() {
  vectors_.combine(CgVector::step);
  vectors_.combine(CgVector::residual, {{Vector::gradient, 1}});
  state_.products = 0;
  state_.model_change = state_.last_change = state_.curvature = 0;
  restart();
  state_.first_square = state_.square;
  return go_on();
}

/// Takes that step along d, and measures the new residual. `slope` is rᵀd.
void ProjectedCg::advance(double step, double slope, double product_factor) {
  static const std::string label = "talweg::cg::advance";
  vectors_.run(label,
               AdvanceCg{{state_.radius, state_.releases}, is_relative, step, product_factor},
               AdvanceCg::sums);
  if (step > 0) {
    state_.last_change = step * (slope + step * state_.curvature / 2);
    state_.model_change += state_.last_change;
  }
  waiting_square_ = vectors_.sum(AdvanceCg::waiting_square);
  state_.square = vectors_.sum(AdvanceCg::free_square) + waiting_square_;
  state_.z_dot_product = product_factor * vectors_.sum(AdvanceCg::z_dot_product);
}

void ProjectedCg::restart() {
  state_.restarts = state_.releases = true;
  advance(0, 0, 1);
}

/// In a narrow valley, one step across it takes away nearly all of the residual, and little of the
/// objective. So the model must also have stopped falling quickly (Nash and Sofer 1990).
bool ProjectedCg::is_solved() const {
  const double share = std::sqrt(state_.square / state_.first_square);
  if (!(share > 10 * vectors_.precision())) return true;
  return share <= state_.forcing &&
         static_cast<double>(state_.products) * state_.last_change >= state_.model_change / 2;
}

Request ProjectedCg::go_on() {
  if (!std::isfinite(state_.square)) return finish(CgState::Result::failed);
  if (is_solved()) return finish(CgState::Result::solved);
  if (state_.products >= state_.most_products) return finish(CgState::Result::out_of_products);
  if (waiting_square_ > state_.square / 2) restart();
  if (!is_preconditioned) return ask_for_product();
  state_.stage = CgState::Stage::preconditioning;
  return Request::preconditioner;
}

Request ProjectedCg::take_answer(double product_factor) {
  if (state_.stage == CgState::Stage::preconditioning) {
    state_.z_dot_product =
        product_factor * vectors_.dot(CgVector::scaled_residual, CgVector::product);
    // The preconditioner may have any scale. Its first direction gets the slope of H₀'s.
    if (state_.products == 0)
      state_.gain *=
          state_.square / vectors_.dot(CgVector::scaled_residual, CgVector::free_residual);
    return ask_for_product();
  }
  state_.products += 1;
  double slope = 0;
  vectors_.queue_dot(CgVector::residual, CgVector::conjugate, slope);
  state_.curvature = product_factor * vectors_.dot(CgVector::conjugate, CgVector::product);
  if (!std::isfinite(state_.curvature + slope)) return finish(CgState::Result::failed);
  return state_.stage == CgState::Stage::projecting ? take_projection(slope, product_factor)
                                                    : take_product(slope, product_factor);
}

Request ProjectedCg::ask_for_product() {
  static const std::string label = "talweg::cg::conjugate";
  const double keep = state_.restarts ? 0 : state_.gain * state_.z_dot_product / state_.curvature;
  vectors_.run(label, Conjugate{{state_.radius, state_.releases}, keep, state_.gain}, 0,
               Conjugate::maxima);
  state_.bound_step = 1 / vectors_.largest(Conjugate::over_bounds);
  state_.trust_step = 1 / vectors_.largest(Conjugate::over_trust);
  if (state_.trust_step == 0) return finish(CgState::Result::failed);  // d is not finite
  state_.stage = CgState::Stage::multiplying;
  return Request::product;
}

Request ProjectedCg::take_product(double slope, double product_factor) {
  if (slope >= 0) {  // rounding, or an inexact product, has spoiled the conjugacy
    if (state_.restarts) return finish(CgState::Result::failed);
    restart();
    return go_on();
  }
  const double best_step = state_.curvature > 0 ? -slope / state_.curvature : Range::unbounded;
  const double step = std::min(best_step, state_.trust_step);
  state_.meets_trust_boundary = state_.trust_step < best_step;
  const bool meets_bound = step >= state_.bound_step;
  state_.restarts = state_.releases = meets_bound;
  advance(std::min(step, state_.bound_step), slope, product_factor);
  if (!meets_bound)
    return state_.meets_trust_boundary ? finish(CgState::Result::at_trust_boundary) : go_on();

  static const std::string label = "talweg::cg::project";
  vectors_.run(label, ProjectCg{{state_.radius, state_.releases}, step - state_.bound_step}, 1);
  if (!(vectors_.sum(0) < 0)) return go_on();
  state_.stage = CgState::Stage::projecting;
  return Request::product;
}

/// The whole of a projected step is best for finding the held entries, so it is taken unless it
/// would raise the model.
Request ProjectedCg::take_projection(double slope, double product_factor) {
  const bool is_whole = slope + state_.curvature / 2 < 0;
  state_.restarts = !is_whole || state_.curvature <= 0;
  advance(is_whole ? 1 : -slope / state_.curvature, slope, product_factor);
  return is_whole && state_.meets_trust_boundary ? finish(CgState::Result::at_trust_boundary)
                                                 : go_on();
}

Request ProjectedCg::finish(CgState::Result result) {
  state_.result = result;
  return Request::none;
}

}  // namespace talweg::detail
