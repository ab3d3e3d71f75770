#include "methods/mma/approximation.hpp"

#include <cmath>

#include "solvers/search/constrained_passes.hpp"

namespace talweg::detail {
namespace {

/// The vectors hold the last step, and σ as a share of the width.
enum MmaVector : int { last_step = Vector::direction, asymptotes = ConstrainedVector::first_own };

constexpr double slope_factor = 1.002;
constexpr double nearest_approach = 0.9;  ///< the largest |t|

/// Every ρ is at least this share of the mean of |derivative|·width.
constexpr double least_convexity = 1e-5;

/// A multiplier this large means that the subproblem pays for a violation instead of removing it.
constexpr double price_of_violation = 1e6;

struct MoveAsymptotes {
  // Each function has a sum of each of the first three kinds.
  enum Sum { variation, scale, curvature, kinds };

  bool resets, prefers_box;
  double start, shrink, grow, nearest;

  template <class Entries>
  KOKKOS_FORCEINLINE_FUNCTION void operator()(const Entries& entries) const {
    const Boxed<Entries> at(entries, Vector::evaluated);
    const auto width = sizes_of(entries, at, {prefers_box, true});
    const auto before = entries.read(Vector::accepted);
    const auto earlier_step = entries.read(last_step);
    const auto earlier_share = entries.read(asymptotes);
    const auto step =
        resets ? entries.all(0) : entries.map([&](int i) { return at.x[i] - before[i]; });
    const auto share = resets ? entries.all(start) : entries.map([&](int i) {
      const double turn = sign(earlier_step[i]) * step[i];
      const double unless_turned = turn > 0 ? grow : 1;
      return clamp(earlier_share[i] * (turn < 0 ? shrink : unless_turned), nearest, 10.0);
    });
    entries.write(last_step, step);
    entries.write(asymptotes, share);

    const int count = entries.functions();
    const auto bend =
        entries.map([&](int i) { return 2 * step[i] * (step[i] / (share[i] * width[i])); });
    entries.add(kinds * count, [&](int i) { return 2 * bend[i] / width[i]; });
    accept_evaluated(entries, at, width, [&](int k, const auto& gradient) {
      entries.add(scale * count + k,
                  [&](int i) { return fabs(gradient[i]) * at_most(width[i], at.width(i)); });
      entries.add(curvature * count + k, [&](int i) { return fabs(gradient[i]) * bend[i]; });
    });
  }
};

/// Where a pass of the subproblem finds its numbers, and leaves its sums.
struct MmaLayout {
  int functions, sides;

  // Each function has a weight in Γ and one in K. `convexity` is the weighted sum of all ρ.
  KOKKOS_FUNCTION static int signed_weight(int k) { return k; }
  KOKKOS_FUNCTION int weight(int k) const { return functions + k; }
  KOKKOS_FUNCTION int side(int i) const {
    return 2 * functions + 3 * i;
  }  ///< function, ±1/scale, ρ
  KOKKOS_FUNCTION int convexity() const { return side(sides); }
  KOKKOS_FUNCTION int multipliers() const { return convexity() + 1; }

  enum Sum { distance, travel, first_term };
  KOKKOS_FUNCTION static int linear_term(int k) { return first_term + 2 * k; }
  KOKKOS_FUNCTION static int convex_term(int k) { return first_term + 2 * k + 1; }
  KOKKOS_FUNCTION int gram() const { return linear_term(functions); }
  int sums() const { return gram() + gram_slot(0, sides); }
};

/// Minimizes the Lagrangian of the approximations, entry by entry. Then it either places the trial
/// point, or takes the sums that give the dual function and its derivatives.
struct MinimizeApproximations {
  MmaLayout layout;
  double move_limit, asymptote_start;
  bool places;

