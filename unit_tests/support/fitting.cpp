#include "support/fitting.hpp"

#include <cmath>

namespace test {
namespace {

constexpr const char* part_names[] = {"a", "b"};

/// The first half of the unknowns, or the rest.
Values half_of(const Values& all, int part) {
  const auto middle = all.begin() + static_cast<std::ptrdiff_t>(all.size() / 2);
  return part == 0 ? Values(all.begin(), middle) : Values(middle, all.end());
}

/// A matrix if the count allows, after `first` if that is not negative.
Shape shape_for(std::int64_t count, std::int64_t first = -1) {
  std::vector<std::int64_t> extents(first < 0 ? 0 : 1, first);
  if (count > 2 && count % 2 == 0) extents.insert(extents.end(), {2, count / 2});
  if (count <= 2 || count % 2 != 0) extents.push_back(count);
  return extents;
}

}  // namespace

double RowProblem::objective(const Values& x) const {
  double total = 0;
  Values unused(x.size());
  for (std::int64_t r = 0; r < rows; ++r)
    total += (weights.empty() ? 1 : weights[r]) * std::pow(row(x, r, unused), 2) / 2;
  return total;
}

RowProblem valley_rows(std::int64_t size, double constant) {
  const auto row = [=](const Values& x, std::int64_t r, Values& derivatives) {
    const std::int64_t i = r / 2;
    if (i == size - 1) return constant;
    if (r % 2 == 1) return derivatives[i] = -1, 1 - x[i];
    derivatives[i] = -20 * x[i];
    derivatives[i + 1] = 10;
    return 10 * (x[i + 1] - x[i] * x[i]);
  };
  Values start(size, 1);
  start[0] = size == 2 ? -1.2 : 0.2;
  return {row, 2 * size - 1, start};
}

RowProblem decay_rows(double noise, std::int64_t rows) {
  const auto row = [=, errors = random_values(rows, 7)](const Values& x, std::int64_t r,
                                                        Values& derivatives) {
    const double t = 4 * static_cast<double>(r) / static_cast<double>(rows);
    const double decay = std::exp(-x[1] * t);
    derivatives[0] = decay;
    derivatives[1] = -x[0] * t * decay;
    derivatives[2] = 1;
    return x[0] * decay + x[2] - (2 * std::exp(-1.5 * t) + 0.5 + noise * errors[r]);
  };
  return {row, rows, {1, 1, 1}};
}

RowProblem linear_rows(std::int64_t rows, std::int64_t columns, std::uint64_t seed) {
  const auto row = [=, entries = random_values(rows * (columns + 1), seed)](
                       const Values& x, std::int64_t r, Values& derivatives) {
    const double* own = &entries[r * (columns + 1)];
    double residual = -own[columns];
    for (std::int64_t c = 0; c < columns; ++c) residual += (derivatives[c] = own[c]) * x[c];
    return residual;
  };
  return {row, rows, Values(columns)};
}

RowProblem rows_in_units(const RowProblem& problem, double factor, const Values& units) {
  RowProblem scaled = problem;
  for (Values* numbers : {&scaled.start, &scaled.lower, &scaled.upper}) {
    for (std::size_t i = 0; i < numbers->size(); ++i) (*numbers)[i] *= units[i];
  }
  scaled.row = [=, inner = problem.row](Values x, std::int64_t r, Values& derivatives) {
    for (std::size_t i = 0; i < x.size(); ++i) x[i] /= units[i];
    const double residual = inner(x, r, derivatives);
    for (std::size_t i = 0; i < x.size(); ++i) derivatives[i] *= factor / units[i];
    return factor * residual;
  };
  return scaled;
}

Fitting::Fitting(RowProblem given, Setup setup)
    : problem(std::move(given)),
      optimizer(Space(), setup.alone ? talweg::Communicator() : world(),
                talweg::Options("method=gauss_newton").update(setup.options)),
      setup_(std::move(setup)) {
  for (int part = 0; part < 2; ++part) {
    const Values start = half_of(problem.start, part);
    const Shape shape = shape_for(static_cast<std::int64_t>(start.size()));
    const auto own = [&](const Values& all) {
      return all.empty() ? talweg::Tensor() : Field(shape, setup_.type).set(half_of(all, part));
    };
    optimizer
        .add(part_names[part], values.emplace_back(shape, setup_.type, setup_.layout).set(start))
        .bounds(own(problem.lower), own(problem.upper));
  }
}

Values Fitting::point() const {
  Values all = values[0].get();
  for (const double entry : values[1].get()) all.push_back(entry);
  return all;
}

void Fitting::bind_rows(std::int64_t first, std::int64_t end, const Values& x, bool with_jacobian) {
  std::vector<Values> filled(4);
  for (std::int64_t r = first; r < end; ++r) {
    Values derivatives(x.size());
    filled[0].push_back(problem.row(x, r, derivatives));
    for (int part = 0; part < 2; ++part) {
      for (const double entry : half_of(derivatives, part))
        filled[1 + part].push_back(with_jacobian ? entry : nan);
    }
    filled[3].push_back(problem.weights.empty() ? 1 : problem.weights[r]);
  }
  if (bound_.empty() || bound_[0].size() != end - first) {
    bound_.clear();
    for (const Shape& shape : {Shape{end - first}, shape_for(values[0].size(), end - first),
                               shape_for(values[1].size(), end - first), Shape{end - first}})
      bound_.emplace_back(shape, setup_.type, setup_.layout);
  }
  optimizer.residuals(bound_[0].set(filled[0]));
  for (int part = 0; part < 2; ++part)
    optimizer.parameter(part_names[part]).jacobian(bound_[1 + part].set(filled[1 + part]));
  if (!problem.weights.empty()) optimizer.row_weights(bound_[3].set(filled[3]));
}

void Fitting::evaluate(bool with_jacobian) {
  const int count = setup_.alone ? 1 : ranks();
  const auto start_of = [&](std::int64_t r) {
    if (count > 2 && r == 2) r = 1;
    return problem.rows * r * (r + 1) / (count * (count + 1));
  };
  const int own = setup_.alone ? 0 : rank();
  const std::int64_t end = start_of(own + 1);
  const Values x = point();
  if (setup_.chunk == 0 || start_of(own) == end)
    return bind_rows(start_of(own), end, x, with_jacobian);
  for (std::int64_t first = start_of(own); first < end; first += setup_.chunk) {
    bind_rows(first, std::min(first + setup_.chunk, end), x, with_jacobian);
    optimizer.add_rows();
  }
}

const talweg::StepReport& Fitting::step() {
  jacobians += optimizer.wants_derivatives() ? 1 : 0;
  evaluate(optimizer.wants_derivatives());
  return report = optimizer.step();
}

const talweg::StepReport& Fitting::run(std::int64_t steps) {
  while (optimizer.step_count() < steps && step().running()) {
  }
  return report;
}

}  // namespace test
