#pragma once

#include <array>
#include <string>
#include <tuple>

#include "methods/method.hpp"

namespace talweg::detail {

/// The options of Optimizer::add_layer.
struct LayerOptions : OptionStruct {
  enum class Kind { by_rank, dense, conv2d, scale_shift, generic };
  enum class Form { by_kind, kronecker, diagonal, full };

  static Option geometry(std::string_view name, double least, std::string_view meaning) {
    return Option::integer(name, least, {least, 1e6}, meaning).structural();
  }

  using OptionStruct::OptionStruct;
  Kind kind = declare(Option::choice("kind", {"auto", "dense", "conv2d", "scale_shift", "generic"},
                                     "What the layer computes; `auto` goes by the weight's rank")
                          .structural());
  Form curvature = declare(
      Option::choice("curvature", {"auto", "kronecker", "diagonal", "full"},
                     "Its block; `auto` is `kronecker` where there is one, and else `diagonal`")
          .structural());
  std::int64_t terms = declare(
      Option::integer("terms", 1, {1, 2}, "Terms of the loss that each have their own factors")
          .structural());
  std::int64_t bias_locations = declare(geometry(
      "bias_locations", 0, "The bias is added at only so many leading locations; 0 means all"));
  std::int64_t stride_h = declare(geometry("stride_h", 1, "A convolution's step down"));
  std::int64_t stride_w = declare(geometry("stride_w", 1, "Its step across"));
  std::int64_t padding_h = declare(geometry("padding_h", 0, "Its zeros above the image"));
  std::int64_t padding_w = declare(geometry("padding_w", 0, "Its zeros left of the image"));
  std::int64_t dilation_h =
      declare(geometry("dilation_h", 1, "The distance between its kernel's rows"));
  std::int64_t dilation_w =
      declare(geometry("dilation_w", 1, "The distance between its kernel's columns"));
};

/// A layer's description, and the state that K-FAC keeps for it. The layer's weight and bias are
/// treated as one matrix, with a row for each output and the bias as the last column.
struct LayerState {
  using Kind = LayerOptions::Kind;
  using Form = LayerOptions::Form;

  /// The running averages for one term of the loss. Each term is a mean over its own examples.
  struct Term {
    double weight = 0;   ///< the total weight of the batches in the moving averages
    double repeats = 1;  ///< the average number of locations at which an example uses the layer
  };

  /// What this rank has recorded for one term of the loss, for the coming step.
  struct Recorded {
    std::int64_t calls = 0, examples = 0, locations = 0;
    /// Whether the input factor and the output factor in `sums` hold anything yet.
    bool has_inputs = false, has_cotangents = false;
  };

  /// Throws unless the parameters fit the options. `bias` may be an empty Tensor.
  LayerState(const Executor& executor, const Options& given, const Tensor& weight,
             const Tensor& bias);

  /// The side lengths of the two Kronecker factors. A full block is stored as the input factor,
  /// with the scalar 1 as the output factor.
  std::int64_t input_side() const { return form == Form::full ? size() : columns; }
  std::int64_t output_side() const { return form == Form::full ? 1 : rows; }
  std::int64_t size() const { return rows * columns; }

  /// What layers must have in common to be preconditioned as one batch.
  std::tuple<Form, int, std::int64_t, std::int64_t, bool> outline() const {
    return {form, terms, rows, columns, has_bias};
  }

  /// How many elements a term's factors have: the input factor and then the output factor, or a
  /// diagonal.
  std::int64_t term_size() const;

  /// How many elements `inverses` has: the input side's matrix, the output side's, and then two
  /// rows of values for each side.
  std::int64_t inverse_size() const;

  /// One term's factors within `array`, which is laid out like `factors`. A diagonal is returned as
  /// the first matrix.
  template <class T>
  std::array<Matrices<T>, 2> term_in(const Tensor& array, int term) const {
    T* data = static_cast<T*>(array.data) + term * term_size();
    if (form == Form::diagonal) return {Matrices<T>{{1, rows, columns}, data}, {}};
    const std::int64_t in = input_side();
    return {Matrices<T>{{1, in, in}, data}, {{1, output_side(), output_side()}, data + in * in}};
  }

  Settings settings;
  LayerOptions options;
  Kind kind;
  Form form;
  int terms;
  ScalarType type;
  Shape weight_shape;
  bool has_bias;
  std::int64_t rows, columns;
  std::array<std::string, 2> names;  ///< the names of the weight and the bias
  std::array<ParameterStep*, 2> parameters{};

  Tensor factors;   ///< this rank's share of the moving averages, which add up over the ranks
  Tensor inverses;  ///< empty except on the rank `owner`
  int owner = 0;
  std::array<Term, 2> averages{};
  bool has_inverses = false;
  /// Whether the layer has no statistics or inverses yet, or had no gradient when they were due.
  bool statistics_overdue = true, inverses_overdue = true;

  Tensor sums;  ///< the sums of what has been recorded, laid out like `factors`
  std::array<Recorded, 2> recorded{};
};

}  // namespace talweg::detail
