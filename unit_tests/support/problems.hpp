#pragma once

// Test problems with their Hessians, for every solver.

#include <set>

#include "support/minimization.hpp"

namespace test {

inline const std::vector<Kind> every_kind{Kind::box, Kind::replicated, Kind::indexed, Kind::owned};

Values sequence(int count, const std::function<double(double)>& term);
Values times(Values values, double factor);

/// constant + Σ weight·(x − target)².
Problem squares(const Values& weights, const Values& target, const Values& start,
                double constant = 0);

/// Rosenbrock's function.
Problem valley_from(const Values& start, const Values& lower = {}, const Values& upper = {});

/// Rosenbrock's function from its usual start.
Problem valley(std::size_t size);

/// The same valley, where some bounds hold at the minimum and one entry is frozen.
Problem fenced_valley(std::size_t size);

/// factor·(f + constant), of parameters that are `unit` times as large.
Problem in_units(const Problem& problem, double factor, double unit, double constant = 0);

/// Speeds in m/s, with a misfit of about 2e-6 at the start.
Values true_speeds();
Problem speeds();

/// Six speeds, six densities and six attenuations, which matter alike for their size. The start
/// holds those sizes.
Values true_materials();
Problem medium();

double longest_move(const Values& from, const Values& to, std::size_t first, std::size_t count);

/// A run that keeps every point that it evaluates.
struct Recorded {
  Recorded(Problem problem, const Minimization::Setup& setup)
      : run(recording(std::move(problem)), setup) {}

  Problem recording(Problem problem) {
    problem.objective = [this, inner = problem.objective](const Values& x, Values& gradient) {
      points.push_back(x);
      return values.emplace_back(inner(x, gradient));
    };
    return problem;
  }

  std::size_t repeats() const {
    return points.size() - std::set(points.begin(), points.end()).size();
  }

  std::vector<Values> points;
  Values values;
  Minimization run;
};

}  // namespace test
