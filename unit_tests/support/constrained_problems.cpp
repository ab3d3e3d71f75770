#include "support/constrained_problems.hpp"

#include <cmath>
#include <numeric>

namespace test {
namespace {

const Values cantilever_loads{61, 37, 19, 7, 1};

/// Σ weight·x^power.
Objective sum_of_powers(const Values& weights, double power) {
  return [=](const Values& x, Values& gradient) {
    double sum = 0;
    for (std::size_t i = 0; i < x.size(); ++i) {
      sum += weights[i] * std::pow(x[i], power);
      gradient[i] = power * weights[i] * std::pow(x[i], power - 1);
    }
    return sum;
  };
}

}  // namespace

Limit sum_within(const std::string& name, const Values& coefficients, double lower, double upper,
                 bool is_linear) {
  return {name, sum_of_powers(coefficients, 1), lower, upper, is_linear};
}

Limit ball(const std::string& name, const Values& centre, double radius) {
  return {name, squares(Values(centre.size(), 1), centre, centre).objective, -inf, radius * radius};
}

Problem two_balls() {
  Problem problem = squares({1, 1, 1}, {0, 0, 0}, {4, 3, 2});
  problem.lower = Values(3, 0);
  problem.upper = Values(3, 5);
  problem.constraints = {ball("first", {5, 2, 1}, 3), ball("second", {3, 4, 3}, 3)};
  return problem;
}

Problem cantilever() {
  Problem problem{sum_of_powers(Values(5, 0.0624), 1), Values(5, 5), Values(5, 1), Values(5, 10)};
  problem.constraints = {{"deflection", sum_of_powers(cantilever_loads, -3), -inf, 1}};
  return problem;
}

Values cantilever_answer() {
  Values roots;
  for (const double load : cantilever_loads) roots.push_back(std::pow(load, 0.25));
  return times(roots, std::cbrt(std::accumulate(roots.begin(), roots.end(), 0.0)));
}

Problem budgets(int size) {
  const auto count = static_cast<double>(size);
  const auto wave = [&](double pace) {
    return sequence(size, [=](double i) { return (1.1 + std::sin(pace * i)) / count; });
  };
  Problem problem{sum_of_powers(wave(1), -1), Values(size, 0.75), Values(size, 0.125),
                  Values(size, 0.875)};
  problem.lower[1] = problem.upper[1] = 0.75;
  Values first_third(size);
  std::fill_n(first_third.begin(), size / 3, 3 / count);
  problem.constraints = {sum_within("budget", wave(2), -inf, 0.55, true),
                         sum_within("range", first_third, 0.6875, 0.8125),
                         {"slack", sum_of_powers(wave(4), 2), -inf, 5},
                         {"squares", sum_of_powers(wave(3), 2), -inf, 0.35}};
  return problem;
}

Problem all_in_units(const Problem& problem, double objective, double factor, double unit,
                     double constant) {
  Problem scaled = in_units(problem, objective, unit, constant);
  scaled.constraints = problem.constraints;
  double own = 1;
  for (Limit& limit : scaled.constraints) {
    own *= factor;
    limit.function = in_units({limit.function, problem.start}, own, unit).objective;
    limit.lower *= own;
    limit.upper *= own;
  }
  return scaled;
}

}  // namespace test
