#include "methods/lbfgs/two_loop.hpp"

#include <algorithm>
#include <cmath>

namespace talweg::detail {

using V = Vector;

void LbfgsHistory::declare(StateRecord& record) {
  record.add("pairs", pairs, static_cast<double>(slots()));
  record.add("next_slot", next_slot, static_cast<double>(slots() - 1));
  record.add("scale", scale);
  record.add("preconditioned_scale", preconditioned_scale);
  record.add("products", s_dot_y);
  record.add("s_dot_gradient", s_dot_gradient);
  record.arrays.back().may_be_absent = true;  // it counts only while a preconditioner is asked for
  if (keeps_floats()) record.add("ratios", ratios);
}

TwoLoop::TwoLoop(SearchWorkspace& workspace, LbfgsHistory& history)
    : workspace_(workspace),
      vectors_(workspace.vectors),
      kernels_(workspace.kernels),
      history_(history),
      alphas_(history.slots()),
      betas_(history.slots()) {}

template <class Visit>
void TwoLoop::for_slots(std::int64_t from, std::int64_t to, Visit visit) const {
  const std::int64_t slots = history_.slots();
  const std::int64_t begin = history_.next_slot - to;
  const std::int64_t end = begin + to - from;
  for (std::int64_t i = begin; i < std::min<std::int64_t>(end, 0); ++i) visit(i + slots);
  for (std::int64_t i = std::max<std::int64_t>(begin, 0); i < end; ++i) visit(i);
}

/// Returns yᵀH₀y, for one of the search's slots. The caller's preconditioner, if there is one, has
/// left H₀y in direction.
double TwoLoop::y_dot_scaled_y(std::int64_t slot) {
  if (!workspace_.is_preconditioned())
    kernels_.run(SearchPass::scale_y, {slot, 0, 0, workspace_.state.is_relative});
  return vectors_.dot(V::y(slot), V::direction);
}

Request TwoLoop::begin_arrival() {
  if (!workspace_.is_preconditioned()) return Request::none;
  vectors_.combine(V::work, {{V::y(spare_slot()), 1}});
  return Request::preconditioner;
}

bool TwoLoop::arrive(bool has_step, bool is_freed) {
  const std::int64_t fresh = history_.next_slot;
  const std::int64_t new_s = V::s(spare_slot());
  const std::int64_t new_y = V::y(spare_slot());
  const bool is_scaled = has_step && !has_plain_metric();
  const double scaled_square = is_scaled ? y_dot_scaled_y(spare_slot()) : 0;

  double curvature = 0;
  double plain_square = 0;
  double slope = 0;
  double s_square = 0;
  if (history_.keeps_floats()) vectors_.queue_dot(new_s, new_s, s_square);
  vectors_.queue_dot(new_s, new_y, curvature);
  vectors_.queue_dot(new_y, new_y, plain_square);
  vectors_.queue_dot(new_s, V::gradient, slope);
  vectors_.queue_dot(new_s, V::work, history_.s_dot_gradient[fresh]);
  for (std::int64_t age = 0; age < history_.pairs; ++age) {
    vectors_.queue_dot(s(slot(age)), new_y, s_dot_y(slot(age), fresh));
    vectors_.queue_dot(s(slot(age)), V::work, history_.s_dot_gradient[slot(age)]);
  }
  workspace_.measure_gradient(is_freed);
  if (!has_step) return false;

  // Only positive curvature, well above rounding, keeps H positive definite.
  const double scale = curvature / (is_scaled ? scaled_square : plain_square);
  if (!(curvature > 1e-10 * std::abs(slope) && scale > 0 && std::isfinite(scale))) return false;
  s_dot_y(fresh, fresh) = curvature;
  if (history_.keeps_floats()) store_floats(s_square, plain_square);
  history_.scale = scale;
  if (workspace_.is_preconditioned()) history_.preconditioned_scale = scale;
  history_.pairs += 1;
  history_.next_slot = (fresh + 1) % history_.slots();
  return true;
}

/// Puts the line search's pair into the ring of floats, and scales its products to match.
void TwoLoop::store_floats(double s_square, double y_square) {
  const auto unit_of = [](double square) {
    return std::ldexp(1.0, std::clamp(std::ilogb(square), -1022, 1023) / 2);
  };
  const double sigma = unit_of(s_square);
  const double eta = unit_of(y_square);
  const std::int64_t fresh = history_.next_slot;
  vectors_.combine(s(fresh), {{V::s(spare_slot()), 1 / sigma}});
  vectors_.combine(y(fresh), {{V::y(spare_slot()), 1 / eta}});
  for_slots(0, history_.pairs, [&](std::int64_t older) { s_dot_y(older, fresh) /= eta; });
  s_dot_y(fresh, fresh) /= sigma * eta;
  history_.s_dot_gradient[fresh] /= sigma;
  history_.ratios[fresh] = sigma / eta;
}

void TwoLoop::reconsider() {
  if (history_.pairs == 0) return kernels_.run(SearchPass::free_part);
  const std::int64_t newest = slot(0);
  if (workspace_.is_preconditioned()) {
    history_.scale = history_.preconditioned_scale;
  } else {
    // The kernels of the metric do not read floats, so y returns to the line search's slot.
    const std::int64_t place = history_.keeps_floats() ? spare_slot() : newest;
    if (history_.keeps_floats()) vectors_.combine(V::y(place), {{y(newest), 1}});
    const double square =
        has_plain_metric() ? vectors_.dot(V::y(place), V::y(place)) : y_dot_scaled_y(place);
    history_.scale = history_.ratio(newest) * s_dot_y(newest, newest) / square;
  }
  kernels_.run(SearchPass::free_part);
  for (std::int64_t age = 0; age < history_.pairs; ++age)
    vectors_.queue_dot(s(slot(age)), V::work, history_.s_dot_gradient[slot(age)]);
  vectors_.finish_dots();
}

Request TwoLoop::begin_direction() {
  first_loop();
  vectors_.queue_term(V::work, 1);
  for (std::int64_t age = 0; age < history_.pairs; ++age)
    vectors_.queue_term(y(slot(age)), -alphas_[slot(age)]);
  if (has_plain_metric()) {
    queue_second_loop_dots();
    vectors_.combine_and_finish_dots(V::direction);
  } else {
    vectors_.combine(V::work);
    if (workspace_.is_preconditioned()) return Request::preconditioner;
    kernels_.run(SearchPass::scale_work, {0, 0, 0, workspace_.state.is_relative});
    queue_second_loop_dots();
    vectors_.finish_dots();
  }
  second_loop();
  return Request::none;
}

Request TwoLoop::continue_direction(double) {
  first_loop();  // its numbers are not in a checkpoint, and cost no pass over the vectors
  queue_second_loop_dots();
  vectors_.finish_dots();
  second_loop();
  return Request::none;
}

/// Works out the αᵢ, from the newest pair to the oldest.
void TwoLoop::first_loop() {
  alphas_ = history_.s_dot_gradient;
  for (std::int64_t age = 0; age < history_.pairs; ++age) {
    const std::int64_t i = slot(age);
    const double alpha = alphas_[i] /= s_dot_y(i, i);
    for_slots(age + 1, history_.pairs,
              [&](std::int64_t older) { alphas_[older] -= alpha * s_dot_y(older, i); });
  }
}

void TwoLoop::queue_second_loop_dots() {
  for (std::int64_t age = 0; age < history_.pairs; ++age)
    vectors_.queue_dot(y(slot(age)), V::direction, betas_[slot(age)]);
}

/// Works out the βᵢ, from the oldest pair to the newest, and then the direction.
void TwoLoop::second_loop() {
  const double scale = history_.pairs > 0 ? history_.scale : 1;
  vectors_.queue_term(V::direction, -scale);
  for (std::int64_t age = 0; age < history_.pairs; ++age) betas_[slot(age)] *= scale;
  for (std::int64_t age = history_.pairs - 1; age >= 0; --age) {
    const std::int64_t i = slot(age);
    const double difference = history_.ratio(i) * alphas_[i] - betas_[i] / s_dot_y(i, i);
    for_slots(0, age, [&](std::int64_t newer) { betas_[newer] += difference * s_dot_y(i, newer); });
    vectors_.queue_term(s(i), -difference);
  }
  vectors_.combine(V::direction);
  kernels_.run(SearchPass::confine);
}

}  // namespace talweg::detail
