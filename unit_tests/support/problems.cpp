#include "support/problems.hpp"

#include <cmath>

namespace test {

Values sequence(int count, const std::function<double(double)>& term) {
  Values all;
  for (int i = 0; i < count; ++i) all.push_back(term(i));
  return all;
}

Values times(Values values, double factor) {
  for (double& value : values) value *= factor;
  return values;
}

Problem squares(const Values& weights, const Values& target, const Values& start, double constant) {
  const Objective objective = [=](const Values& x, Values& gradient) {
    double total = 0;
    for (std::size_t i = 0; i < x.size(); ++i) {
      gradient[i] = 2 * weights[i] * (x[i] - target[i]);
      total += weights[i] * (x[i] - target[i]) * (x[i] - target[i]);
    }
    return constant + total;
  };
  const HessianProduct hessian = [=](const Values&, Values d) {
    for (std::size_t i = 0; i < d.size(); ++i) d[i] *= 2 * weights[i];
    return d;
  };
  const auto row = [=](const Values& x, std::size_t r, Values& d) {
    if (r == x.size()) return std::sqrt(2 * std::max(constant, 0.0));
    return (d[r] = std::sqrt(2 * weights[r])) * (x[r] - target[r]);
  };
  return {objective, start, {}, {},  {},
          hessian,   {},    {}, row, static_cast<std::int64_t>(start.size()) + 1};
}

Problem valley_from(const Values& start, const Values& lower, const Values& upper) {
  const HessianProduct hessian = [](const Values& x, const Values& d) {
    Values product(d.size());
    for (std::size_t i = 0; i + 1 < x.size(); ++i) {
      product[i] += (1200 * x[i] * x[i] - 400 * x[i + 1] + 2) * d[i] - 400 * x[i] * d[i + 1];
      product[i + 1] += 200 * d[i + 1] - 400 * x[i] * d[i];
    }
    return product;
  };
  const auto row = [](const Values& x, std::size_t r, Values& d) {
    const std::size_t i = r / 2;
    if (r % 2 == 1) return (d[i] = std::sqrt(2.0)) * (x[i] - 1);
    d[i] = -2 * std::sqrt(200.0) * x[i];
    return (d[i + 1] = std::sqrt(200.0)) * (x[i + 1] - x[i] * x[i]);
  };
  return {rosenbrock, start, lower, upper, {},
          hessian,    {},    {},    row,   2 * static_cast<std::int64_t>(start.size()) - 2};
}

Problem valley(std::size_t size) {
  Values start(size, 1);
  for (std::size_t i = 0; i < size; i += 2) start[i] = -1.2;
  return valley_from(start);
}

Problem fenced_valley(std::size_t size) {
  Problem problem = valley(size);
  problem.lower = Values(size, -1.5);
  problem.upper = Values(size, inf);
  for (std::size_t i = 2; i < size; i += 4) problem.upper[i] = 0.75;
  problem.lower[5] = problem.upper[5] = 1;
  return problem;
}

Problem in_units(const Problem& problem, double factor, double unit, double constant) {
  const Objective objective = [=](const Values& x, Values& gradient) {
    const double value = problem.objective(times(x, 1 / unit), gradient);
    gradient = times(gradient, factor / unit);
    return factor * (value + constant);
  };
  const HessianProduct hessian = [=](const Values& x, const Values& d) {
    return times(problem.hessian(times(x, 1 / unit), times(d, 1 / unit)), factor / unit);
  };
  const auto row = [=](const Values& x, std::int64_t r, Values& d) {
    if (r == problem.rows) return std::sqrt(2 * factor * std::max(constant, 0.0));
    const double residual = problem.row(times(x, 1 / unit), r, d);
    d = times(d, std::sqrt(factor) / unit);
    return std::sqrt(factor) * residual;
  };
  return {objective,
          times(problem.start, unit),
          times(problem.lower, unit),
          times(problem.upper, unit),
          {},
          hessian,
          {},
          {},
          row,
          problem.rows + 1};
}

Values true_speeds() {
  return sequence(20, [](double i) { return 3500 + 200 * std::sin(i); });
}

Problem speeds() {
  return squares(sequence(20, [](double i) { return 5e-13 * (1 + i); }), true_speeds(),
                 Values(20, 3500));
}

namespace {

double material_size(double i) { return i < 6 ? 3000 : i < 12 ? 2.5 : 1e-4; }

}  // namespace

Values true_materials() {
  return sequence(18, [](double i) { return material_size(i) * (1 + std::sin(i + 1) / 3); });
}

Problem medium() {
  return squares(
      sequence(18, [](double i) { return (2 + std::cos(i)) / std::pow(material_size(i), 2); }),
      true_materials(), sequence(18, material_size));
}

double longest_move(const Values& from, const Values& to, std::size_t first, std::size_t count) {
  double most = 0;
  for (std::size_t i = first; i < first + count; ++i)
    most = std::max(most, std::abs(to[i] - from[i]));
  return most;
}

}  // namespace test
