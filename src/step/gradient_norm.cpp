#include "step/gradient_norm.hpp"

#include <cmath>

#include "algebra/parameter_kernel.hpp"
#include "kernels/sum_each.hpp"

namespace talweg::detail {

/// The sums of squares of one Batch.
class GradientNorm::SquareSums {
 public:
  virtual ~SquareSums() = default;

  /// Queues the sums of the squares of `factor` times the gradients. If `clip_factor` is not 0, an
  /// entry that is still too large for its method after clipping counts as NaN.
  virtual void run(double factor, double clip_factor) = 0;

  virtual void follow_gradients() = 0;

  std::vector<ParameterStep*> parameters;
  std::vector<Role> roles;
  Sums sums;
};

namespace {

template <class T>
struct SquareGradient {
  using Scalar = T;
  static constexpr int operands = 1;
  static constexpr int sums = 1;

  GradientFilter<T> filter;
  T factor;
  T alarm;  ///< an entry that is too large overflows when it is multiplied by this

  KOKKOS_FORCEINLINE_FUNCTION TermsToSquare<T, 1> operator()(T stored) const {
    // 0·Inf is NaN, so clipping by value does not hide an Inf.
    const T g = filter(stored);
    return {{factor * (g + 0 * (filter.scaled(stored) - alarm * g))}};
  }
};

/// Gives the same sums with a third of the arithmetic, for a gradient that is only scaled.
template <class T>
struct SquareScaled {
  using Scalar = T;
  static constexpr int operands = 1;
  static constexpr int sums = 1;

  T scale;

  static bool suits(const ParameterStep& parameter) {
    return parameter.options.clip_value == 0 &&
           std::abs(parameter.gradient_scale) >= std::numeric_limits<T>::min();
  }

  KOKKOS_FORCEINLINE_FUNCTION TermsToSquare<T, 1> operator()(T stored) const {
    const T g = scale * stored;
    return {{g + 0 * g}};  // an Inf becomes NaN
  }
};

template <class T>
class SquareSumsOf final : public GradientNorm::SquareSums {
 public:
  SquareSumsOf(const Executor& executor, const Batch& batch)
      : executor_(executor),
        operations_(executor, length(batch.parameters)),
        scalings_(executor, length(batch.parameters)) {
    Sweep::Builder segments;
    for (const Piece& piece : batch.pieces) segments.add(piece.owner, {piece.gradient});
    sweep_ = {executor, std::move(segments)};
    parameters = batch.parameters;
    roles = batch.roles;
    sums = {executor, sweep_, length(parameters), 1, batch.summation};
  }

  void run(double factor, double clip_factor) override {
    if (factor == 1 && clip_factor == 0 && fill_scalings())
      return sum_each(executor_, label_, sweep_, scalings_, sums);
    fill_by_parameter(operations_, parameters, [&](const ParameterStep& parameter) {
      const double alarm = std::numeric_limits<T>::max() / parameter.largest_gradient * clip_factor;
      return SquareGradient<T>{{parameter, 1}, static_cast<T>(factor), static_cast<T>(alarm)};
    });
    sum_each(executor_, label_, sweep_, operations_, sums);
  }

  void follow_gradients() override { shift_gradients(sweep_, 0, parameters); }

 private:
  /// Returns whether SquareScaled suits every parameter that takes part in this step.
  bool fill_scalings() {
    bool suits_all = true;
    fill_by_parameter(scalings_, parameters, [&](const ParameterStep& parameter) {
      suits_all = suits_all && SquareScaled<T>::suits(parameter);
      return SquareScaled<T>{static_cast<T>(parameter.gradient_scale)};
    });
    return suits_all;
  }

  const Executor& executor_;
  const std::string label_ = "talweg::gradient_norm";
  Sweep sweep_;
  Operations<SquareGradient<T>> operations_;
  Operations<SquareScaled<T>> scalings_;
};

}  // namespace

GradientNorm::GradientNorm(const Executor& executor, const std::vector<Batch>& batches)
    : total_(1, batches.empty() ? Summation::plain : batches.front().summation) {
  for (const Batch& batch : batches) {
    with_real_type(batch.type, [&](auto zero) {
      batches_.push_back(std::make_unique<SquareSumsOf<decltype(zero)>>(executor, batch));
    });
    for (const ParameterStep* parameter : batch.parameters)
      least_limit_ = std::min(least_limit_, parameter->largest_gradient);
  }
}

GradientNorm::~GradientNorm() = default;

void GradientNorm::follow_gradients() {
  for (const auto& part : batches_) part->follow_gradients();
}

double GradientNorm::sum_of_squares(const Comm& comm, double factor, double clip_factor) {
  total_.clear();
  std::optional<double> local;
  for (const auto& part : batches_) part->run(factor, clip_factor);
  for (const auto& part : batches_) {
    part->sums.wait();
    for (std::int64_t owner = 0; owner < length(part->parameters); ++owner) {
      if (part->roles[owner] == Role::local) local = local.value_or(0) + part->sums.of(owner);
      if (part->roles[owner] == Role::counted) {
        total_.add(0, part->sums, owner);
      } else if (part->sums.is_nan(owner)) {
        total_.set_to_nan(0);
      }
    }
  }
  total_.combine(comm);
  return total_[0] + (local ? comm.all_reduced(*local, Reduce::max) : 0);
}

GradientNorm::Norm GradientNorm::measure(const Comm& comm) {
  const double total = sum_of_squares(comm, 1);
  if (!std::isinf(total)) return {std::sqrt(total), 1};
  // Every entry is finite, but the squares overflow, so sum them again scaled down. The scale
  // factor is 0 in float, but float gradients are negligible beside such entries.
  constexpr double shrink = 0x1p-600;
  return {std::sqrt(sum_of_squares(comm, shrink)), shrink};
}

bool GradientNorm::overflows(const Comm& comm, double clipped_norm, double clip_factor) {
  return clipped_norm > least_limit_ && std::isnan(sum_of_squares(comm, 0, clip_factor));
}

std::set<const ParameterStep*> GradientNorm::culprits() const {
  std::set<const ParameterStep*> found;
  for (const auto& part : batches_) {
    for (std::int64_t owner = 0; owner < length(part->parameters); ++owner) {
      if (part->sums.is_nan(owner)) found.insert(part->parameters[owner]);
    }
  }
  return found;
}

}  // namespace talweg::detail
