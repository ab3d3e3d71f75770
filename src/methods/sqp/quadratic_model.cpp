#include "methods/sqp/quadratic_model.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "kernels/vector_width.hpp"

namespace talweg::detail {

QuadraticModel::QuadraticModel(Vectors& vectors, const std::vector<Side>& sides,
                               SearchState& search, SqpState& state, int history)
    : sides_(sides),
      search_(search),
      state_(state),
      kernels_(vectors),
      functions_(vectors.functions()),
      history_(history),
      capacity_(functions_ + 2 * history),
      unknowns_(vectors.unknowns()),
      dual_(static_cast<int>(sides.size()) + 2 * history),
      products_(static_cast<std::size_t>(capacity_) * capacity_),
      free_products_(products_),
      u_(history, Combination(capacity_)),
      v_(u_),
      by_variable_(dual_.point.size(), Combination(capacity_)),
      norms_(dual_.point.size()),
      weights_(capacity_),
      work_(capacity_),
      plain_weights_(capacity_),
      offsets_(functions_) {}

/// The column of a pair's s, which its y follows. The newest pair has age 0.
int QuadraticModel::s_column(int age) const {
  return functions_ + 2 * static_cast<int>((state_.next_slot - 1 - age + history_) % history_);
}

void QuadraticModel::measure() {
  kernels_.measure_columns(columns());
  kernels_.read_products(products_.data(), capacity_);
}

double QuadraticModel::product(const Combination& combination, int column) const {
  double sum = 0;
  for (int k = functions_; k < columns(); ++k) sum += combination[k] * product(k, column);
  return sum;
}

/// ‖y‖/‖s‖ lies between the two usual choices, and stays sound where sᵀy is nearly 0, as it often
/// is for a Lagrangian.
void QuadraticModel::learn_curvature() {
  const int s = s_column(0);
  const double estimate = column_norm(s + 1) / column_norm(s);
  if (!std::isfinite(estimate)) return;
  double& gamma = state_.curvature;
  if (product(s, s + 1) > 1e-3 * column_norm(s) * column_norm(s + 1)) {
    gamma = state_.pairs == 1 ? std::max(estimate, 1e-3 * gamma)
                              : std::clamp(estimate, 1e-2 * gamma, 1e3 * gamma);
    return;
  }
  // Without curvature the steps should grow, but not so far that rounding errors lead them.
  const double least = 1e-5 * state_.objective_weight * column_norm(0) / std::sqrt(unknowns_);
  if (state_.trials == 0 && gamma >= least) gamma *= estimate == 0 ? 0.1 : 0.3;
}

/// Applies the pairs to I, from the oldest on. Returns how many have been used.
int QuadraticModel::unroll() {
  const double gamma = state_.curvature;
  int count = 0;
  for (auto age = static_cast<int>(state_.pairs); age-- > 0;) {
    const int s = s_column(age);
    Combination& u = u_[count];
    Combination& v = v_[count];  // first B·s
    std::fill(v.begin(), v.end(), 0.0);
    v[s] = 1;
    double before_cancelling = product(s, s);
    for (int k = 0; k < count; ++k) {
      const double us = product(u_[k], s);
      const double vs = product(v_[k], s);
      before_cancelling += us * us;
      for (int c = functions_; c < columns(); ++c) v[c] += us * u_[k][c] - vs * v_[k][c];
    }
    const double sbs = product(v, s);
    const double sy = product(s, s + 1) / gamma;
    const double least = sy > 0 ? 1e-4 : 0.2;
    const double share = sy >= least * sbs ? 1 : (1 - least) * sbs / (sbs - sy);
    const double damped = share * sy + (1 - share) * sbs;
    const double yy = product(s + 1, s + 1) / gamma / gamma;
    if (!(sbs > 1e-10 * before_cancelling) || !(share * share * yy < 1e10 * damped)) continue;
    for (int c = 0; c < columns(); ++c) {
      u[c] = ((1 - share) * v[c] + (c == s + 1 ? share / gamma : 0)) / std::sqrt(damped);
      v[c] /= std::sqrt(sbs);
    }
    ++count;
  }
  return count;
}

/// What a constraint is divided by.
double QuadraticModel::scale_of(int function) const {
  if (state_.is_relaxed) return state_.scales[function];
  const double norm = column_norm(function);
  return norm > 0 ? norm : std::max(feasibility_->violation(function), 1e-150);
}

/// Returns whether the linearized constraints can be met.
bool QuadraticModel::solve_dual(const Feasibility& feasibility) {
  feasibility_ = &feasibility;
  const auto sides = static_cast<int>(sides_.size());
  const double gamma = state_.curvature;
  rank_ = unroll();
  double scale = state_.objective_weight * column_norm(0) / gamma;
  for (int k = 1; k < functions_; ++k)
    scale =
        std::max(scale, feasibility.violation(k) / scale_of(k) / (state_.is_relaxed ? gamma : 1));
  if (scale == 0) scale = 1;
  const double largest = state_.is_relaxed ? Range::unbounded : 1e8 * scale;
  for (int i = 0; i < sides; ++i) {
    const auto [k, sign, level, is_equality] = sides_[i];
    std::fill(by_variable_[i].begin(), by_variable_[i].end(), 0.0);
    by_variable_[i][k] = sign / scale_of(k);
    dual_.lower[i] = is_equality ? -largest : 0;
    dual_.upper[i] = largest;
    dual_.point[i] =
        std::clamp(sign * search_.multipliers[k] * scale_of(k) / gamma, -1e3 * scale, 1e3 * scale);
  }
  for (int k = 0; k < rank_; ++k) {
    by_variable_[sides + k] = u_[k];
    std::transform(v_[k].begin(), v_[k].end(), by_variable_[sides + rank_ + k].begin(),
                   std::negate());
    dual_.point[sides + k] = dual_.point[sides + rank_ + k] = 0;
  }
  for (int i = 0; i < sides + 2 * rank_; ++i) {
    norms_[i] = 0;
    for (int c = 0; c < columns(); ++c) norms_[i] += std::abs(by_variable_[i][c]) * column_norm(c);
  }
  dual_.solve(*this, {sides, rank_, rank_}, scale);

  for (int i = 0; i < sides && !state_.is_relaxed; ++i) {
    const int k = sides_[i].function;
    const double excess = dual_.model().gradient[i];
    const double left = (sides_[i].is_equality ? std::abs(excess) : excess) * scale_of(k);
    const double allowed =
        std::max(feasibility.allowed_violation(k), 1e-3 * feasibility.violation(k));
    if (left > allowed + 1e-6 * scale_of(k) * std::sqrt(kernels_.direction_square())) return false;
  }
  return true;
}

bool QuadraticModel::correct(const Feasibility& feasibility, const Evaluation& trial,
                             double tried_step, double step) {
  measure();
  solve_dual(feasibility);
  plain_weights_ = weights_;
  for (int k = 1; k < functions_; ++k) {
    const double curving = trial.values[k] - search_.values[k] - trial.functions[k].slope_before;
    offsets_[k] = curving * step / square(tried_step);
  }
  bool is_trusted = solve_dual(feasibility);
  std::fill(offsets_.begin(), offsets_.end(), 0.0);
  double square_of_bend = 0;  // if no bound cuts it
  for (int i = 0; i < columns(); ++i) {
    if (weights_[i] == plain_weights_[i]) continue;
    for (int j = 0; j < columns(); ++j)
      square_of_bend +=
          (weights_[i] - plain_weights_[i]) * product(i, j) * (weights_[j] - plain_weights_[j]);
  }
  is_trusted = is_trusted && square_of_bend <= state_.direction_square;
  kernels_.aim(is_trusted ? weights_ : plain_weights_, columns(), search_.multipliers);
  return is_trusted;
}

std::optional<Outlook> QuadraticModel::solve(const Feasibility& feasibility) {
  if (!solve_dual(feasibility)) return std::nullopt;
  const double gamma = state_.curvature;
  for (int k = 0; k < functions_; ++k) {
    search_.multipliers[k] = k == 0 ? state_.objective_weight : gamma * weights_[k];
    state_.slopes[k] = kernels_.along_direction(k);
  }
  state_.direction_square = kernels_.direction_square();
  return kernels_.aim(weights_, columns(), search_.multipliers);
}

/// A side's combination has one column, and those of U and V have only the pairs'.
std::pair<int, int> QuadraticModel::columns_of(int variable) const {
  if (variable >= length(sides_)) return {functions_, columns()};
  return {sides_[variable].function, sides_[variable].function + 1};
}

void QuadraticModel::evaluate(const std::vector<double>& point, DualModel& model) {
  const auto sides = static_cast<int>(sides_.size());
  const int count = columns();
  std::fill(weights_.begin(), weights_.end(), 0.0);
  weights_[0] = state_.objective_weight / state_.curvature;
  double terms = weights_[0] * column_norm(0);  // the norm of d, if nothing in it cancelled
  for (int i = 0; i < model.size; ++i) {
    const auto [first, end] = columns_of(i);
    for (int c = first; c < end; ++c) weights_[c] += point[i] * by_variable_[i][c];
    terms += std::abs(point[i]) * norms_[i];
  }
  kernels_.try_weights(weights_, count);
  kernels_.read_products(free_products_.data(), capacity_);
  const double norm = std::sqrt(kernels_.direction_square());
  model.value = norm * norm / 2 + weights_[0] * kernels_.along_direction(0);
  model.worth = norm * norm;
  model.noise = 1e-15 * terms * norm;

  for (int i = 0; i < model.size; ++i) {
    const auto [first, end] = columns_of(i);
    double along = 0;
    double* const work = work_.data();
    std::fill_n(work, count, 0.0);
    for (int c = first; c < end; ++c) {
      const double own = by_variable_[i][c];
      const double* const row = &free_products_[static_cast<std::size_t>(c) * capacity_];
      if (own == 0) continue;
      along += own * kernels_.along_direction(c);
      TALWEG_INDEPENDENT
      for (int other = 0; other < count; ++other) work[other] += own * row[other];
    }
    for (int j = 0; j <= i; ++j) {
      const auto [from, to] = columns_of(j);
      model.curvature(i, j) = model.curvature(j, i) =
          std::inner_product(work + from, work + to, by_variable_[j].data() + from, 0.0);
    }

    const double excess =
        i < sides
            ? by_variable_[i][first] * (search_.values[first] + offsets_[first] - sides_[i].level)
            : 0;
    const double stiffness = i >= sides + rank_  ? -1
                             : i >= sides        ? 1
                             : state_.is_relaxed ? state_.curvature
                                                 : 0;
    model.curvature(i, i) += stiffness;
    model.gradient[i] = excess + along - stiffness * point[i];
    model.value += point[i] * (excess + along - stiffness * point[i] / 2);
    model.noise += 1e-15 * std::abs(point[i]) * (std::abs(excess) + std::abs(stiffness * point[i]));
    model.tolerance[i] = norms_[i] * (1e-9 * norm + 2e-16 * terms) +
                         (i < sides ? feasibility_->noise(first) / scale_of(first) / 4 : 0) +
                         1e-290;
  }
}

}  // namespace talweg::detail
