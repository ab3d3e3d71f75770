#include "methods/logarithmic_piece.hpp"

#include <cfloat>
#include <cmath>

#include "core/errors.hpp"
#include "core/launch.hpp"
#include "kernels/copy.hpp"
#include "kernels/strided.hpp"
#include "solvers/rows/unknowns.hpp"

namespace talweg::detail {

struct LogarithmicPiece::View {
  RealElements x, lower, upper;  ///< the caller's
  RealElements reference, u, lowest_u, highest_u;
  double tiny, huge;  ///< the positive numbers of the type

  KOKKOS_FORCEINLINE_FUNCTION double unknown_for(std::int64_t i, double value) const {
    return reference[i] > 0 ? 1 + log(value / reference[i]) : value;
  }

  /// An unknown on its bound gives the caller's bound exactly.
  KOKKOS_FORCEINLINE_FUNCTION double value_for(std::int64_t i, double unknown) const {
    if (!(reference[i] > 0)) return unknown;
    if (unknown <= lowest_u[i]) return lower[i];
    if (unknown >= highest_u[i]) return upper[i];
    return clamp(reference[i] * exp(unknown - 1), at_least(lower[i], tiny),
                 at_most(upper[i], huge));
  }
};

namespace {

using LogView = LogarithmicPiece::View;
const std::string logarithms_label = "talweg::logarithms";

struct TakeReferences {
  LogView view;
  RealElements flags;

  KOKKOS_FUNCTION void operator()(std::int64_t i, std::uint64_t& unfit) const {
    const double start = clamp(view.x[i], view.lower[i], view.upper[i]);
    const bool is_logarithmic = flags[i] != 0;
    if (is_logarithmic && !(start >= view.tiny && start <= view.huge)) ++unfit;
    view.reference.set(
        i, is_logarithmic ? start : -at_most(fabs(start), view.upper[i] - view.lower[i]));
    view.u.set(i, 1);
  }
};

struct ConvertLimits {
  LogView view;
  RealElements flags, given_scales, scales;
  bool needs_scales;

  KOKKOS_FUNCTION void operator()(std::int64_t i, std::uint64_t& unfit) const {
    const double reference = view.reference[i];
    const bool is_logarithmic = reference > 0;
    if (is_logarithmic != (flags[i] != 0) || (is_logarithmic && !(view.upper[i] > 0))) ++unfit;
    view.lowest_u.set(
        i, view.unknown_for(i, is_logarithmic ? at_least(view.lower[i], 0.0) : view.lower[i]));
    view.highest_u.set(i, view.unknown_for(i, view.upper[i]));
    const double fallback = is_logarithmic ? 1 : !needs_scales ? 0 : reference < 0 ? -reference : 1;
    scales.set(i, given_scales[i] > 0 ? given_scales[i] : fallback);
  }
};

struct ConvertMeans {
  LogView view;
  RealElements means, deviations, converted;

  KOKKOS_FUNCTION void operator()(std::int64_t i, std::uint64_t& unfit) const {
    const bool has_prior = deviations[i] <= view.huge;
    if (has_prior && view.reference[i] > 0 && !(means[i] > 0)) ++unfit;
    converted.set(i, has_prior ? view.unknown_for(i, means[i]) : 0);
  }
};

/// An entry that has no logarithm lies below its bound if there is one, and is otherwise NaN.
struct ReadLogarithms {
  LogView view;

  KOKKOS_FUNCTION void operator()(std::int64_t i) const {
    if (view.x.holds(i, view.value_for(i, view.u[i]))) return;
    const double x = view.x[i];
    const bool is_below = view.reference[i] > 0 && x < view.lower[i] && view.lower[i] > 0;
    const double value = view.reference[i] > 0 && x == 0 ? -1 : x;
    view.u.set(i, is_below ? view.lowest_u[i] - 1 : view.unknown_for(i, value));
  }
};

struct WriteExponentials {
  LogView view;
  RealElements accepted_u, accepted;

  KOKKOS_FUNCTION void operator()(std::int64_t i) const {
    const double u = view.u[i];
    if (u <= HUGE_VAL) view.x.set(i, view.value_for(i, u));
    accepted.set(i, view.value_for(i, accepted_u[i]));
  }
};

struct ApplyChainRule {
  RealElements x, reference, to, from;
  bool divides;

