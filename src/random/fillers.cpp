#include "random/fillers.hpp"

#include <algorithm>
#include <limits>

#include "core/errors.hpp"
#include "dense/orthonormalize.hpp"
#include "kernels/copy.hpp"
#include "random/draw.hpp"

namespace talweg::detail {
namespace {

/// The standard deviation of a standard normal that is cut at ±2.
constexpr double truncated_deviation = 0.87962566103423978;

void require_type(const FillRequest& request, bool real) {
  if (is_real(request.tensor.type) == real) return;
  fail(ErrorCode::invalid_argument, "distribution=", request.settings.choice("distribution"),
       " fills ", real ? "floats or doubles" : "integers", ", but the tensor is of ",
       request.tensor.type);
}

void require_fit(const FillRequest& request, std::string_view key, double value) {
  const bool fits = with_type(request.tensor.type, [&](auto zero) {
    using Limits = std::numeric_limits<decltype(zero)>;
    return value >= static_cast<double>(Limits::lowest()) &&
           value <= static_cast<double>(Limits::max()) &&
           (!Limits::is_integer || (value == std::floor(value) && std::abs(value) < 0x1p53));
  });
  if (!fits)
    fail(ErrorCode::invalid_option, "option ", quote(key), " gives ", value,
         ", which is too large or not whole for ", request.tensor.type);
}

void require_interval(const Settings& settings) {
  if (settings.real("low") < settings.real("high")) return;
  fail(ErrorCode::invalid_option, "option \"high\" is ", settings.real("high"),
       "; it must exceed \"low\", which is ", settings.real("low"));
}

void reals(const FillRequest& request, Law law, std::string_view scale_key, double scale,
           double shift) {
  require_type(request, true);
  require_fit(request, scale_key, scale);
  draw_reals(request.executor, request.tensor, request.numbering, request.stream, law, scale,
             shift);
}

void uniform(const FillRequest& request) {
  const Settings& s = request.settings;
  require_type(request, true);
  require_interval(s);
  for (const char* key : {"low", "high"}) require_fit(request, key, s.real(key));
  reals(request, Law::uniform, "high", s.real("high") - s.real("low"), s.real("low"));
}

template <Law law>
void gaussian(const FillRequest& request) {
  require_type(request, true);
  require_fit(request, "mean", request.settings.real("mean"));
  reals(request, law, "stddev", request.settings.real("stddev"), request.settings.real("mean"));
}

void integer(const FillRequest& request) {
  const Settings& s = request.settings;
  require_type(request, false);
  require_interval(s);
  require_fit(request, "low", s.real("low"));
  require_fit(request, "high", s.real("high") - 1);
  draw_integers(request.executor, request.tensor, request.numbering, request.stream,
                s.integer("low"), s.integer("high"));
}

void constant(const FillRequest& request) {
  require_fit(request, "value", request.settings.real("value"));
  fill(request.executor, request.tensor, request.settings.real("value"));
}

/// Returns the axis that the option `key` names. A negative value counts from the last axis.
int named_axis(const FillRequest& request, std::string_view key) {
  const int rank = request.tensor.rank();
  const std::int64_t axis = request.settings.integer(key);
  if (axis < -rank || axis >= rank) {
    fail(ErrorCode::invalid_option, "option ", quote(key), " is ", axis, ", but the tensor has ",
         rank, " axes");
  }
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

[[noreturn]] void needs_row_count(const FillRequest& request) {
  fail(ErrorCode::invalid_argument, "distribution=", request.settings.choice("distribution"),
       " needs the global number of rows, which ids do not give; use a box, or give a normal's "
       "stddev");
}

/// Returns a fan-in or fan-out: the product of the global extents, leaving out the axis that the
/// option `key` names. For a vector, returns its length.
double fan_without(const FillRequest& request, std::string_view key) {
  const Shape& shape = request.numbering.global_shape();
  const int omitted = shape.rank() < 2 ? -1 : named_axis(request, key);
  if (request.numbering.indexed() && omitted != 0) needs_row_count(request);
  double fan = 1;
  for (int axis = 0; axis < shape.rank(); ++axis)
    fan *= axis == omitted ? 1 : static_cast<double>(shape[axis]);
  return std::max(fan, 1.0);
}

enum class Family { glorot, he, lecun };

/// Variance-scaling initializers. With fan-in `in` and fan-out `out`, the variance is 2/(in + out)
/// (Glorot and Bengio 2010), 2/in (He et al. 2015) or 1/in (LeCun et al. 1998).
template <Family family, Law law>
void scaled(const FillRequest& request) {
  const double in = fan_without(request, "out_axis");
  double variance = (family == Family::he ? 2 : 1) / in;
  if (family == Family::glorot) {
    if (request.tensor.rank() >= 2 &&
        named_axis(request, "in_axis") == named_axis(request, "out_axis")) {
      fail(ErrorCode::invalid_option,
           "options \"in_axis\" and \"out_axis\" name the same axis; give both");
    }
    variance = 2 / (in + fan_without(request, "in_axis"));
  }
  const double gain = request.settings.real("gain");
  if (law == Law::uniform) {
    const double limit = gain * std::sqrt(3 * variance);
    reals(request, law, "gain", 2 * limit, -limit);
  } else {
    reals(request, law, "gain", gain * std::sqrt(variance) / truncated_deviation, 0);
  }
}

/// Orthogonal initialization (Saxe et al. 2014, arXiv:1312.6120). The tensor is treated as a matrix
/// whose rows are the output axis and whose columns are all the other axes. Every element depends
/// on all the others, so each rank computes the whole matrix and keeps its own part.
void orthogonal(const FillRequest& request) {
  const Executor& executor = request.executor;
  const Shape& shape = request.numbering.global_shape();
  require_type(request, true);
  require_fit(request, "gain", request.settings.real("gain"));
  if (shape.rank() < 2)
    fail(ErrorCode::invalid_argument, "distribution=orthogonal needs at least two axes");
  if (request.numbering.indexed()) needs_row_count(request);
  const int out_axis = named_axis(request, "out_axis");
  if (request.tensor.size() == 0) return;
  const std::int64_t out = shape[out_axis];
  const std::int64_t rest = shape.count() / out;

  // The Gaussian matrix is drawn as a tall matrix and stored transposed, so that
  // `orthonormalize_rows` orthonormalizes its columns.
  Tensor columns = executor.allocate("talweg::orthogonal", request.tensor.type,
                                     {std::min(out, rest), std::max(out, rest)});
  Tensor tall = columns;
  tall.shape = {columns.shape[1], columns.shape[0]};
  tall.strides = {1, columns.shape[1]};
  draw_reals(executor, tall, Numbering(executor, tall, {}), request.stream, Law::normal, 1, 0);
  orthonormalize_rows(executor, columns, request.settings.real("gain"));

  Shape order = shape;
  for (int axis = 0, place = out < rest ? 1 : 0; axis < shape.rank(); ++axis) {
    order[axis != out_axis ? place++ : (out < rest ? 0 : shape.rank() - 1)] = axis;
  }
  columns.shape = shape;
  columns.strides = dense_strides(shape, order);
  copy(executor, request.tensor, slice(columns, request.numbering.region()));
}

}  // namespace

const std::vector<Filler>& fillers() {
  static const std::vector<Filler> all = [] {
    const OptionTable spread{Option::real("mean", 0, {}, ""),
                             Option::real("stddev", 1, non_negative, "")};
    const Option gain = Option::real("gain", 1, non_negative, "");
    const Option out_axis = Option::integer("out_axis", 0, {}, "");
    const OptionTable fans{gain, out_axis, Option::integer("in_axis", 1, {}, "")};
    return std::vector<Filler>{
        {"uniform", {Option::real("low", 0, {}, ""), Option::real("high", 1, {}, "")}, uniform},
        {"normal", spread, gaussian<Law::normal>},
        {"truncated_normal", spread, gaussian<Law::truncated_normal>},
        {"integer",
         {Option::integer("low", 0, {}, ""), Option::integer("high", 0, {}, "")},
         integer},
        {"constant", {Option::real("value", 0, {}, "")}, constant},
        {"glorot_uniform", fans, scaled<Family::glorot, Law::uniform>},
        {"glorot_normal", fans, scaled<Family::glorot, Law::truncated_normal>},
        {"he_uniform", fans, scaled<Family::he, Law::uniform>},
        {"he_normal", fans, scaled<Family::he, Law::truncated_normal>},
        {"lecun_uniform", fans, scaled<Family::lecun, Law::uniform>},
        {"lecun_normal", fans, scaled<Family::lecun, Law::truncated_normal>},
        {"orthogonal", {gain, out_axis}, orthogonal},
    };
  }();
  return all;
}

}  // namespace talweg::detail
