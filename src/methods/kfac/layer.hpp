#pragma once

#include <array>
#include <string>

#include "methods/method.hpp"

namespace talweg::detail {

/// What a layer is, and what K-FAC keeps of it. Its parameters are seen as one matrix, with a row
/// for each output and the bias as the last column.
struct LayerState {
  enum class Kind { dense = 1, conv2d, scale_shift, generic };
  enum class Form { kronecker = 1, diagonal, full };

  /// One term of the loss, which is a mean over examples of its own.
  struct Term {
    double weight = 0;   ///< that the moving averages have gathered
    double repeats = 1;  ///< the average number of locations at which an example uses the layer
  };

  /// What this rank has recorded of a term for the coming step.
  struct Recorded {
    std::int64_t calls = 0, examples = 0, locations = 0;
    bool has_inputs = false, has_cotangents = false;  ///< those sums have been begun
  };

  /// Throws unless the parameters fit the options. `bias` may be no tensor.
  LayerState(const Executor& executor, const Options& options, const Tensor& weight,
             const Tensor& bias);

  /// Of the two Kronecker factors. A full block is one whose output factor is the number 1.
  std::int64_t input_side() const { return form == Form::full ? size() : columns; }
  std::int64_t output_side() const { return form == Form::full ? 1 : rows; }
  std::int64_t size() const { return rows * columns; }

  /// A term's elements: the input factor and then the output factor, or a diagonal.
  std::int64_t term_size() const;

  /// The input side's matrix, the output side's, and then two rows of values for each.
  std::int64_t inverse_size() const;

  /// A term's factors in `factors` or `sums`. A diagonal is in the first.
  template <class T>
  std::array<Matrices<T>, 2> term_in(const Tensor& array, int term) const {
    T* data = static_cast<T*>(array.data) + term * term_size();
    if (form == Form::diagonal) return {Matrices<T>{{1, rows, columns}, data}, {}};
    const std::int64_t in = input_side();
    return {Matrices<T>{{1, in, in}, data}, {{1, output_side(), output_side()}, data + in * in}};
  }

  Settings settings;
  Kind kind;
  Form form;
  int terms;
  ScalarType type;
  Shape weight_shape;
  bool has_bias;
  std::int64_t rows, columns;
  std::array<std::string, 2> names;  ///< of the weight and the bias
  std::array<ParameterStep*, 2> parameters{};

  Tensor factors;   ///< this rank's share of the moving averages, which add up over the ranks
  Tensor inverses;  ///< on the owner
  int owner = 0;
  std::array<Term, 2> averages{};
  bool has_inverses = false;
  /// It has none yet, or had no gradient when they were last due.
  bool statistics_overdue = true, inverses_overdue = true;

  Tensor sums;  ///< of what has been recorded, laid out as `factors`
  std::array<Recorded, 2> recorded{};
};

const OptionTable& layer_options();

}  // namespace talweg::detail
