#include "problem/taylor_verdict.hpp"

#include <algorithm>
#include <cmath>
#include <iomanip>
#include <limits>
#include <sstream>

#include "core/text.hpp"

namespace talweg {
namespace detail {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

/// A table of Richardson extrapolations. Column j holds estimates of the objective's slope minus
/// the gradient's slope, with an error of order hʲ⁺¹. Entry k of the column comes from the steps k
/// to k + j.
using Tableau = std::vector<std::vector<double>>;

Tableau extrapolate(const TaylorReport& report, const TaylorSamples& samples) {
  Tableau columns(1);
  for (std::size_t k = 0; k < report.steps.size(); ++k)
    columns[0].push_back((samples.values[k] - samples.start - samples.predicted[k]) /
                         report.steps[k]);
  for (int order = 1; order <= 3 && columns.back().size() > 1; ++order) {
    const double weight = std::ldexp(1.0, order);
    std::vector<double> next;
    for (std::size_t k = 0; k + 1 < columns.back().size(); ++k)
      next.push_back((weight * columns.back()[k + 1] - columns.back()[k]) / (weight - 1));
    columns.push_back(std::move(next));
  }
  return columns;
}

/// Estimates the error in an objective value, from rounding or from the scatter at the shortest
/// steps, whichever is larger.
double noise_of(const TaylorReport& report, const TaylorSamples& samples, const Tableau& columns) {
  double noise = 2 * samples.relative_error * std::abs(samples.start);
  // An objective that is stored or printed with few digits stays constant, and then jumps.
  double least_change = infinity;
  for (const double value : samples.values) {
    if (value != samples.start)
      least_change = std::min(least_change, std::abs(value - samples.start));
  }
  if (samples.values.back() == samples.start) noise = std::max(noise, least_change);
  const std::vector<double>& last = columns.back();
  for (std::size_t back = 1; back <= 4 && last.size() >= 6; ++back) {
    const std::size_t k = last.size() - back;
    noise = std::max(noise, std::abs(last[k] - last[k - 1]) * report.steps[k + 3] / 2);
  }
  return noise;
}

double order_of(const std::vector<double>& remainders, double rounding) {
  std::size_t last = 0;
  while (last + 1 < remainders.size() && !(remainders[last + 1] <= rounding)) ++last;
  if (last == 0 && remainders[0] <= 4 * rounding) return infinity;
  last = std::max<std::size_t>(last, 1);
  return std::log2(remainders[last - 1] / remainders[last]);
}

std::string brief(double value, int digits = 4) {
  std::ostringstream out;
  out.imbue(std::locale::classic());
  out << std::setprecision(digits) << value;
  return out.str();
}

std::string how_far_off(const TaylorReport& report, std::string_view function) {
  const double ratio = report.slope_ratio();
  if (!std::isfinite(report.predicted_slope)) return "It holds NaN or Inf.";
  if (ratio == 0) return concat("Its slope is 0, and the ", function, "'s is not.");
  if (std::abs(report.measured_slope) <= 4 * report.slope_uncertainty)
    return concat("The ", function, " has no slope, and the gradient has one.");
  if (ratio < 0)
    return concat("Its slope has the wrong sign, and is ", brief(ratio, 3), " times the ", function,
                  "'s.");
  if (ratio < 2.0 / 3 || ratio > 1.5)
    return concat("Its slope is ", brief(ratio, 3), " times the ", function, "'s.");
  return concat("Its slope is ", brief(100 * std::abs(ratio - 1), 2), "% too ",
                ratio > 1 ? "steep." : "shallow.");
}

/// A line with the verdict on the objective, or on one constraint.
std::string verdict_text(const TaylorReport& report) {
  const bool is_objective = report.name.empty();
  const std::string_view function = is_objective ? "objective" : "constraint";
  const std::string title =
      is_objective ? "the objective" : concat("constraint ", quote(report.name));
  const std::string slopes =
      concat("slope ", brief(report.predicted_slope, 7), " against ",
             brief(report.measured_slope, 7), " +- ", brief(report.slope_uncertainty, 2));
  const TaylorVerdict verdict = report.constraints.empty() ? report.verdict : report.own_verdict;
  if (verdict == TaylorVerdict::inconclusive) {
    return concat("The test", is_objective ? "" : " of " + title, " is inconclusive: ", slopes,
                  ". Rounding, noise or failed evaluations hide the ", function,
                  "'s slope. Try "
                  "direction=gradient, another step, or a point further from a minimum.\n");
  }
  const bool agrees = verdict == TaylorVerdict::passed;
  return concat("The gradient ", agrees ? "agrees" : "does not agree", " with ", title, ": ",
                std::isfinite(report.order) ? concat("order ", brief(report.order), ", ") : "",
                slopes, ".", agrees ? "" : " " + how_far_off(report, function), "\n");
}

}  // namespace

void judge(TaylorReport& report, const TaylorSamples& samples) {
  const Tableau columns = extrapolate(report, samples);
  const double noise = noise_of(report, samples, columns);
  for (std::size_t k = 0; k < report.steps.size(); ++k)
    report.remainders.push_back(std::abs(columns[0][k] * report.steps[k]));
  report.order = order_of(report.remainders, 25 * noise);

  // As in Ridders' method, take the estimate that differs least from its neighbours in the table.
  double gap = std::numeric_limits<double>::quiet_NaN();
  double uncertainty = infinity;
  for (std::size_t j = 1; j < columns.size(); ++j) {
    for (std::size_t k = 0; k < columns[j].size(); ++k) {
      const double own = columns[j][k];
      const double from_next = k + 1 < columns[j].size() ? std::abs(own - columns[j][k + 1]) : 0;
      const double error =
          std::max(std::abs(own - columns[j - 1][k]), from_next) + 4 * noise / report.steps[k + j];
      if (!(error < uncertainty)) continue;
      gap = own;
      uncertainty = error;
    }
  }
  report.measured_slope = report.predicted_slope + gap;
  report.slope_uncertainty = uncertainty;

  // The tolerance allows for the gradient's own rounding errors.
  const double size = std::max(std::abs(report.predicted_slope), std::abs(report.measured_slope));
  const double tolerance = std::max(1e-5, std::sqrt(samples.relative_error)) * size;
  if (!std::isfinite(report.predicted_slope) ||
      std::abs(gap) > std::max(4 * uncertainty, tolerance)) {
    report.verdict = TaylorVerdict::failed;
  } else if (std::abs(gap) + uncertainty < 1e-2 * size) {
    report.verdict = TaylorVerdict::passed;
  }
  report.passed = report.verdict == TaylorVerdict::passed;
  report.own_verdict = report.verdict;
}

}  // namespace detail

std::string TaylorReport::text() const {
  using detail::brief;
  using detail::concat;
  std::string lines = "step\tremainder\n";
  for (std::size_t k = 0; k < steps.size(); ++k)
    lines += concat(brief(steps[k]), "\t", brief(remainders[k]), "\n");
  lines += detail::verdict_text(*this);
  for (const TaylorReport& constraint : constraints) lines += detail::verdict_text(constraint);
  return lines;
}

}  // namespace talweg
