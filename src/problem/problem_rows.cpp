// The Problem's calls for residuals and their Jacobian.

#include "core/errors.hpp"
#include "problem/problem.hpp"

namespace talweg::detail {
namespace {

void check_row_array(const Executor& executor, const Tensor& array, const std::string& what) {
  executor.check_reachable(array, what);
  if (!is_real(array.type))
    fail(ErrorCode::invalid_argument, what, " is of ", array.type, ", not float32 or float64");
}

}  // namespace

void Problem::bind_residuals(const Tensor& residuals) {
  if (residuals) {
    check_row_array(executor_, residuals, "the array of residuals");
    if (residuals.rank() != 1 && (residuals.rank() != 2 || residuals.shape[1] != 2)) {
      fail(ErrorCode::invalid_argument, "the array of residuals is ", residuals.shape,
           "; it must have one axis, or be (rows, 2) for real and imaginary parts");
    }
  }
  rows_.residuals = residuals;
}

void Problem::bind_row_weights(const Tensor& weights) {
  if (weights) {
    check_row_array(executor_, weights, "the array of the rows' weights");
    if (weights.rank() != 1) {
      fail(ErrorCode::invalid_argument, "the array of the rows' weights is ", weights.shape,
           "; it must have one axis");
    }
  }
  rows_.weights = weights;
}

void Problem::bind_jacobian(Entry& entry, const Tensor& jacobian) {
  if (jacobian) check_row_array(executor_, jacobian, concat("the Jacobian of ", quote(entry.name)));
  entry.jacobian = jacobian;
}

const BoundRows& Problem::rows() {
  rows_.parameters.resize(entries().size());
  auto parameter = rows_.parameters.begin();
  for (Entry* entry : entries_) {
    *parameter = {entry->name, entry->values, entry->jacobian, {}, {}, entry->scales,
                  {},          &entry->step};
    if (entry->has_logarithms()) parameter->exponentials = entry->values;
    parameter->log_flags = entry->log_flags;
    parameter->prior_mean = entry->prior_mean;
    parameter->prior_deviation = entry->prior_deviation;
    if (entry->bounds) parameter->lower = entry->bounds->lower;
    if (entry->bounds) parameter->upper = entry->bounds->upper;
    if (entry->has_current_state() && !entry->variant().state_names.empty()) {
      parameter->state = entry->values;
      parameter->state.data = entry->state.first.get();
      parameter->state.strides = entry->state.strides;
    }
    ++parameter;
  }
  return rows_;
}

}  // namespace talweg::detail
