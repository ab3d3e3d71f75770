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

/// Returns yᵀH₀y. The caller's preconditioner, if there is one, has left H₀y in direction.
double TwoLoop::y_dot_scaled_y(std::int64_t slot) {
  if (!workspace_.is_preconditioned())
    kernels_.run(SearchPass::scale_y, {slot, 0, 0, workspace_.state.is_relative});
  return vectors_.dot(V::y(slot), V::direction);
}

Request TwoLoop::begin_arrival() {
  if (!workspace_.is_preconditioned()) return Request::none;
  vectors_.combine(V::work, {{V::y(history_.next_slot), 1}});
  return Request::preconditioner;
}

bool TwoLoop::arrive(bool has_step, bool is_freed) {
  const std::int64_t fresh = history_.next_slot;
  const bool is_scaled = has_step && !has_plain_metric();
  const double scaled_square = is_scaled ? y_dot_scaled_y(fresh) : 0;

  double curvature = 0;
  double plain_square = 0;
  double slope = 0;
  vectors_.queue_dot(V::s(fresh), V::y(fresh), curvature);
  vectors_.queue_dot(V::y(fresh), V::y(fresh), plain_square);
  vectors_.queue_dot(V::s(fresh), V::gradient, slope);
  vectors_.queue_dot(V::s(fresh), V::work, history_.s_dot_gradient[fresh]);
  for (std::int64_t age = 0; age < history_.pairs; ++age) {
    vectors_.queue_dot(V::s(slot(age)), V::y(fresh), s_dot_y(slot(age), fresh));
    vectors_.queue_dot(V::s(slot(age)), V::work, history_.s_dot_gradient[slot(age)]);
  }
  workspace_.measure_gradient(is_freed);
  if (!has_step) return false;

  // Only positive curvature, well above rounding, keeps H positive definite.
  const double scale = curvature / (is_scaled ? scaled_square : plain_square);
  if (!(curvature > 1e-10 * std::abs(slope) && scale > 0 && std::isfinite(scale))) return false;
  s_dot_y(fresh, fresh) = curvature;
  history_.scale = scale;
  if (workspace_.is_preconditioned()) history_.preconditioned_scale = scale;
  history_.pairs += 1;
  history_.next_slot = (fresh + 1) % history_.slots();
  return true;
}

void TwoLoop::reconsider() {
  if (history_.pairs == 0) return kernels_.run(SearchPass::free_part);
  const std::int64_t newest = slot(0);
  if (workspace_.is_preconditioned()) {
    history_.scale = history_.preconditioned_scale;
  } else {
    const double square =
        has_plain_metric() ? vectors_.dot(V::y(newest), V::y(newest)) : y_dot_scaled_y(newest);
    history_.scale = s_dot_y(newest, newest) / square;
  }
  kernels_.run(SearchPass::free_part);
  for (std::int64_t age = 0; age < history_.pairs; ++age)
    vectors_.queue_dot(V::s(slot(age)), V::work, history_.s_dot_gradient[slot(age)]);
  vectors_.finish_dots();
}

Request TwoLoop::begin_direction() {
  first_loop();
  vectors_.queue_term(V::work, 1);
  for (std::int64_t age = 0; age < history_.pairs; ++age)
    vectors_.queue_term(V::y(slot(age)), -alphas_[slot(age)]);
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
    vectors_.queue_dot(V::y(slot(age)), V::direction, betas_[slot(age)]);
}

/// Works out the βᵢ, from the oldest pair to the newest, and then the direction.
void TwoLoop::second_loop() {
  const double scale = history_.pairs > 0 ? history_.scale : 1;
  vectors_.queue_term(V::direction, -scale);
  for (std::int64_t age = 0; age < history_.pairs; ++age) betas_[slot(age)] *= scale;
  for (std::int64_t age = history_.pairs - 1; age >= 0; --age) {
    const std::int64_t i = slot(age);
    const double difference = alphas_[i] - betas_[i] / s_dot_y(i, i);
    for_slots(0, age, [&](std::int64_t newer) { betas_[newer] += difference * s_dot_y(i, newer); });
    vectors_.queue_term(V::s(i), -difference);
  }
  vectors_.combine(V::direction);
  kernels_.run(SearchPass::confine);
}

}  // namespace talweg::detail
