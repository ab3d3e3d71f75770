#include "algebra/sizes.hpp"

#include <algorithm>
#include <cmath>

namespace talweg::detail {
namespace {

/// A parameter that shrinks towards 0 keeps this share of its start size.
constexpr double least_share_of_start = 1e-3;

double or_one(double size) { return size > 0 ? size : 1; }

}  // namespace

Sizes::Sizes(Vectors& vectors, SearchKernels& kernels, const std::vector<Batch>& batches)
    : vectors_(vectors),
      kernels_(kernels),
      parameters_(kernels.parameters()),
      sizes_(parameters_.size()),
      has_weights_(batches.front().has_weights),
      has_scale_arrays_(batches.front().has_scales) {
  for (const Batch& batch : batches) {
    if (batch.type == ScalarType::float32) precision_ = std::numeric_limits<float>::epsilon();
  }
}

void Sizes::read_options() {
  if (has_scale_arrays_ && !std::exchange(knows_scale_arrays_, true)) {
    kernels_.run(SearchPass::scales);
    const std::vector<double>& scales = vectors_.largest_by_parameter({Vector::work});
    for (std::size_t i = 0; i < parameters_.size(); ++i) sizes_[i].array_scale = scales[i];
  }
  is_scaled_ = has_scale_arrays_;
  std::vector<ParameterMetric>& metrics = kernels_.metrics();
  for (std::size_t i = 0; i < parameters_.size(); ++i) {
    const KernelOptions& options = parameters_[i]->options;
    sizes_[i].scale = options.scale;
    metrics[i].max_step = options.max_step > 0 ? options.max_step : Range::unbounded;
    is_scaled_ = is_scaled_ || !is_automatic(sizes_[i].scale);
  }
  fill_metrics();
}

double Sizes::typical(std::size_t index) const {
  const Measured& own = sizes_[index];
  if (own.array_scale > 0) return own.array_scale;
  return is_automatic(own.scale) ? parameters_[index]->progress.scalar : own.scale;
}

void Sizes::fill_metrics() {
  double most = 0;
  for (std::size_t i = 0; i < parameters_.size(); ++i) most = std::max(most, or_one(typical(i)));
  common_factor_ = is_scaled_ ? 1 / most : 1;
  is_uniform_ = !has_weights_ && !has_scale_arrays_;
  for (std::size_t i = 0; i < parameters_.size(); ++i) {
    ParameterMetric& metric = kernels_.metrics()[i];
    const bool is_number = is_scaled_ && sizes_[i].array_scale == 0;
    metric.factor = is_number ? or_one(typical(i)) / most : common_factor_;
    metric.relative_factor = 1 / most;
    metric.typical = or_one(typical(i));
    metric.largest =
        std::max(sizes_[i].largest, least_share_of_start * parameters_[i]->progress.scalar);
    is_uniform_ = is_uniform_ && metric.factor == 1;
  }
}

void Sizes::measure_start() {
  kernels_.run(SearchPass::widths);
  const std::vector<double>& found =
      vectors_.largest_by_parameter({Vector::accepted, Vector::work});
  for (std::size_t i = 0; i < parameters_.size(); ++i) {
    const double largest = sizes_[i].largest = found[i];
    const double width = found[parameters_.size() + i];
    const bool has_box = width > 0 && width < no_bound;
    parameters_[i]->progress.scalar =
        has_box && (width < largest || largest == 0) ? width : largest;
  }
  fill_metrics();
}

void Sizes::start_measuring() {
  using V = Vector;
  if (!has_scale_arrays_) return vectors_.start_largest({V::accepted, V::direction});
  kernels_.run(SearchPass::over_scale);
  vectors_.start_largest({V::accepted, V::direction, V::work});
}

void Sizes::finish_measuring() {
  const std::vector<double>& found = vectors_.finish_largest_by_parameter();
  const std::size_t count = parameters_.size();
  for (std::size_t i = 0; i < count; ++i) {
    Measured& own = sizes_[i];
    own.largest = found[i];
    own.move = found[count + i];
    own.scaled_move = has_scale_arrays_ ? found[2 * count + i] : 0;
  }
  fill_metrics();
}

bool Sizes::adopt_new_sizes() {
  bool has_new_size = false;
  for (std::size_t i = 0; i < parameters_.size(); ++i) {
    const Measured& own = sizes_[i];
    // Beside parameters with scales, a new size would change H₀ under the history.
    if (parameters_[i]->progress.scalar > 0 || own.largest == 0 || is_scaled_) continue;
    parameters_[i]->progress.scalar = own.largest;
    has_new_size = true;
  }
  if (has_new_size) fill_metrics();
  return has_new_size;
}

void Sizes::stretch(double factor) {
  for (Measured& own : sizes_) {
    own.move *= factor;
    own.scaled_move *= factor;
  }
}

double Sizes::length() const {
  double most = 0;
  for (std::size_t i = 0; i < parameters_.size(); ++i) {
    const Measured& own = sizes_[i];
    most = std::max(most, own.array_scale > 0 ? own.scaled_move : own.move / or_one(typical(i)));
  }
  return most;
}

double Sizes::reach() const {
  double most = 0;
  for (std::size_t i = 0; i < parameters_.size(); ++i) {
    const double size = kernels_.metrics()[i].largest;
    const double move = sizes_[i].move;
    if (move > 0) most = std::max(most, move / (size > 0 ? size : move));
  }
  return most;
}

double Sizes::finest_reach() {
  kernels_.run(SearchPass::over_value);
  return vectors_.largest(Vector::work);
}

double Sizes::least_step() const {
  double least = Range::unbounded;
  for (const Measured& own : sizes_) {
    if (own.move > 0) least = std::min(least, precision_ * own.largest / own.move);
  }
  return least;
}

double Sizes::longest_step() const {
  double least = Range::unbounded;
  for (std::size_t i = 0; i < parameters_.size(); ++i)
    least = std::min(least, kernels_.metrics()[i].max_step / sizes_[i].move);
  return least;
}

double Sizes::first_step(double share, double objective, double slope) {
  double step = share / length();
  bool lacks_size = false;
  for (std::size_t i = 0; i < parameters_.size(); ++i) {
    const Measured& own = sizes_[i];
    const bool is_given = own.array_scale > 0 || !is_automatic(own.scale);
    lacks_size = lacks_size || (own.largest == 0 && own.move > 0 && !is_given);
  }
  // Zeros say nothing of their unit, but a misfit cannot fall below 0.
  if (lacks_size && objective > 0)
    step = std::min(step, std::max(objective / -slope, 1e-30 * step));
  if (is_scaled_ || lacks_size) return step;

  // One array may mix units. Then the entries that the gradient weighs most set the size.
  kernels_.run(SearchPass::magnitudes);
  const double weighed = vectors_.dot(Vector::gradient, Vector::work);
  // If the objective hardly feels them, they are only what rounding has left of zeros.
  const double least = weighed > 1e-6 * std::abs(objective) ? 0 : 1e-9 * step;
  return weighed > 0 ? std::clamp(share * weighed / -slope, least, step) : step;
}

double Sizes::growth(double step) const {
  double most = 0;
  for (std::size_t i = 0; i < parameters_.size(); ++i) {
    const Measured& own = sizes_[i];
    most = std::max(most, (own.largest + step * own.move) / or_one(typical(i)));
  }
  return most;
}

bool Sizes::is_out_of_range(double step) const {
  // A few more strides would overflow.
  const double limit = precision_ > 1e-10 ? 1e33 : 1e300;
  const auto is_huge = [&](const Measured& own) { return own.largest + step * own.move > limit; };
  const double most = growth(step);
  return most > 1e30 || (most > 1e3 && std::any_of(sizes_.begin(), sizes_.end(), is_huge));
}

bool Sizes::is_boxed() {
  kernels_.run(SearchPass::widths);
  return vectors_.largest(Vector::work) < no_bound;
}

}  // namespace talweg::detail
