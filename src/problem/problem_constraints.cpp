// The Problem's calls for constraints.

#include <cmath>

#include "core/errors.hpp"
#include "core/hash.hpp"
#include "kernels/inspect.hpp"
#include "problem/bounds.hpp"
#include "problem/problem.hpp"

namespace talweg::detail {
namespace {

/// The solvers keep dense matrices with a row for each constraint.
constexpr std::int64_t most_constraints = 2000;

std::string title_of(const BoundConstraint& constraint) {
  return concat("constraint ", quote(constraint.name));
}

bool is_same_view(const Tensor& a, const Tensor& b) {
  return a.data == b.data && a.strides == b.strides && a.type == b.type;
}

}  // namespace

void set_limits(BoundConstraint& constraint, double lower, double upper) {
  const bool holds_a_number =
      lower <= upper && lower < Range::unbounded && upper > -Range::unbounded;
  if (!holds_a_number) {
    fail(ErrorCode::invalid_argument, "the limits of ", title_of(constraint), " are [", lower, ", ",
         upper, "], which holds no finite number");
  }
  constraint.lower = lower;
  constraint.upper = upper;
}

void set_value(BoundConstraint& constraint, double value) {
  if (constraint.is_linear)
    fail(ErrorCode::invalid_argument, title_of(constraint),
         " has coefficients, so Talweg works out its value");
  constraint.own_value = value;
}

void Problem::add_constraint(const std::string& name, double lower, double upper) {
  check_name(name);
  BoundConstraint added{name, lower, upper};
  set_limits(added, lower, upper);
  const auto place = std::find_if(constraints_.begin(), constraints_.end(), [&](const auto& other) {
    return !NaturalOrder()(other.name, name);
  });
  if (place != constraints_.end() && place->name == name)
    fail(ErrorCode::invalid_argument, "there is already a ", title_of(added),
         "; choose another name, or change its bounds");
  if (length(constraints_) == most_constraints)
    fail(ErrorCode::invalid_argument, title_of(added), " is one more than the ", most_constraints,
         " that an optimizer takes; combine many limits into one, for example by a p-norm");
  if (method().takes.inequalities && solver_->has_begun())
    fail(ErrorCode::invalid_argument, title_of(added), " is new to the run of ", method().name,
         "; call restart() first");
  for (Entry* entry : entries())
    entry->constraint_arrays.emplace(entry->constraint_arrays.begin() +
                                     (place - constraints_.begin()));
  constraints_.insert(place, std::move(added));
}

BoundConstraint& Problem::constraint(const std::string& name) {
  for (BoundConstraint& constraint : constraints_) {
    if (constraint.name == name) return constraint;
  }
  std::vector<std::string_view> names;
  for (const BoundConstraint& constraint : constraints_) names.emplace_back(constraint.name);
  const std::string_view near = closest(name, names);
  fail(ErrorCode::invalid_argument, "there is no constraint ", quote(name),
       near.empty() ? "; add it first" : concat("; did you mean ", quote(near), "?"));
}

bool Problem::bind_constraint_gradient(const BoundConstraint& constraint, Entry& entry,
                                       const Tensor& gradient) {
  if (constraint.is_linear)
    fail(ErrorCode::invalid_argument, title_of(constraint),
         " has coefficients, so it takes no gradient");
  const Tensor own = entry.owns_nothing() ? Tensor() : gradient;
  if (own) {
    const std::string what =
        concat("the gradient of ", title_of(constraint), " by ", quote(entry.name));
    executor_.check_reachable(own, what);
    check_alike(own, what, entry.values, "the parameter");
  }
  return !is_same_view(
      std::exchange(entry.constraint_arrays[&constraint - constraints_.data()], own), own);
}

void Problem::set_coefficients(BoundConstraint& constraint, Entry& entry,
                               const Tensor& coefficients) {
  const std::int64_t index = &constraint - constraints_.data();
  if (!constraint.is_linear && has_array_for(index))
    fail(ErrorCode::invalid_argument, title_of(constraint),
         " has a gradient, so it takes no coefficients");
  entry.constraint_arrays[index] =
      copy_finite(executor_, entry, coefficients, concat("coefficients in ", title_of(constraint)));
  constraint.is_linear = true;
  constraint.own_value.reset();
  entry.replicas_compared = false;
  entry.coefficients_checksum = 0;
  for (std::size_t k = 0; k < constraints_.size(); ++k) {
    const Tensor& array = entry.constraint_arrays[k];
    if (constraints_[k].is_linear && array)
      entry.coefficients_checksum +=
          Hash().text(constraints_[k].name).word(checksum(executor_, array)).value();
  }
}

bool Problem::has_array_for(std::int64_t constraint) {
  return std::any_of(entries().begin(), entries().end(), [&](const Entry* entry) {
    return static_cast<bool>(entry->constraint_arrays[constraint]);
  });
}

}  // namespace talweg::detail
