// The calls of the C API for residuals and their Jacobian.

#include "bindings/c_support.hpp"
#include "core/tensors.hpp"

using namespace talweg;

namespace {

/// The collective call comes first, so that a mistake on one rank leaves no other waiting.
std::vector<double> standard_errors_of(Optimizer& opt, const char* name) {
  Uncertainty found = opt.uncertainty();
  const auto own = found.standard_errors.find(c::text(name));
  if (own == found.standard_errors.end())
    detail::fail(ErrorCode::invalid_argument, "there is no parameter ",
                 detail::quote(c::text(name)));
  return std::move(own->second);
}

}  // namespace

int talweg_set_residuals(talweg_optimizer* optimizer, const talweg_array* residuals) {
  return c::with_optimizer(
      optimizer, [&](Optimizer& opt) { opt.residuals(optimizer->place.tensor(residuals)); });
}

int talweg_set_jacobian(talweg_optimizer* optimizer, const char* name,
                        const talweg_array* jacobian) {
  return c::with_parameter(optimizer, name, [&](Parameter parameter) {
    parameter.jacobian(optimizer->place.tensor(jacobian));
  });
}

int talweg_set_row_weights(talweg_optimizer* optimizer, const talweg_array* weights) {
  return c::with_optimizer(
      optimizer, [&](Optimizer& opt) { opt.row_weights(optimizer->place.tensor(weights)); });
}

int talweg_wants_derivatives(talweg_optimizer* optimizer, int* wants) {
  return c::with_optimizer(optimizer, [&](Optimizer& opt) {
    c::required(wants, "the place for the answer") = opt.wants_derivatives() ? 1 : 0;
  });
}

int talweg_add_rows(talweg_optimizer* optimizer) {
  return c::with_optimizer(optimizer, [](Optimizer& opt) { opt.add_rows(); });
}

int talweg_standard_errors(talweg_optimizer* optimizer, const char* name, double* errors) {
  return c::with_optimizer(optimizer, [&](Optimizer& opt) {
    const std::vector<double> found = standard_errors_of(opt, name);
    std::copy(found.begin(), found.end(), &c::required(errors, "the place for the errors"));
  });
}

int talweg_standard_errors_array(talweg_optimizer* optimizer, const char* name,
                                 const talweg_array* errors) {
  return c::with_optimizer(optimizer, [&](Optimizer& opt) {
    const std::vector<double> found = standard_errors_of(opt, name);
    const c::Place host{};
    copy(host.execution(), host.tensor(errors),
         Tensor(found.data(), opt.parameter(c::text(name)).values().shape));
    host.fence();
  });
}

int talweg_covariance(talweg_optimizer* optimizer, int64_t count, double* covariance,
                      double* variance) {
  return c::with_optimizer(optimizer, [&](Optimizer& opt) {
    const Uncertainty found = opt.uncertainty();
    std::int64_t entries = 0;
    for (const auto& named : found.standard_errors) entries += detail::length(named.second);
    if (covariance != nullptr && count != entries)
      detail::fail(ErrorCode::invalid_argument, "the parameters have ", entries, " entries, not ",
                   count);
    if (covariance != nullptr)
      std::copy(found.covariance.begin(), found.covariance.end(), covariance);
    if (variance != nullptr) *variance = found.variance;
  });
}

int talweg_check_jacobian(talweg_optimizer* optimizer, int (*function)(void*), void* context,
                          const char* options, int* verdict) {
  return c::with_optimizer(optimizer, [&](Optimizer& opt) {
    std::function<void()> fill;
    if (function != nullptr) fill = [=] { c::check_callback(function(context)); };
    const JacobianReport report = opt.check_jacobian(fill, options);
    optimizer->jacobian_text = report.text();
    if (verdict != nullptr) *verdict = static_cast<int>(report.verdict);
  });
}
