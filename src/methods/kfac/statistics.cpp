// Accumulates the sums over examples from which a layer's curvature block is made. With x an input,
// extended by 1 for the bias, and dy a cotangent, the Kronecker factors are A = Σ x·xᵀ and G = Σ
// dy·dyᵀ. A full block is Σ g·gᵀ over each example's own gradient g, and a diagonal block is the
// diagonal of that sum.

#include "core/phase.hpp"
#include "dense/basics.hpp"
#include "dense/loops.hpp"
#include "kernels/strided.hpp"
#include "methods/kfac/solver.hpp"

namespace talweg::detail {
namespace {

using Kind = LayerState::Kind;
using Form = LayerState::Form;

/// Examples are processed in chunks that need about this much scratch memory at most.
constexpr std::int64_t chunk_bytes = 32 << 20;

/// A caller's array as (example, location, feature). Locations may have several axes.
struct Examples {
  const void* data;
  Index example_stride, feature_stride;
  Strided locations;
  Index location_count;

  /// The features are along `axis`.
  Examples(const Tensor& tensor, int axis)
      : data(tensor.data),
        example_stride(tensor.strides[0]),
        feature_stride(tensor.strides[axis]),
        locations(without(tensor.shape, axis, 1), without(tensor.strides, axis, 0)),
        location_count(without(tensor.shape, axis, 1).count()) {}

  /// Returns `shape` without `axis`, and with `first` as its entry for the examples' axis.
  static Shape without(const Shape& shape, int axis, Index first) {
    Shape rest = Shape::filled(shape.rank() - 1, first);
    for (int k = 1; k < rest.rank(); ++k) rest[k] = shape[k < axis ? k : k + 1];
    return rest;
  }

