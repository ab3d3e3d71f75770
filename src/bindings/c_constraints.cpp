// The calls of the C API for constraints.

#include "bindings/c_support.hpp"

using namespace talweg;

namespace {

/// Runs `work(constraint)` on one of the optimizer's constraints, and waits for its kernels.
template <class Work>
int with_constraint(talweg_optimizer* handle, const char* name, const Work& work) noexcept {
  return c::with_optimizer(handle, [&](Optimizer& opt) { work(opt.constraint(c::text(name))); });
}

Tensor like_parameter(talweg_optimizer* handle, const char* name, const void* data) {
  return handle->place.like(handle->object->parameter(c::text(name)).values(), data);
}

}  // namespace

int talweg_add_constraint(talweg_optimizer* optimizer, const char* constraint, double lower,
                          double upper) {
  return c::with_optimizer(
      optimizer, [&](Optimizer& opt) { opt.add_constraint(c::text(constraint), lower, upper); });
}

int talweg_set_constraint_bounds(talweg_optimizer* optimizer, const char* constraint, double lower,
                                 double upper) {
  return with_constraint(optimizer, constraint, [&](Constraint own) { own.bounds(lower, upper); });
}

int talweg_set_constraint_gradient(talweg_optimizer* optimizer, const char* constraint,
                                   const char* name, const void* gradient) {
  return with_constraint(optimizer, constraint, [&](Constraint own) {
    own.gradient(c::text(name), like_parameter(optimizer, name, gradient));
  });
}

int talweg_set_constraint_gradient_array(talweg_optimizer* optimizer, const char* constraint,
                                         const char* name, const talweg_array* gradient) {
  return with_constraint(optimizer, constraint, [&](Constraint own) {
    own.gradient(c::text(name), optimizer->place.tensor(gradient));
  });
}

int talweg_set_constraint_coefficients(talweg_optimizer* optimizer, const char* constraint,
                                       const char* name, const void* coefficients) {
  return with_constraint(optimizer, constraint, [&](Constraint own) {
    own.coefficients(c::text(name), like_parameter(optimizer, name, coefficients));
  });
}

int talweg_set_constraint_coefficients_array(talweg_optimizer* optimizer, const char* constraint,
                                             const char* name, const talweg_array* coefficients) {
  return with_constraint(optimizer, constraint, [&](Constraint own) {
    own.coefficients(c::text(name), optimizer->place.tensor(coefficients));
  });
}

int talweg_set_constraint_value(talweg_optimizer* optimizer, const char* constraint, double value) {
  return with_constraint(optimizer, constraint, [&](Constraint own) { own.value(value); });
}

int talweg_constraint_report(talweg_optimizer* optimizer, const char* constraint, double* value,
                             double* multiplier, double* violation) {
  return c::with_optimizer(optimizer, [&](Optimizer&) {
    const ConstraintReport& report = optimizer->report.constraints[c::text(constraint)];
    if (value != nullptr) *value = report.value;
    if (multiplier != nullptr) *multiplier = report.multiplier;
    if (violation != nullptr) *violation = report.violation;
  });
}

int talweg_constraint_is_met(talweg_optimizer* optimizer, const char* constraint, int* is_met) {
  return c::with_optimizer(optimizer, [&](Optimizer&) {
    c::required(is_met, "the place for the answer") =
        optimizer->report.constraints[c::text(constraint)].is_met ? 1 : 0;
  });
}
