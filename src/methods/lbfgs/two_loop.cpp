#include "methods/lbfgs/two_loop.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace talweg::detail {

using Work = DirectionPlan::Work;

void LbfgsHistory::declare(StateRecord& record) {
  record.add("pairs", pairs, static_cast<double>(slots()));
  record.add("next_slot", next_slot, static_cast<double>(slots() - 1));
  record.add("preconditioned_scale", preconditioned_scale);
  record.add("products", s_dot_y);
  record.add("s_dot_gradient", s_dot_gradient);
  record.arrays.back().may_be_absent = true;  // the next evaluation brings it anew
  if (keeps_floats()) record.add("ratios", ratios);
}

TwoLoop::TwoLoop(const Setup& setup, DescentState& state, LbfgsHistory& history)
    : DescentSearch(setup, state, static_cast<int>(history.slots())),
      history_(history),
      alphas_(history.slots()),
      betas_(history.slots()) {}

void TwoLoop::measure(int gradient, bool is_trial) {
  has_first_loop_ = false;
  if (is_trial) history_.pairs = std::min(history_.pairs, history_.slots() - 1);
  double* numbers = vectors_.numbers();
  for (int age = 0; age < pairs(); ++age) numbers[age] = s(slot(age));
  measure_step(vectors_, gradient, is_trial ? trial_s() : -1, pairs());
}

Request TwoLoop::accept_point(const Arrival& arrival) {
  for (int age = 0; age < pairs(); ++age)
    history_.s_dot_gradient[slot(age)] = vectors_.sum(MeasuredStep::first_of_history + 2 * age + 1);
  const bool has_pair = arrival.has_step && add_pair(arrival.curvature_share);
  const DirectionPlan accepting{Work::none, 0, false, arrival.gradient, arrival.is_start};
  if (!is_preconditioned()) {
    first_loop(accepting);
    has_first_loop_ = true;
    return Request::none;
  }
  form_direction(vectors_, accepting);
  if (!has_pair) return Request::none;
  vectors_.combine(work_vector, {{s(slot(0)) + 1, 1}});
  return Request::preconditioner;
}

/// Only positive curvature, well above rounding, keeps H positive definite.
bool TwoLoop::add_pair(double curvature_share) {
  using M = MeasuredStep;
  const std::int64_t fresh = history_.next_slot;
  const double curvature = curvature_share * vectors_.sum(M::s_dot_y);
  const double y_square = square(curvature_share) * vectors_.sum(M::y_square);
  const double slope = evaluation_.functions[0].slope_after;
  if (!(curvature > 1e-10 * std::abs(slope) && std::isfinite(curvature))) return false;
  s_dot_y(fresh, fresh) = curvature;
  history_.s_dot_gradient[fresh] = vectors_.sum(M::s_dot_gradient);
  for (int age = 0; age < pairs(); ++age)
    s_dot_y(slot(age), fresh) = curvature_share * vectors_.sum(M::first_of_history + 2 * age);
  if (curvature_share < 1) vectors_.combine(trial_s() + 1, {{trial_s() + 1, curvature_share}});
  if (history_.keeps_floats()) store_floats(vectors_.sum(M::s_square), y_square);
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
  vectors_.combine(s(fresh), {{trial_s(), 1 / sigma}});
  vectors_.combine(s(fresh) + 1, {{trial_s() + 1, 1 / eta}});
  for (int age = 0; age < pairs(); ++age) s_dot_y(slot(age), fresh) /= eta;
  s_dot_y(fresh, fresh) /= sigma * eta;
  history_.s_dot_gradient[fresh] /= sigma;
  history_.ratios[fresh] = sigma / eta;
}

/// The preconditioner has left H₀y in the direction.
void TwoLoop::continue_arrival() {
  const std::int64_t newest = slot(0);
  history_.preconditioned_scale = history_.ratio(newest) * s_dot_y(newest, newest) /
                                  vectors_.dot(s(newest) + 1, Vector::direction);
}

/// Works out the αᵢ, from the newest pair to the oldest, and runs the plan with them.
void TwoLoop::first_loop(DirectionPlan plan) {
  double* numbers = vectors_.numbers();
  for (int age = 0; age < pairs(); ++age) alphas_[age] = history_.s_dot_gradient[slot(age)];
  for (int age = 0; age < pairs(); ++age) {
    const std::int64_t i = slot(age);
    const double alpha = alphas_[age] /= s_dot_y(i, i);
    for (int older = age + 1; older < pairs(); ++older)
      alphas_[older] -= alpha * s_dot_y(slot(older), i);
    numbers[age] = s(i) + 1;
    numbers[pairs() + age] = -alpha;
  }
  if (plan.work == Work::none) plan.work = Work::by_metric;
  plan.count = pairs();
  plan.is_relative = descent_.is_relative;
  form_direction(vectors_, plan);
  for (int age = 0; age < pairs(); ++age) betas_[age] = vectors_.sum(age);
  y_square_ = vectors_.sum(pairs());
}

Request TwoLoop::begin_direction() {
  if (is_preconditioned()) {
    has_first_loop_ = false;
    first_loop({Work::to_work});
    return Request::preconditioner;
  }
  if (!std::exchange(has_first_loop_, false) || !has_curvature()) first_loop({Work::by_metric});
  const std::int64_t newest = slot(0);
  second_loop(history_.ratio(newest) * s_dot_y(newest, newest) / y_square_);
  return Request::none;
}

Request TwoLoop::continue_direction() {
  first_loop({Work::dots});  // the αᵢ are not in a checkpoint, and cost no pass of their own
  second_loop(history_.preconditioned_scale);
  return Request::none;
}

/// Works out the βᵢ, from the oldest pair to the newest, and then the direction.
void TwoLoop::second_loop(double scale) {
  double* numbers = vectors_.numbers();
  for (int age = 0; age < pairs(); ++age) betas_[age] *= scale;
  for (int age = pairs() - 1; age >= 0; --age) {
    const std::int64_t i = slot(age);
    const double difference = history_.ratio(i) * alphas_[age] - betas_[age] / s_dot_y(i, i);
    for (int newer = 0; newer < age; ++newer) betas_[newer] += difference * s_dot_y(i, slot(newer));
    numbers[age] = s(i);
    numbers[pairs() + age] = -difference;
  }
  finish(has_curvature() ? -scale : -1, pairs());
}

}  // namespace talweg::detail