  template <class T>
  KOKKOS_FORCEINLINE_FUNCTION const T* at(Index example, Index location) const {
    return static_cast<const T*>(data) + example * example_stride + locations.offset(0, location);
  }
};

/// Copies the features into `rows`, one row for each location of the examples from `first` on.
template <class T>
void gather_rows(Worker& worker, Matrices<T> rows, const Examples from, Index first,
                 Index features) {
  const Index count = from.location_count;
  each(
      worker, {rows.rows, 1, features}, KOKKOS_LAMBDA(Index r, Index, Index c) {
        rows(0, r, c) = from.at<T>(first + r / count, r % count)[c * from.feature_stride];
      });
}

/// Fills one row for each output location with the image patch under the convolution kernel.
template <class T>
void gather_patches(Worker& worker, Matrices<T> rows, const LayerState& layer, const Tensor& image,
                    const Shape& output, Index first) {
  const LayerOptions& options = layer.options;
  const Index stride[2] = {options.stride_h, options.stride_w};
  const Index padding[2] = {options.padding_h, options.padding_w};
  const Index dilation[2] = {options.dilation_h, options.dilation_w};
  const Index kernel_width = layer.weight_shape[3];
  const Index taps = layer.weight_shape[2] * kernel_width;
  const Index width = output[3];
  const Index count = output[2] * width;
  const Strided layout(image);
  const T* pixels = static_cast<const T*>(image.data);
  each(
      worker, {rows.rows, layer.weight_shape[1], taps},
      KOKKOS_LAMBDA(Index r, Index channel, Index tap) {
        const Index y =
            r % count / width * stride[0] + tap / kernel_width * dilation[0] - padding[0];
        const Index x = r % width * stride[1] + tap % kernel_width * dilation[1] - padding[1];
        const bool inside = y >= 0 && y < layout.extents[2] && x >= 0 && x < layout.extents[3];
        const Index at = (first + r / count) * layout.strides[0] + channel * layout.strides[1] +
                         y * layout.strides[2] + x * layout.strides[3];
        rows(0, r, channel * taps + tap) = inside ? pixels[at] : T(0);
      });
}

template <class T>
void set_bias_inputs(Worker& worker, Matrices<T> x, Index locations, Index biased) {
  each(
      worker, {1, 1, x.rows}, KOKKOS_LAMBDA(Index, Index, Index r) {
        x(0, r, x.columns - 1) = biased == 0 || r % locations < biased ? 1 : 0;
      });
}

/// A channel's scale has the gradient Σ x·dy over the locations, and its shift Σ dy.
template <class T>
void scale_shift_gradients(Worker& worker, Matrices<T> gradients, Matrices<T> x, Matrices<T> dy) {
  const Index locations = dy.rows / gradients.count;
  each(
      worker, gradients, KOKKOS_LAMBDA(Index example, Index channel, Index is_shift) {
        T total = 0;
        for (Index r = example * locations; r < (example + 1) * locations; ++r)
          total += dy(0, r, channel) * (is_shift == 1 ? T(1) : x(0, r, channel));
        gradients(example, channel, is_shift) = total;
      });
}

template <class T>
void square_entries(Worker& worker, Matrices<T> a) {
  each(
      worker, flat(a), KOKKOS_LAMBDA(Index b, Index, Index i) { a(b, i) *= a(b, i); });
}

template <class T>
void add_squared_rows(Worker& worker, Matrices<T> total, Matrices<T> rows, bool keeps) {
  each(
      worker, flat(total), KOKKOS_LAMBDA(Index, Index, Index i) {
        T own = keeps ? total(0, i) : T(0);
        for (Index r = 0; r < rows.rows; ++r) own += rows(0, r, i) * rows(0, r, i);
        total(0, i) = own;
      });
}

template <class T>
void set_number(Worker& worker, Matrices<T> to, double value) {
  each(
      worker, to, KOKKOS_LAMBDA(Index, Index, Index) { to(0) = static_cast<T>(value); });
}

template <class T>
void add_examples(Worker& worker, LayerState& layer, const Tensor& inputs, const Tensor& cotangents,
                  const Examples& outputs, Pass pass, Index first, Index n) {
  const Worker::Frame frame(worker);
  LayerState::Recorded& recorded = layer.recorded[pass.term];
  const auto [input_sum, output_sum] = layer.term_in<T>(layer.sums, pass.term);
  const Index locations = outputs.location_count;
  const bool by_channel = layer.kind == Kind::scale_shift;
  const bool is_generic = layer.kind == Kind::generic;
  const auto dy = worker.take<T>({1, n * locations, is_generic ? 1 : layer.rows});
  const auto x =
      worker.take<T>({1, is_generic ? 0 : dy.rows, by_channel ? layer.rows : layer.columns});
  gather_rows(worker, dy, outputs, first, dy.columns);
  if (!is_generic && (layer.form != Form::kronecker || pass.number == 0)) {
    if (layer.kind == Kind::conv2d) {
      gather_patches(worker, x, layer, inputs, cotangents.shape, first);
    } else {
      const int axis = by_channel ? 1 : inputs.rank() - 1;
      gather_rows(worker, x, Examples(inputs, axis), first, inputs.shape[axis]);
    }
    if (layer.has_bias && !by_channel)
      set_bias_inputs(worker, x, locations, layer.options.bias_locations);
  }
  if (pass.number == 0) {
    recorded.examples += n;
    recorded.locations += layer.form == Form::kronecker ? n * locations : n;
  }
  if (layer.form == Form::kronecker) {
    if (pass.number == 0)
      gram(worker, input_sum, x.t(), 1, std::exchange(recorded.has_inputs, true));
    return gram(worker, output_sum, dy.t(), 1, std::exchange(recorded.has_cotangents, true));
  }
  const bool keeps = std::exchange(recorded.has_inputs, true);
  if (layer.form == Form::diagonal && layer.kind == Kind::dense && locations == 1) {
    square_entries(worker, x);
    square_entries(worker, dy);
    return multiply(worker, input_sum, dy.t(), x, 1, keeps);
  }

  // Compute each example's own gradient, which becomes one row of `gradients`.
  const auto each_own = is_generic ? dy : worker.take<T>({n, layer.rows, layer.columns});
  if (by_channel) {
    scale_shift_gradients(worker, each_own, x, dy);
  } else if (!is_generic) {
    multiply(worker, each_own,
             Matrices<T>{{n, locations, dy.columns}, dy.data, locations * dy.columns, true},
             Matrices<T>{{n, locations, x.columns}, x.data, locations * x.columns});
  }
  const Matrices<T> gradients{{1, n, layer.size()}, each_own.data};
  if (layer.form == Form::diagonal) return add_squared_rows(worker, input_sum, gradients, keeps);
  gram(worker, input_sum, gradients.t(), 1, keeps);
  set_number(worker, output_sum, static_cast<double>(recorded.examples));
  recorded.has_cotangents = true;
}

template <class T>
void add_sums(Worker& worker, LayerState& layer, const Layers::Sums& sums, int term) {
  LayerState::Recorded& recorded = layer.recorded[term];
  const Matrices<T> to{{1, 1, layer.term_size()}, layer.term_in<T>(layer.sums, term)[0].data};
  const T* from = static_cast<const T*>(sums.factors);
  const Index of_bias = layer.columns * layer.columns - 1;
  const auto examples = static_cast<T>(sums.examples);
  const bool keeps = recorded.has_inputs;
  each(
      worker, to, KOKKOS_LAMBDA(Index, Index, Index i) {
        const T given = from[i];
        const T before = to(0, i);
        to(0, i) = (keeps ? before : T(0)) + (i == of_bias ? examples : given);
      });
  recorded.examples += sums.examples;
  recorded.locations += sums.examples * sums.locations_of_each;
  recorded.has_inputs = recorded.has_cotangents = true;
}

bool convolution_fits(const LayerState& layer, const Shape& image, const Shape& output) {
  if (image.rank() != 4 || output.rank() != 4 || image[1] != layer.weight_shape[1] ||
      output[1] != layer.rows)
    return false;
  for (const int axis : {2, 3}) {
    const LayerOptions& options = layer.options;
    const Index stride = axis == 2 ? options.stride_h : options.stride_w;
    const Index padding = axis == 2 ? options.padding_h : options.padding_w;
    const Index dilation = axis == 2 ? options.dilation_h : options.dilation_w;
    const Index reach = (layer.weight_shape[axis] - 1) * dilation + 1;
    // There may be one more zero after the image than before it, as with "same" padding.
    const Index room = image[axis] + 2 * padding - reach;
    const auto outputs = [&](Index length) { return length < 0 ? 0 : length / stride + 1; };
    if (output[axis] != outputs(room) && output[axis] != outputs(room + 1)) return false;
  }
  return true;
}

bool shapes_fit(const LayerState& layer, const Shape& x, const Shape& dy) {
  const Shape& weight = layer.weight_shape;
  if (layer.kind == Kind::generic)
    return dy.rank() == weight.rank() + 1 &&
           std::equal(weight.begin(), weight.end(), dy.begin() + 1);
  if (x.rank() < 2 || x.rank() != dy.rank() || x[0] != dy[0]) return false;
  if (layer.kind == Kind::conv2d) return convolution_fits(layer, x, dy);
  if (layer.kind == Kind::scale_shift) return x == dy && x[1] == layer.rows;
  const int last = x.rank() - 1;
  return std::equal(x.begin(), x.end() - 1, dy.begin()) && x[last] == weight[1] &&
         dy[last] == weight[0];
}

void check_examples(const Executor& executor, const LayerState& layer, const Tensor& inputs,
                    const Tensor& cotangents, Pass pass) {
  if (layer.kind != Kind::generic) executor.check_reachable(inputs, "the array of inputs");
  executor.check_reachable(cotangents, "the array of cotangents");
  if (cotangents.type != layer.type || (layer.kind != Kind::generic && inputs.type != layer.type))
    fail(ErrorCode::invalid_argument, "its inputs and cotangents must be of ", layer.type,
         ", as its weight is");
  if (!shapes_fit(layer, inputs.shape, cotangents.shape)) {
    constexpr std::string_view wanted[] = {"(n, …, in) and (n, …, out)",
                                           "(n, in, height, width) and (n, out, height, width), as "
                                           "its stride, padding and dilation give them",
                                           "(n, channels, …), both",
                                           "no inputs, and each example's gradient as (n, …)"};
    fail(ErrorCode::invalid_argument, "inputs of ", inputs.shape, " and cotangents of ",
         cotangents.shape, " do not fit its weight of ", layer.weight_shape, "; it needs ",
         wanted[static_cast<int>(layer.kind) - 1]);
  }
  if (pass.term < 0 || pass.term >= layer.terms)
    fail(ErrorCode::invalid_argument, "there is no term ", pass.term, " with terms=", layer.terms);
  if (pass.number < 0 || (pass.number > 0 && layer.recorded[pass.term].calls == 0))
    fail(ErrorCode::invalid_argument, "pass ", pass.number, " cannot come before pass 0");
}

}  // namespace

Worker& KfacSolver::recorder(const Executor& executor, const Recipe& recipe, std::int64_t bytes) {
  if (const Index wanted = bytes + 1024; wanted > recorder_bytes_) {
    executor.fence();
    recorder_bytes_ = 0;
    recorder_.emplace(executor, Worker::Mode::launching, recipe.optimizer.wants_portable_algebra(),
                      "talweg::kfac::record", std::vector<Needs>{{wanted}});
    recorder_bytes_ = wanted;
  }
  return *recorder_;
}

std::int64_t KfacSolver::record_sums(const Executor& executor, const Recipe& recipe,
                                     const std::string& name, const Sums& sums) {
  LayerState& layer = by_name.at(name);
  if (layer.form != Form::kronecker)
    fail(ErrorCode::invalid_option, "a network's layers need curvature=kronecker");
  const std::int64_t bytes = layer.term_size() * size_of(layer.type);
  if (!is_due(layer, recipe.options<KfacOptions>())) return bytes;
  const Phase phase(Phase::record);
  const int term = std::min(sums.term, layer.terms - 1);
  ++layer.recorded[term].calls;
  if (sums.examples == 0) return bytes;
  const auto add = layer.type == ScalarType::float32 ? add_sums<float> : add_sums<double>;
  add(recorder(executor, recipe, 0), layer, sums, term);
  return bytes;
}

void KfacSolver::record(const Executor& executor, const Recipe& recipe, const std::string& name,
                        const Tensor& inputs, const Tensor& cotangents, Pass pass) {
  LayerState& layer = by_name.at(name);
  if (!is_due(layer, recipe.options<KfacOptions>())) return;
  const Phase phase(Phase::record);
  check_examples(executor, layer, inputs, cotangents, pass);
  Tensor dy = cotangents;
  int axis = layer.kind == Kind::dense ? dy.rank() - 1 : 1;
  if (layer.kind == Kind::generic) {  // treat each element as a location with one feature
    axis = dy.rank();
    for (Shape* shape : {&dy.shape, &dy.strides}) {
      Shape longer = Shape::filled(axis + 1, 1);
      for (int k = 0; k < axis; ++k) longer[k] = (*shape)[k];
      *shape = longer;
    }
  }
  const Examples outputs(dy, axis);
  const Index n = dy.shape[0];
  const Index width =
      layer.kind == Kind::generic ? 1 : layer.rows + std::max(layer.rows, layer.columns);
  const bool has_gradients = layer.form != Form::kronecker && layer.kind != Kind::generic;
  const Index each_example =
      (outputs.location_count * width + (has_gradients ? layer.size() : 0)) * size_of(layer.type);
  const Index chunk = std::clamp<Index>(chunk_bytes / std::max<Index>(each_example, 1), 1,
                                        std::clamp<Index>(n, 1, longest_batch));
  Worker& worker = recorder(executor, recipe, chunk * each_example);
  const Worker::PrecisionScope scope(worker, recipe.options<KfacOptions>().product_precision);
  ++layer.recorded[pass.term].calls;
  for (Index first = 0; first < n && dy.size() > 0; first += chunk) {
    const auto add = layer.type == ScalarType::float32 ? add_examples<float> : add_examples<double>;
    add(worker, layer, inputs, cotangents, outputs, pass, first, std::min(chunk, n - first));
  }
}

}  // namespace talweg::detail
