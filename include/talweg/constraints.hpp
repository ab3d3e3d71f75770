#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <talweg/tensor.hpp>

namespace talweg {

namespace detail {
class Engine;
}

/// A handle on one named constraint, lower ≤ c(x) ≤ upper, valid while its optimizer lives. No call
/// is collective. docs/constraints.md shows how to use it.
class Constraint {
 public:
  /// Binds the array where steps find the derivatives of c by a parameter. It is shaped and typed
  /// like this rank's array of that parameter, and reduced over the ranks as the objective's
  /// gradient is. Without such an array, or with `{}`, those derivatives are zero.
  Constraint gradient(const std::string& parameter, const Tensor& gradient);

  /// Gives this rank's c(x) for the next step, which reduces it as it does the objective.
  Constraint value(double value);

  /// Makes the constraint linear: c(x) is the sum of coefficient times entry, over all ranks and
  /// over every parameter that has coefficients. They are shaped and typed like this rank's array,
  /// and copied. A linear constraint takes neither gradients nor values.
  Constraint coefficients(const std::string& parameter, const Tensor& coefficients);

  /// Changes the limits. The run carries on.
  Constraint bounds(double lower, double upper);

  /// The constraint's name.
  const std::string& name() const { return name_; }

 private:
  friend class Optimizer;
  Constraint(detail::Engine& engine, std::string name) : engine_(&engine), name_(std::move(name)) {}

  detail::Engine* engine_;
  std::string name_;
};

/// How one constraint stands at a solver's last accepted point.
struct ConstraintReport {
  std::string name;  ///< as it was added
  double value;      ///< c(x), reduced over the ranks
  /// λ in ∇f + Σ λ·∇c = 0. Raising the limit that holds by δ changes the best objective by −λ·δ.
  double multiplier;
  double violation;  ///< how far the value is outside the limits, or 0
  bool is_met;       ///< whether the violation is within `constraint_tolerance`
};

/// The reports of all constraints, in the order of their names. Copies are cheap, and never change.
class ConstraintReports {
 public:
  /// The container that holds the reports.
  using List = std::vector<ConstraintReport>;

  /// No reports.
  ConstraintReports() = default;

  /// Shares `list`.
  explicit ConstraintReports(std::shared_ptr<const List> list) : list_(std::move(list)) {}

  /// The number of constraints.
  std::size_t size() const { return list_ ? list_->size() : 0; }

  /// The first report.
  const ConstraintReport* begin() const { return list_ ? list_->data() : nullptr; }

  /// The end of the reports.
  const ConstraintReport* end() const { return begin() + size(); }

  /// The report of the constraint with that name. Throws if there is none.
  const ConstraintReport& operator[](std::string_view name) const;

 private:
  std::shared_ptr<const List> list_;
};

}  // namespace talweg