  KOKKOS_FUNCTION void operator()(std::int64_t i) const {
    const double slope = reference[i] > 0 ? x[i] : 1;
    to.set(i, divides ? from[i] / slope : from[i] * slope);
  }
};

double scale_option(const ParameterStep& step) {
  return is_automatic(step.options.scale) ? 0 : step.options.scale;
}

}  // namespace

LogarithmicPiece::LogarithmicPiece(const Executor& executor, Piece& piece, Logarithms arrays,
                                   const ParameterStep& step, bool needs_scales)
    : executor_(&executor),
      step_(&step),
      callers_(piece),
      arrays_(std::move(arrays)),
      needs_scales_(needs_scales) {
  piece.values = arrays_.unknowns;
  for (Tensor* array : {&piece.lower, &piece.upper, &piece.scale}) *array = new_array();
  if (piece.gradient.data != nullptr) piece.gradient = new_array();
  for (Tensor& gradient : piece.constraint_gradients) {
    if (gradient) gradient = new_array();
  }
  converted_ = piece;
}

/// It has the layout of the state, so a solver uses it in place.
Tensor LogarithmicPiece::new_array() const {
  Tensor array = executor_->allocate(logarithms_label, callers_.values.type, callers_.values.shape);
  array.strides = callers_.state[0].strides;
  fill(*executor_, array, 0);
  return array;
}

LogarithmicPiece::View LogarithmicPiece::view() const {
  const bool is_float = callers_.values.type == ScalarType::float32;
  const auto [lower, upper] = bounds_in_type(*step_, is_float);
  return {RealElements(callers_.values),       RealElements(callers_.lower, lower),
          RealElements(callers_.upper, upper), RealElements(arrays_.reference),
          RealElements(arrays_.unknowns),      RealElements(converted_.lower),
          RealElements(converted_.upper),      is_float ? FLT_MIN : DBL_MIN,
          is_float ? FLT_MAX : DBL_MAX};
}

void LogarithmicPiece::set_up() const {
  const RealElements flags(arrays_.flags, 1);
  const std::int64_t size = callers_.values.size();
  if (step_->progress.updates == 0 &&
      launch_sum(*executor_, logarithms_label, size, TakeReferences{view(), flags}) > 0) {
    fail(ErrorCode::invalid_argument, "with transform=log, each entry must start above 0, or have ",
         "a lower bound above 0");
  }
  const ConvertLimits convert{view(), flags, RealElements(callers_.scale, scale_option(*step_)),
                              RealElements(converted_.scale), needs_scales_};
  if (launch_sum(*executor_, logarithms_label, size, convert) > 0) {
    fail(ErrorCode::invalid_argument,
         "the run has begun with other logarithmic entries, or one of ",
         "them has an upper bound that is not above 0");
  }
}

Tensor LogarithmicPiece::convert_prior(const Tensor& means, const Tensor& deviations) const {
  Tensor converted = new_array();
  const ConvertMeans convert{view(), RealElements(means), RealElements(deviations),
                             RealElements(converted)};
  if (launch_sum(*executor_, logarithms_label, means.size(), convert) > 0) {
    fail(ErrorCode::invalid_argument, "with transform=log, a prior's mean must be above 0. It is ",
         "in the parameter's own unit, and only its deviation is that of the logarithm");
  }
  return converted;
}

void LogarithmicPiece::read_point() const {
  launch(*executor_, logarithms_label, callers_.values.size(), ReadLogarithms{view()});
}

void LogarithmicPiece::read_gradients() const {
  const auto convert = [&](const Tensor& to, const Tensor& from) {
    if (from.data == nullptr) return;
    launch(*executor_, logarithms_label, from.size(),
           ApplyChainRule{RealElements(callers_.values), RealElements(arrays_.reference),
                          RealElements(to), RealElements(from), false});
  };
  convert(converted_.gradient, callers_.gradient);
  for (std::size_t k = 0; k < callers_.constraint_gradients.size(); ++k)
    convert(converted_.constraint_gradients[k], callers_.constraint_gradients[k]);
}

void LogarithmicPiece::write_point() const {
  launch(
      *executor_, logarithms_label, callers_.values.size(),
      WriteExponentials{view(), RealElements(callers_.state[0]), RealElements(arrays_.accepted)});
}

void LogarithmicPiece::scale_state(std::int64_t vector, bool divides) const {
  const RealElements own(callers_.state[vector]);
  launch(*executor_, logarithms_label, callers_.values.size(),
         ApplyChainRule{RealElements(arrays_.accepted), RealElements(arrays_.reference), own, own,
                        divides});
}

std::vector<double> LogarithmicPiece::accepted_slopes() const {
  std::vector<double> slopes = to_host<double>(*executor_, arrays_.accepted);
  const std::vector<double> references = to_host<double>(*executor_, arrays_.reference);
  for (std::size_t i = 0; i < slopes.size(); ++i) slopes[i] = references[i] > 0 ? slopes[i] : 1;
  return slopes;
}

}  // namespace talweg::detail