  template <class Entries>
  KOKKOS_FORCEINLINE_FUNCTION void operator()(const Entries& entries) const {
    const Boxed<Entries> at(entries, Vector::accepted);
    const auto width = entries.read(Vector::sizes);
    const auto share = entries.read(asymptotes);
    const auto sigma = entries.map([&](int i) { return share[i] * width[i]; });
    const auto two_over_width = entries.map([&](int i) { return 2 / width[i]; });
    const double convexity = entries.number(layout.convexity());
    auto gamma = entries.all(0);
    auto kappa = entries.map([&](int i) { return convexity * two_over_width[i]; });
    for (int k = 0; k < layout.functions; ++k) {
      const double signed_weight = entries.number(MmaLayout::signed_weight(k));
      const double weight = slope_factor * entries.number(layout.weight(k));
      if (weight == 0) continue;
      const auto g = entries.read(entries.gradient(k).accepted);
      for (int i = 0; i < entries.size; ++i) {
        gamma[i] += signed_weight * g[i];
        kappa[i] += weight * fabs(g[i]);
      }
    }
    const auto wanted = entries.map([&](int i) {
      return -sigma[i] * gamma[i] /
             (kappa[i] + sqrt((kappa[i] - gamma[i]) * (kappa[i] + gamma[i])));
    });
    // An entry without a box may go further, the longer it has kept its course.
    const double widest = entries.facts.widest_box;
    const double over_start = 1 / asymptote_start;
    const auto limit = entries.map([&](int i) {
      const double boldness = at_least(share[i] * over_start, 1.0);
      const double own = move_limit * width[i] * (at.width(i) > widest ? boldness : 1);
      return at_most(at_most(own, nearest_approach * sigma[i]), entries.longest_move(at.x[i]));
    });
    if (places) {
      entries.write(Vector::evaluated, entries.map([&](int i) {
        return clamp(at.x[i] + clamp(wanted[i], -limit[i], limit[i]), at.lower[i], at.upper[i]);
      }));
      return look_out(entries, at, width, entries.read(Vector::evaluated), layout.multipliers());
    }

    const auto move = entries.map([&](int i) {
      return clamp(clamp(wanted[i], -limit[i], limit[i]), at.lower[i] - at.x[i],
                   at.upper[i] - at.x[i]);
    });
    const auto t = entries.map([&](int i) { return move[i] / sigma[i]; });
    const auto stretch = entries.map([&](int i) { return 1 / (1 - t[i] * t[i]); });
    const auto linear = entries.map([&](int i) { return move[i] * stretch[i]; });
    const auto convex = entries.map([&](int i) { return linear[i] * t[i]; });
    entries.add(MmaLayout::distance, [&](int i) { return convex[i] * two_over_width[i]; });
    entries.add(MmaLayout::travel, [&](int i) { return fabs(linear[i]) * two_over_width[i]; });
    for (int k = 0; k < layout.functions; ++k) {
      const auto g = entries.read(entries.gradient(k).accepted);
      entries.add(MmaLayout::linear_term(k), [&](int i) { return g[i] * linear[i]; });
      entries.add(MmaLayout::convex_term(k), [&](int i) { return fabs(g[i]) * convex[i]; });
    }

    // The dual's Hessian is −Σ (one side's slope)·(another's)/(the Lagrangian's curvature), over
    // the entries that nothing holds.
    const auto weight = entries.map([&](int i) {
      const double own = stretch[i] * sqrt(sigma[i] / (2 * (kappa[i] + gamma[i] * t[i])));
      return move[i] == wanted[i] ? own : 0;
    });
    const auto by_g = entries.map([&](int i) { return (1 + t[i] * t[i]) * weight[i]; });
    const auto by_kappa = entries.map([&](int i) { return 2 * t[i] * weight[i]; });
    entries.add_gram(layout.gram(), layout.sides, [&](int side) {
      const int first = layout.side(side);
      const auto g =
          entries.read(entries.gradient(static_cast<int>(entries.number(first))).accepted);
      const double factor = entries.number(first + 1);
      const double rho = entries.number(first + 2);
      return entries.map([&](int i) {
        const double scaled = factor * g[i];
        return scaled * by_g[i] +
               (slope_factor * fabs(scaled) + rho * two_over_width[i]) * by_kappa[i];
      });
    });
  }
};

MmaLayout layout_of(std::size_t functions, const std::vector<Side>& sides) {
  return {static_cast<int>(functions), static_cast<int>(sides.size())};
}

}  // namespace

Vectors::Capacity MmaApproximation::capacity(const BoundConstraints& constraints) {
  const MmaLayout layout = layout_of(1 + constraints.size(), sides_of(constraints));
  return {std::max(layout.sums(), MoveAsymptotes::kinds * layout.functions + 1),
          layout.multipliers() + layout.functions};
}

MmaApproximation::MmaApproximation(Vectors& vectors, const std::vector<Side>& sides,
                                   SearchState& search, MmaState& state)
    : vectors_(vectors),
      sides_(sides),
      search_(search),
      state_(state),
      scales_(vectors.functions()),
      curvatures_{scales_, 0},
      dual_(static_cast<int>(sides.size())) {
  std::fill(dual_.upper.begin(), dual_.upper.end(), price_of_violation);
}

const MmaApproximation::Curvatures& MmaApproximation::accept(const Evaluation& evaluation,
                                                             const MmaOptions& options, bool resets,
                                                             std::int64_t settled_iterations) {
  using Kernel = MoveAsymptotes;
  static const std::string label = "talweg::mma::move_asymptotes";
  const int count = vectors_.functions();
  // The note keeps the asymptotes at 1% of the width or more, where entries may swing for ever. So
  // that limit fades for as long as the functions stay as they are.
  const double fading = std::pow(0.8, std::max(0.0, static_cast<double>(settled_iterations) - 15));
  const double nearest = 0.01 * std::max(fading, 1e-3);
  evaluation.list_magnitudes(vectors_.numbers());
  vectors_.run(label,
               Kernel{resets, !state_.is_wary, options.asymptote_start, options.asymptote_shrink,
                      options.asymptote_grow, nearest},
               Kernel::kinds * count + 1);
  curvatures_.per_convexity = vectors_.sum(Kernel::kinds * count);
  for (int k = 0; k < count; ++k) {
    curvatures_.of_gradients[k] = slope_factor * vectors_.sum(Kernel::curvature * count + k);
    // While constraints compete, their weights must change slowly, or no compromise would settle.
    const double slope = vectors_.sum(Kernel::scale * count + k);
    state_.slopes[k] = state_.is_relaxed && k > 0 ? std::max(state_.slopes[k] / 2, slope) : slope;
  }
  return curvatures_;
}

/// ρ, for the function divided by its scale.
double MmaApproximation::convexity(int function) const {
  return state_.rho(function) / scales_[function] + least_convexity / vectors_.unknowns();
}

double MmaApproximation::scaled_change(int function, double sign) const {
  return (sign * state_.linear_terms[function] + state_.convex_terms[function]) /
             scales_[function] +
         convexity(function) * state_.distance;
}

/// The Lagrangian is divided by the objective's scale.
void MmaApproximation::write_numbers(const std::vector<double>& point) {
  const MmaLayout layout = layout_of(vectors_.functions(), sides_);
  double* numbers = vectors_.numbers();
  std::fill_n(numbers, layout.side(0), 0.0);
  numbers[MmaLayout::signed_weight(0)] = numbers[layout.weight(0)] = 1 / scales_[0];
  numbers[layout.convexity()] = convexity(0);
  for (int i = 0; i < layout.sides; ++i) {
    const int k = sides_[i].function;
    const double factor = sides_[i].sign / scales_[k];
    numbers[MmaLayout::signed_weight(k)] += point[i] * factor;
    numbers[layout.weight(k)] += point[i] * std::abs(factor);
    numbers[layout.convexity()] += point[i] * convexity(k);
    numbers[layout.side(i)] = k;
    numbers[layout.side(i) + 1] = factor;
    numbers[layout.side(i) + 2] = convexity(k);
  }
}

void MmaApproximation::evaluate(const std::vector<double>& point, DualModel& model) {
  static const std::string label = "talweg::mma::dual";
  const MmaLayout layout = layout_of(vectors_.functions(), sides_);
  write_numbers(point);
  vectors_.run(label, MinimizeApproximations{layout, move_limit_, asymptote_start_, false},
               layout.sums());
  state_.distance = vectors_.sum(MmaLayout::distance);
  for (int k = 0; k < layout.functions; ++k) {
    state_.linear_terms[k] = vectors_.sum(MmaLayout::linear_term(k));
    state_.convex_terms[k] = slope_factor * vectors_.sum(MmaLayout::convex_term(k));
  }
  const double travel = vectors_.sum(MmaLayout::travel) / vectors_.unknowns();
  model.value = scaled_change(0, 1);
  model.noise = 1e-14 * travel;
  for (int j = 0; j < layout.sides; ++j) {
    const auto [k, sign, level, is_equality] = sides_[j];
    const double excess = sign * (search_.values[k] - level) / scales_[k];
    model.gradient[j] = excess + scaled_change(k, sign);
    model.tolerance[j] = 1e-15 + 1e-5 * travel;
    model.value += point[j] * model.gradient[j];
    model.noise += 1e-14 * point[j] * (std::abs(excess) + travel);
    for (int i = 0; i <= j; ++i)
      model.curvature(i, j) = model.curvature(j, i) = vectors_.sum(layout.gram() + gram_slot(i, j));
  }
}

Outlook MmaApproximation::solve(const MmaOptions& options, double move_limit) {
  static const std::string label = "talweg::mma::place";
  const MmaLayout layout = layout_of(vectors_.functions(), sides_);
  move_limit_ = move_limit;
  asymptote_start_ = options.asymptote_start;
  for (int k = 0; k < layout.functions; ++k) {
    scales_[k] = std::max(state_.slopes[k], state_.rho(k) * vectors_.unknowns());
    if (scales_[k] == 0) scales_[k] = std::max(std::abs(search_.values[k]), 1e-100);
  }
  for (int i = 0; i < layout.sides; ++i)
    dual_.point[i] = sides_[i].sign * state_.dual[sides_[i].function];
  dual_.trusted_residual = options.conservative ? 0 : 300;  // GCMMA needs the predictions too
  dual_.solve(*this, {layout.sides}, 1);

  std::fill(state_.dual.begin(), state_.dual.end(), 0.0);
  state_.is_relaxed = false;
  for (int i = 0; i < layout.sides; ++i) {
    state_.dual[sides_[i].function] += sides_[i].sign * dual_.point[i];
    state_.is_relaxed = state_.is_relaxed || dual_.point[i] == price_of_violation;
  }
  state_.dual[0] = 1;
  for (int k = 0; k < layout.functions; ++k)
    search_.multipliers[k] = state_.dual[k] * scales_[0] / scales_[k];

  write_numbers(dual_.point);
  std::copy_n(search_.multipliers.begin(), layout.functions,
              vectors_.numbers() + layout.multipliers());
  vectors_.run(label, MinimizeApproximations{layout, move_limit_, asymptote_start_, true},
               Outlook::sums, Outlook::maxima);
  return Outlook(vectors_);
}

}  // namespace talweg::detail
