#pragma once

#include "solvers/rows/bound_rows.hpp"
#include "solvers/rows/workspace.hpp"

namespace talweg::detail {

/// The numbers of a parameter's own type that are nearest to its two bounds, from within.
std::pair<double, double> bounds_in_type(const ParameterStep& step, bool is_float);

/// All parameters as one vector on the host, in the order of the Jacobian's columns.
class Unknowns {
 public:
  /// What the caller has said of one entry. The bounds are numbers of the entry's own type.
  struct Entry {
    double lower, upper;
    double scale;     ///< 0 if the caller has given none
    double max_step;  ///< infinite if there is no limit
    bool is_float;

    /// The nearest number of the entry's type within [from, to]. That range must hold one.
    double nearest(double value, double from, double to) const;
    double nearest(double value) const { return nearest(value, lower, upper); }

    /// The range that the bounds, `max_step` and `distance` leave around a feasible value.
    std::pair<double, double> range_around(double value, double distance = Range::unbounded) const;
  };

  /// Copies the arrays of bounds and scales, so it must be made anew when those change.
  Unknowns(RowWorkspace& space, const BoundRows& rows);

  /// Takes in the options and the bounds that are single numbers, which may change at any step.
  void read_options(bool rounds_inward = true);

  std::int64_t size() const { return length(entries_); }
  const Entry& operator[](std::int64_t i) const { return entries_[i]; }

  /// The machine epsilon of the least precise parameter.
  double precision() const { return precision_; }

  /// Both wait. `array` is the parameters' values, or their state.
  void read(HostVector& point, Tensor RowParameter::*array = &RowParameter::values);
  void write(const HostVector& point, Tensor RowParameter::*array = &RowParameter::values);

  /// The same with other arrays, one for each parameter.
  void read(HostVector& point, const std::vector<Tensor>& arrays);
  void write(const HostVector& point, const std::vector<Tensor>& arrays);

  /// Whether the point is finite, and within the bounds.
  bool holds(const HostVector& point) const;

  /// Adds one to each parameter's count of updates.
  void count_update();

 private:
  template <class ArrayOf>
  void read_arrays(HostVector& point, const ArrayOf& array_of);
  template <class ArrayOf>
  void write_arrays(const HostVector& point, const ArrayOf& array_of);

  RowWorkspace& space_;
  const BoundRows& rows_;
  std::vector<Entry> entries_;
  double precision_ = std::numeric_limits<double>::epsilon();
};

}  // namespace talweg::detail
