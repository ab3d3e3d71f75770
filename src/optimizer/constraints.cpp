// The public calls for constraints.

#include <talweg/optimizer.hpp>

#include "optimizer/engine.hpp"

namespace talweg {

using detail::Stale;

Constraint Optimizer::add_constraint(const std::string& name, double lower, double upper) {
  engine_->edit([&](detail::Problem& problem) {
    problem.add_constraint(name, lower, upper);
    return Stale::pipeline;
  });
  return {*engine_, name};
}

Constraint Optimizer::constraint(const std::string& name) {
  engine_->query(false,
                 [&](detail::Problem& problem) { return problem.constraint(name).is_linear; });
  return {*engine_, name};
}

Constraint Constraint::gradient(const std::string& parameter, const Tensor& gradient) {
  engine_->edit([&](detail::Problem& problem) {
    const detail::BoundConstraint& constraint = problem.constraint(name_);
    return problem.bind_constraint_gradient(constraint, problem.at(parameter), gradient)
               ? Stale::pipeline
               : Stale::nothing;
  });
  return *this;
}

Constraint Constraint::value(double value) {
  engine_->edit([&](detail::Problem& problem) {
    detail::set_value(problem.constraint(name_), value);
    return Stale::nothing;
  });
  return *this;
}

Constraint Constraint::coefficients(const std::string& parameter, const Tensor& coefficients) {
  engine_->edit([&](detail::Problem& problem) {
    detail::BoundConstraint& constraint = problem.constraint(name_);
    problem.set_coefficients(constraint, problem.at(parameter), coefficients);
    return Stale::pipeline;
  });
  return *this;
}

Constraint Constraint::bounds(double lower, double upper) {
  engine_->edit([&](detail::Problem& problem) {
    detail::set_limits(problem.constraint(name_), lower, upper);
    return Stale::pipeline;
  });
  return *this;
}

}  // namespace talweg
