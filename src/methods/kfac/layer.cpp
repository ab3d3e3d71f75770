#include "methods/kfac/layer.hpp"

#include "kernels/copy.hpp"

namespace talweg::detail {
namespace {

using Kind = LayerState::Kind;
using Form = LayerState::Form;

Kind kind_of(const LayerOptions& options, const Shape& weight) {
  const auto named = options.kind;
  const Kind usual = weight.rank() == 2   ? Kind::dense
                     : weight.rank() == 4 ? Kind::conv2d
                                          : Kind::scale_shift;
  const bool is_usual = weight.rank() == 1 || weight.rank() == 2 || weight.rank() == 4;
  if (named == Kind::generic || (is_usual && (named == Kind::by_rank || named == usual)))
    return named == Kind::generic ? named : usual;
  fail(ErrorCode::invalid_argument, "its weight is ", weight,
       ", but that of a dense layer is (out, in), of a conv2d (out, in, height, width), and of a "
       "scale_shift (channels); for any other, say kind=generic");
}

Form form_of(const LayerOptions& options, Kind kind) {
  const bool has_factors = kind == Kind::dense || kind == Kind::conv2d;
  if (options.curvature == Form::by_kind) return has_factors ? Form::kronecker : Form::diagonal;
  const auto form = options.curvature;
  if (form == Form::kronecker && !has_factors)
    fail(ErrorCode::invalid_option,
         "only a dense or conv2d layer has Kronecker factors; say curvature=diagonal or full");
  return form;
}

}  // namespace

LayerState::LayerState(const Executor& executor, const Options& given, const Tensor& weight,
                       const Tensor& bias)
    : settings({&table_of<LayerOptions>()}, Assignments(given), "a layer"),
      options(&settings),
      kind(kind_of(options, weight.shape)),
      form(form_of(options, kind)),
      terms(static_cast<int>(options.terms)),
      type(weight.type),
      weight_shape(weight.shape),
      has_bias(bias),
      rows(kind == Kind::generic ? weight.size() : weight.shape[0]),
      columns(weight.size() / std::max<std::int64_t>(rows, 1) + (has_bias ? 1 : 0)) {
  if (weight.size() == 0) fail(ErrorCode::invalid_argument, "its weight is empty");
  if (kind == Kind::generic && weight_shape.rank() > max_rank - 2)
    fail(ErrorCode::invalid_argument, "a generic layer's weight has at most ", max_rank - 2,
         " axes; add it with fewer");
  if (has_bias && kind == Kind::generic)
    fail(ErrorCode::invalid_argument, "a generic layer has one parameter, and no bias");
  if (has_bias && (bias.shape != Shape{rows} || bias.type != type)) {
    fail(ErrorCode::invalid_argument, "its bias is ", bias.shape, " of ", bias.type,
         ", but the weight needs ", rows, " of ", type);
  }
  if (terms > 1 && form != Form::kronecker)
    fail(ErrorCode::invalid_option, "terms=2 needs curvature=kronecker");
  constexpr std::int64_t longest = 16384;
  if (const std::int64_t side = std::max(input_side(), output_side());
      form != Form::diagonal && side > longest) {
    fail(ErrorCode::invalid_option, "it needs a matrix of ", side, "x", side, ", and the limit is ",
         longest, "; say curvature=diagonal, or leave it to the companion method");
  }
  for (Tensor* array : {&factors, &sums}) {
    *array = executor.allocate("talweg::state", type, {terms * term_size()});
    fill(executor, *array, 0);
  }
}

std::int64_t LayerState::term_size() const {
  return form == Form::diagonal ? size()
                                : input_side() * input_side() + output_side() * output_side();
}

std::int64_t LayerState::inverse_size() const {
  return form == Form::diagonal ? 0 : term_size() + 2 * (input_side() + output_side());
}

}  // namespace talweg::detail
