#pragma once

// What one launch of a network's kernel is to do.

#include <talweg/evaluator.hpp>

#include "network/streams.hpp"

namespace talweg::detail {

/// One of the caller's arrays, as (point, residual, term, feature). An axis that it lacks has the
/// stride 0.
struct PointArray {
  void* data = nullptr;
  ScalarType type = ScalarType::none;
  std::int64_t by_point = 0, by_residual = 0, by_term = 0, by_feature = 0;

  KOKKOS_FUNCTION bool is_given() const { return type != ScalarType::none; }

  KOKKOS_FUNCTION bool has_classes() const {
    return type == ScalarType::int32 || type == ScalarType::int64;
  }

  /// Calls `work(address)` with the typed address of a real at that offset.
  template <class Work>
  KOKKOS_FORCEINLINE_FUNCTION void with_reals(std::int64_t offset, const Work& work) const {
    if (type == ScalarType::float32) {
      work(static_cast<float*>(data) + offset);
    } else {
      work(static_cast<double*>(data) + offset);
    }
  }

  KOKKOS_FUNCTION double number(std::int64_t point, std::int64_t feature) const {
    const std::int64_t at = point * by_point + feature * by_feature;
    if (type == ScalarType::float32) return static_cast<const float*>(data)[at];
    if (type == ScalarType::float64) return static_cast<const double*>(data)[at];
    if (type == ScalarType::int32) return static_cast<const std::int32_t*>(data)[at];
    return static_cast<double>(static_cast<const std::int64_t*>(data)[at]);
  }
};

/// What follows the forward pass, and so what Job::data holds.
enum class Goal {
  results,        ///< they are written to `data`
  squares,        ///< `data` has the targets
  cross_entropy,  ///< `data` has classes or probabilities
  residuals,      ///< `data` has the residuals, and `slopes` their derivatives
  cotangents,     ///< `data` has those of the terms
};

/// A point's probabilities must add up to 1 within this.
inline constexpr double probability_slack = 1e-2;

struct Job {
  Goal goal = Goal::results;
  StreamArrays streams{};
  PointArray inputs, data, slopes, input_cotangents;
  std::int64_t count = 0;  ///< of the points
  int residuals = 0;       ///< of each point

  /// The gradient of the sum of the points' losses, times `factor`, is filled or added.
  bool wants_gradient = false, adds = false;
  double factor = 1;

  /// For K-FAC: whether to sum each layer's two factors over the points.
  bool wants_factors = false;
  std::uint32_t probe_seed = 0;

  /// For least squares: residual r of point p is row r·count + p. The Jacobian is column-major.
  /// Both are multiplied by `row_factor`.
  void *rows = nullptr, *jacobian = nullptr;
  std::int64_t column_stride = 0;
  double row_factor = 1;

  double mean_factor() const { return count > 0 ? 1 / static_cast<double>(count) : 0; }

  KOKKOS_FUNCTION bool goes_back() const {
    return wants_gradient || wants_factors || jacobian != nullptr;
  }
};

}  // namespace talweg::detail
