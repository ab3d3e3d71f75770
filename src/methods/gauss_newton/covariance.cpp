// With J's columns scaled to length 1, let C = (JᵀJ + λ·I)⁻¹ for a λ just above the square of J's
// error. Where the data determine an entry, C is that of λ = 0. And λ·Cᵢᵢ is the share of entry i
// that lies in directions which they do not determine, so those shares add up to the missing rank.

#include "methods/gauss_newton/covariance.hpp"

#include <cmath>

#include "core/errors.hpp"

namespace talweg::detail {
namespace {

/// Returns C, and sets λ.
HostVector scaled_inverse(Fit& fit, const HostVector& scales, double& damping) {
  damping = std::max({std::pow(3 * fit.jacobian_error(), 2), std::pow(30 * fit.precision(), 2),
                      fit.model.by_qr ? 1e-24 : 1e-15});
  while (fit.system.factor(scales, damping) == 0 && damping < 1) damping *= 10;
  return fit.system.inverse();
}

/// J's error tilts the undetermined directions towards the other entries, and 1/λ magnifies that.
/// Subtracting their part of λ·C² takes it out again. Only C's lower triangle is read or written.
void remove_leaks(HostVector& c, const std::vector<bool>& is_undetermined, double damping) {
  const std::int64_t n = length(is_undetermined);
  HostVector leak(n);
  for (std::int64_t k = 0; k < n; ++k) {
    if (!is_undetermined[k]) continue;
    for (std::int64_t i = 0; i < n; ++i)
      leak[i] = is_undetermined[i] ? 0 : c[std::max(i, k) * n + std::min(i, k)];
    for (std::int64_t i = 0; i < n; ++i) {
      const double factor = damping * leak[i];
      if (factor == 0) continue;
      for (std::int64_t j = 0; j <= i; ++j) c[i * n + j] -= factor * leak[j];
    }
  }
}

}  // namespace

Uncertainty find_uncertainty(Fit& fit, const BoundRows& rows) {
  const Linearization& model = fit.model;
  const std::int64_t n = fit.size();
  Uncertainty found;
  HostVector scales(n);
  std::vector<bool> is_held(n);
  std::int64_t free = 0;
  for (std::int64_t i = 0; i < n; ++i) {
    const Unknowns::Entry& entry = fit.unknowns[i];
    is_held[i] = fit.room(i) == 0 || entry.lower == entry.upper;
    if (is_held[i]) found.at_bounds.push_back(rows.column_name(i));
    scales[i] = is_held[i] || model.norms[i] == 0 ? 0 : 1 / model.norms[i];
    free += is_held[i] ? 0 : 1;
  }
  if (model.form != Form::parameters) {
    fail(ErrorCode::invalid_argument,
         "standard errors need form=parameters, and more rows than free "
         "unknowns; there are ",
         model.weighted_rows, " and ", free);
  }

  double damping = 0;
  found.covariance = scaled_inverse(fit, scales, damping);
  HostVector& c = found.covariance;
  // A larger λ also takes a larger share of the entries that the data do determine.
  const double least_share = std::max(std::min(1e-3, 0.1 / static_cast<double>(n)),
                                      std::min(10 * std::sqrt(damping), 0.05));
  double missing_rank = 0;
  std::vector<bool> is_undetermined(n);
  for (std::int64_t i = 0; i < n; ++i) {
    const double share = is_held[i] ? 0 : damping * c[i * n + i];
    is_undetermined[i] = share > least_share;
    if (is_undetermined[i]) found.undetermined.push_back(rows.column_name(i));
    missing_rank += share;
  }
  remove_leaks(c, is_undetermined, damping);
  found.degrees_of_freedom =
      std::max<std::int64_t>(model.weighted_rows - free + std::llround(missing_rank), 0);
  found.variance = found.degrees_of_freedom > 0
                       ? 2 * fit.state.objective() / static_cast<double>(found.degrees_of_freedom)
                       : Range::unbounded;
  for (std::int64_t i = 0; i < n; ++i) {
    for (std::int64_t j = 0; j <= i; ++j) {
      const bool is_unknown =
          is_undetermined[i] || is_undetermined[j] || std::isinf(found.variance);
      const double unknown = i == j ? Range::unbounded : StepReport::unknown;
      c[j * n + i] = c[i * n + j] = is_held[i] || is_held[j] ? 0
                                    : is_unknown
                                        ? unknown
                                        : found.variance * scales[i] * c[i * n + j] * scales[j];
    }
  }
  std::int64_t i = 0;
  for (const RowParameter& parameter : rows.parameters) {
    HostVector& errors = found.standard_errors[std::string(parameter.name)];
    for (; length(errors) < parameter.values.size(); ++i) errors.push_back(std::sqrt(c[i * n + i]));
  }
  return found;
}

}  // namespace talweg::detail
