#include "support/minimization.hpp"

#include <cmath>

namespace test {

double rosenbrock(const Values& x, Values& gradient) {
  double total = 0;
  for (std::size_t i = 0; i + 1 < x.size(); ++i) {
    const double valley = x[i + 1] - x[i] * x[i];
    total += 100 * valley * valley + (1 - x[i]) * (1 - x[i]);
    gradient[i] -= 400 * valley * x[i] + 2 * (1 - x[i]);
    gradient[i + 1] += 200 * valley;
  }
  return total;
}

namespace {

bool fits(const Problem& problem, const Minimization::Setup& setup) {
  return problem.constraints.empty() && setup.options.find("gauss_newton") != std::string::npos;
}

}  // namespace

Minimization::Minimization(Problem given, const Setup& setup)
    : problem(std::move(given)),
      optimizer(Space(), setup.alone ? talweg::Communicator() : world(),
                talweg::Options(fits(problem, setup) ? "" : "method=lbfgs gradient_reduction=none")
                    .update(setup.options)),
      alone_(setup.alone),
      is_fit_(fits(problem, setup)) {
  for (std::int64_t r = alone_ ? 0 : rank(); is_fit_ && r < problem.rows; r += alone_ ? 1 : ranks())
    own_rows_.push_back(r);
  const auto row_count = static_cast<std::int64_t>(own_rows_.size());
  const std::size_t parts = setup.kinds.size();
  for (std::size_t k = 0; k < parts; ++k) {
    const auto first = static_cast<std::int64_t>(problem.start.size() * k / parts);
    const auto count = static_cast<std::int64_t>(problem.start.size() * (k + 1) / parts) - first;
    Piece& piece =
        pieces.emplace_back(is_fit_ ? Kind::replicated : setup.kinds[k],
                            count % 3 == 0 && !is_fit_ ? Shape{count / 3, 3} : Shape{count},
                            alone_ ? 0 : rank(), alone_ ? 1 : ranks(), setup.split * 100 + k);
    for (std::int64_t& element : piece.elements) element += first;
    const ScalarType type = setup.types[k % setup.types.size()];
    const auto own = [&](const Values& whole) {
      return whole.empty() ? talweg::Tensor() : Field(piece.shape, type).set(piece.of(whole));
    };
    values.emplace_back(piece.shape, type, layouts[(setup.split + k - 1) % 5])
        .set(piece.of(problem.start));
    gradients.emplace_back(piece.shape, type, layouts[(setup.split - 1) * (k + rank()) % 5]);
    talweg::Parameter added =
        optimizer
            .add("p" + std::to_string(k), values.back(),
                 is_fit_ ? talweg::Tensor() : gradients.back(), piece.distribution)
            .bounds(own(problem.lower), own(problem.upper))
            .weights(own(problem.weights));
    if (is_fit_) added.jacobian(rows_.emplace_back(Shape{row_count, count}, setup.types[0]));
  }
  if (is_fit_) optimizer.residuals(rows_.emplace_back(Shape{row_count}, setup.types[0]));
  for (const Limit& limit : problem.constraints) {
    talweg::Constraint constraint = optimizer.add_constraint(limit.name, limit.lower, limit.upper);
    Values coefficients(problem.start.size());
    if (limit.is_linear) limit.function(problem.start, coefficients);
    std::vector<Field>& fields = constraint_gradients_.emplace_back();
    for (std::size_t k = 0; k < parts; ++k) {
      const Layout layout = layouts[(setup.split + k + constraint_gradients_.size()) % 5];
      const Field& field = fields.emplace_back(pieces[k].shape, values[k].tensor().type, layout)
                               .set(pieces[k].of(coefficients));
      const std::string name = "p" + std::to_string(k);
      limit.is_linear ? constraint.coefficients(name, field) : constraint.gradient(name, field);
    }
  }
}

void Minimization::give_constraints(bool with_gradients) {
  const Values x = problem.constraints.empty() ? Values() : point();
  for (std::size_t c = 0; c < problem.constraints.size(); ++c) {
    const Limit& limit = problem.constraints[c];
    if (limit.is_linear) continue;
    Values gradient(x.size());
    optimizer.constraint(limit.name).value(limit.function(x, gradient));
    if (!optimizer.wants_derivatives()) gradient.assign(x.size(), nan);
    for (std::size_t k = 0; k < pieces.size() && with_gradients; ++k)
      constraint_gradients_[c][k].set(pieces[k].of(gradient));
  }
}

Values Minimization::point() const { return joined(values); }

Values Minimization::joined(const std::vector<Field>& fields) const {
  Values whole(problem.start.size());
  for (std::size_t k = 0; k < pieces.size(); ++k) {
    if (!alone_ && rank() > 0 && std::holds_alternative<talweg::Replicated>(pieces[k].distribution))
      continue;
    const Values own = fields[k].get();
    for (std::size_t i = 0; i < own.size(); ++i) whole[pieces[k].elements[i]] = own[i];
  }
  return alone_ ? whole : sum_over_ranks(whole);
}

void Minimization::fill_rows(const Values& x, bool has_failed) const {
  std::vector<Values> filled(rows_.size());
  for (const std::int64_t r : own_rows_) {
    Values derivatives(x.size());
    const double residual = problem.row(x, r, derivatives);
    filled.back().push_back(has_failed ? nan : residual);
    for (std::size_t k = 0; k < pieces.size(); ++k) {
      for (const double entry : pieces[k].of(derivatives))
        filled[k].push_back(optimizer.wants_derivatives() ? entry : nan);
    }
  }
  for (std::size_t k = 0; k < rows_.size(); ++k) rows_[k].set(filled[k]);
}

const talweg::StepReport& Minimization::take(double value) {
  return report = is_fit_ ? optimizer.step() : optimizer.step(value);
}

double Minimization::evaluate() const {
  Values gradient(problem.start.size());
  const Values x = point();
  const double value = problem.objective(x, gradient);
  if (is_fit_) fill_rows(x, !std::isfinite(value));
  if (optimizer.request() == talweg::Request::values) gradient.assign(gradient.size(), nan);
  for (std::size_t k = 0; k < pieces.size(); ++k) gradients[k].set(pieces[k].of(gradient));
  return value;
}

void Minimization::multiply(talweg::Request request,
                            const std::map<std::string, talweg::ProductArrays>& arrays) const {
  std::vector<Field> own;
  for (std::size_t k = 0; k < pieces.size(); ++k) {
    const Field& field = own.emplace_back(pieces[k].shape, values[k].tensor().type);
    if (field.size() > 0)
      talweg::copy(Space(), field, arrays.at("p" + std::to_string(k)).direction);
  }
  const Values direction = joined(own);
  const Values product = request == talweg::Request::product ? problem.hessian(point(), direction)
                                                             : problem.preconditioner(direction);
  for (std::size_t k = 0; k < pieces.size(); ++k) {
    if (own[k].size() > 0)
      talweg::copy(Space(), arrays.at("p" + std::to_string(k)).product,
                   own[k].set(pieces[k].of(product)));
  }
}

void Minimization::give_functions() {
  optimizer.curvature_product(
      [this](const auto& arrays) { multiply(talweg::Request::product, arrays); });
  if (problem.preconditioner)
    optimizer.preconditioner(
        [this](const auto& arrays) { multiply(talweg::Request::preconditioner, arrays); });
}

const talweg::StepReport& Minimization::step() {
  const talweg::Request request = optimizer.request();
  if (request != talweg::Request::product && request != talweg::Request::preconditioner) {
    give_constraints();
    return take(evaluate());
  }
  multiply(request, optimizer.request_arrays());
  return report = optimizer.step();
}

const talweg::StepReport& Minimization::run(std::int64_t steps) {
  while (optimizer.step_count() < steps && step().running()) {
  }
  return report;
}

}  // namespace test
