#include "methods/gauss_newton/prior.hpp"

#include "kernels/copy.hpp"

namespace talweg::detail {

bool Prior::is_among(const BoundRows& rows) {
  return std::any_of(rows.parameters.begin(), rows.parameters.end(),
                     [](const RowParameter& one) { return static_cast<bool>(one.prior_mean); });
}

Prior::Prior(RowWorkspace& space, const BoundRows& callers) : space_(space), callers_(callers) {
  if (!is_among(callers)) return;
  all_ = callers;
  for (const RowParameter& parameter : callers.parameters) {
    const auto append = [&](HostVector& to, const Tensor& array, double fallback) {
      const HostVector own = array ? to_host<double>(space.executor, array)
                                   : HostVector(parameter.values.size(), fallback);
      to.insert(to.end(), own.begin(), own.end());
    };
    append(means_, parameter.prior_mean, 0);
    append(slopes_, parameter.prior_deviation, Range::unbounded);
  }
  for (double& slope : slopes_) slope = 1 / slope;
}

void Prior::move_to(const HostVector& point) {
  if (means_.empty()) return;
  all_ = callers_;
  if (space_.comm.rank() != 0) return;
  staged_.clear();
  for (std::size_t i = 0; i < point.size(); ++i)
    staged_.push_back(slopes_[i] * (point[i] - means_[i]));
  staged_.insert(staged_.end(), slopes_.begin(), slopes_.end());
  all_.prior = dense_tensor(space_.upload(buffer_, staged_.data(), length(staged_)).data,
                            ScalarType::float64, {2, length(point)}, space_.executor.memory());
  space_.executor.fence();
}

double Prior::objective(const HostVector& point) const {
  double squares = 0;
  for (std::size_t i = 0; i < means_.size(); ++i)
    squares += square(slopes_[i] * (point[i] - means_[i]));
  return squares / 2;
}

void Prior::add_to(RowTotals& totals, const HostVector& point) const {
  totals.objective += objective(point);
  for (const double slope : slopes_) {
    totals.rows += 1;
    totals.weighted_rows += slope > 0 ? 1 : 0;
  }
}

}  // namespace talweg::detail
