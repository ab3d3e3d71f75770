#include "solvers/vectors/vectors.hpp"

#include <algorithm>

#include "core/narrowing.hpp"

namespace talweg::detail {
namespace {

std::int64_t elements_between(const void* first, const Tensor& later) {
  return (static_cast<const std::byte*>(later.data) - static_cast<const std::byte*>(first)) /
         size_of(later.type);
}

/// The piece's part of an array that is laid out as its parameter's state, from `first` on.
Tensor laid_like_state(const Batch& batch, const Piece& piece, void* first) {
  Tensor part = piece.state[0];
  part.data = advance(first, part.type, elements_between(batch.spans[piece.owner].first, part));
  return part;
}

/// The pieces of one of a batch's parameters.
struct PiecesOf {
  std::vector<Piece>::const_iterator first, last;

  PiecesOf(const Batch& batch, int parameter) {
    const auto is_below = [](const Piece& piece, int owner) { return piece.owner < owner; };
    first = std::lower_bound(batch.pieces.begin(), batch.pieces.end(), parameter, is_below);
    last = std::lower_bound(first, batch.pieces.end(), parameter + 1, is_below);
  }
  auto begin() const { return first; }
  auto end() const { return last; }
};

/// Where one of a parameter's own arrays starts, if it has the layout of the state, or else null.
void* in_place(const Batch& batch, int parameter, Tensor Piece::*array) {
  const PiecesOf pieces(batch, parameter);
  if (pieces.first == pieces.last) return nullptr;
  void* first = ((*pieces.first).*array).data;
  const auto is_in_place = [&](const Piece& piece) {
    const Tensor part = laid_like_state(batch, piece, first);
    return part.data == (piece.*array).data && part.strides == (piece.*array).strides;
  };
  return std::all_of(pieces.first, pieces.last, is_in_place) ? first : nullptr;
}

void cut_into_tiles(const VectorTile& whole, std::int64_t size, ScalarType type,
                    std::vector<VectorTile>& tiles) {
  for (std::int64_t begin = 0; begin < size; begin += tile_size) {
    VectorTile& tile = tiles.emplace_back(whole);
    for (void** start : {&tile.state, &tile.scratch, &tile.evaluated, &tile.evaluated_gradient,
                         &tile.lower, &tile.upper, &tile.scale, &tile.weights}) {
      if (*start != nullptr) *start = advance(*start, type, begin);
    }
    if (tile.floats != nullptr) tile.floats += begin;
    tile.size = static_cast<int>(std::min(tile_size, size - begin));
  }
}

std::int64_t parameter_count(const std::vector<Batch>& batches) {
  std::int64_t count = 0;
  for (const Batch& batch : batches) count += length(batch.parameters);
  return count;
}

}  // namespace

int Vectors::scratch_vectors(const BoundConstraints& constraints) {
  const auto has_gradient = [](const BoundConstraint& one) { return !one.is_linear; };
  return static_cast<int>(std::count_if(constraints.begin(), constraints.end(), has_gradient));
}

Vectors::Vectors(const Executor& executor, const std::vector<Batch>& batches,
                 const BoundConstraints& constraints, Capacity capacity, bool has_gradient)
    : executor_(executor),
      comm_(batches.front().comm),
      scratch_vectors_(scratch_vectors(constraints)),
      sum_width_(std::max(capacity.sums, longest_queue)),
      has_gradient_(has_gradient),
      facts_(executor, "talweg::vectors::facts", parameter_count(batches)),
      numbers_(executor, "talweg::vectors::numbers", capacity.numbers) {
  int next_scratch = Vector::first_scratch;
  std::vector<GradientVectors> gradients{{Vector::gradient, Vector::evaluated_gradient}};
  auto vector = static_cast<int>(batches.front().state_arrays - length(constraints));
  for (const BoundConstraint& constraint : constraints) {
    gradients.push_back({vector, constraint.is_linear ? vector : next_scratch--});
    ++vector;
  }
  std::vector<VectorTile> tiles;
  for (const Batch& batch : batches) add_batch(batch, gradients, tiles);
  gradients_ = {executor, "talweg::vectors::gradients", std::move(gradients)};
  adopt_tiles(std::move(tiles), batches.front().summation);
}

Vectors::Vectors(const Executor& executor, const Tensor& rows, std::int64_t size)
    : executor_(executor),
      sum_width_(longest_queue),
      facts_(executor, "talweg::vectors::facts",
             std::vector{ParameterFacts{rows.type == ScalarType::float32}}),
      numbers_(executor, "talweg::vectors::numbers", 0) {
  VectorTile whole{};
  whole.state = rows.data;
  whole.state_pitch = rows.shape[1];
  whole.counted = true;
  std::vector<VectorTile> tiles;
  cut_into_tiles(whole, size, rows.type, tiles);
  adopt_tiles(std::move(tiles), Summation::plain);
}

void Vectors::adopt_tiles(std::vector<VectorTile> tiles, Summation summation) {
  std::vector<Partials::Group> by_parameter;
  for (std::int64_t i = 0; i < length(tiles); ++i) {
    if (i == 0 || tiles[i].parameter != tiles[i - 1].parameter)
      by_parameter.push_back({i, i, tiles[i].parameter});
    ++by_parameter.back().end;
  }
  maxima_ = {executor_, Partials::Kind::maximum, std::move(by_parameter), facts_.size(),
             VectorsView::most_maxima};
  largest_.resize(facts_.size() * VectorsView::most_maxima);
  sums_ = {executor_, {Partials::Group{0, length(tiles), 0}}, 1, sum_width_, summation};
  totals_ = {sum_width_, summation};
  tiles_ = {executor_, "talweg::vectors::tiles", std::move(tiles)};
  dots_.reserve(longest_queue);
}

/// Allocates the batch's scratch vectors, and fills in the arrays that stay as they are.
void Vectors::add_batch(const Batch& batch, const std::vector<GradientVectors>& gradients,
                        std::vector<VectorTile>& tiles) {
  const ScalarType type = batch.type;
  unknowns_ += static_cast<double>(batch.unknowns);
  if (type == ScalarType::float32) precision_ = std::numeric_limits<float>::epsilon();

  std::int64_t elements = 0;
  for (const Span& span : batch.spans) elements += span.size;
  const std::int64_t pitch = divide_up(elements, 16) * 16 + 176;  // not a multiple of a page
  void* scratch = nullptr;
  if (scratch_vectors_ > 0) {
    scratch_.push_back(executor_.allocate("talweg::vectors", type, {scratch_vectors_, pitch}));
    for (int k = 0; k < scratch_vectors_; ++k)
      fill(executor_, slice(scratch_.back(), {{k, 0}, {1, pitch}}), 0);
    scratch = scratch_.back().data;
  }

  // The owners in `read` are the point, the objective's gradient and the constraints' gradients.
  Sweep::Builder read;
  Sweep::Builder once;
  Sweep::Builder publish;
  for (int i = 0; i < length(batch.spans); ++i) {
    const Span& span = batch.spans[i];
    void* const point = in_place(batch, i, &Piece::values);
    void* const gradient = has_gradient_ ? in_place(batch, i, &Piece::gradient) : nullptr;
    const VectorTile whole{span.first,
                           static_cast<float*>(span.floats),
                           scratch,
                           point != nullptr ? point : new_array(batch, i),
                           gradient != nullptr ? gradient : new_array(batch, i),
                           constant_array(batch, i, &Piece::lower),
                           constant_array(batch, i, &Piece::upper),
                           constant_array(batch, i, &Piece::scale),
                           constant_array(batch, i, &Piece::weights),
                           span.pitch,
                           pitch,
                           0,
                           static_cast<int>(parameters_.size()),
                           span.counted};
    cut_into_tiles(whole, span.size, type, tiles);
    facts_.edit()[whole.parameter].is_float = type == ScalarType::float32;
    parameters_.push_back(batch.parameters[i]);
    first_float_ = static_cast<int>(std::min<std::int64_t>(first_float_, span.first_float));

    for (const Piece& piece : PiecesOf(batch, i)) {
      const auto part = [&](void* first) { return laid_like_state(batch, piece, first); };
      wholes_.emplace_back(piece.state[0], whole);
      if (point == nullptr) {
        read.add(0, {part(whole.evaluated), piece.values});
        publish.add(0, {piece.values, part(whole.evaluated)});
      }
      if (gradient == nullptr && has_gradient_)
        read.add(1, {part(whole.evaluated_gradient), piece.gradient});
      for (std::size_t k = 1; k < gradients.size(); ++k) {
        const Tensor& given = piece.constraint_gradients[k - 1];
        const auto [accepted, evaluated] = gradients[k];
        if (accepted == evaluated) {
          once.add(given ? 0 : 1, {piece.state[accepted], given ? given : piece.values});
        } else if (given) {
          read.add(2, {part(advance(scratch, type, (Vector::first_scratch - evaluated) * pitch)),
                       given});
        }
      }
    }
    if (scratch != nullptr) scratch = advance(scratch, type, span.size);
  }
  Copier setup(executor_, kernel_label(batch, "set_up"), type, std::move(once), 2);
  setup.scale([](std::int64_t owner) { return Scaling{owner == 0 ? 1.0 : 0.0}; });
  setup.run();
  executor_.fence();
  copies_.push_back({{executor_, kernel_label(batch, "read"), type, std::move(read), 3},
                     {executor_, kernel_label(batch, "publish"), type, std::move(publish), 1}});
}

void* Vectors::new_array(const Batch& batch, int parameter) {
  const std::int64_t size = batch.spans[parameter].size;
  fill(executor_, scratch_.emplace_back(executor_.allocate("talweg::vectors", batch.type, {size})),
       0);
  return scratch_.back().data;
}

/// Returns one of a parameter's own arrays in the layout of its state, or null if it has none. That
/// takes a copy only if the state is sharded, or the parameter has been bound in another layout.
void* Vectors::constant_array(const Batch& batch, int parameter, Tensor Piece::*array) {
  const PiecesOf pieces(batch, parameter);
  if (pieces.first == pieces.last || !((*pieces.first).*array)) return nullptr;
  if (void* first = in_place(batch, parameter, array)) return first;
  void* first = new_array(batch, parameter);
  for (const Piece& piece : pieces)
    copy(executor_, laid_like_state(batch, piece, first), piece.*array);
  return first;
}

void Vectors::read_options(const ParameterStep& parameter, ParameterFacts& facts) const {
  const KernelOptions& options = parameter.options;
  // GCC 12 drops a pair of plain casts to float and back.
  facts.lower = facts.is_float ? rounded_to_float(parameter.lower) : parameter.lower;
  facts.upper = facts.is_float ? rounded_to_float(parameter.upper) : parameter.upper;
  facts.max_step = options.max_step > 0 ? options.max_step : Range::unbounded;
  facts.scale = is_automatic(options.scale) ? 0 : options.scale;
  if (has_gradient_) facts.gradient_factor = (options.maximize ? -1 : 1) * parameter.gradient_scale;
}

void Vectors::read_evaluation(bool with_gradients, double constraint_scale) {
  for (Copies& copies : copies_) {
    copies.read.scale([&](std::int64_t owner) -> std::optional<Scaling> {
      if (owner > 0 && !with_gradients) return std::nullopt;
      return Scaling{owner == 2 ? constraint_scale : 1};
    });
    copies.read.run();
  }
}

void Vectors::publish() const {
  for (const Copies& copies : copies_) copies.publish.run();
}

std::vector<Tensor> Vectors::arrays_of(int vector) const {
  std::vector<Tensor> arrays;
  for (const auto& [layout, starts] : wholes_) {
    const std::int64_t among_scratch = Vector::first_scratch - vector;
    arrays.emplace_back(layout).data =
        vector == Vector::evaluated            ? starts.evaluated
        : vector == Vector::evaluated_gradient ? starts.evaluated_gradient
        : vector >= 0 ? advance(starts.state, layout.type, vector * starts.state_pitch)
                      : advance(starts.scratch, layout.type, among_scratch * starts.scratch_pitch);
  }
  return arrays;
}

VectorsView Vectors::start_pass(int sums) {
  if (numbers_.size() > 0) numbers_.send(numbers_.size());
  return {tiles_.input(),
          facts_.input(),
          gradients_.input(),
          numbers_.input(),
          functions(),
          first_float_,
          sums > 0 ? sums_.start() : SumsView{},
          sum_width_,
          sums,
          maxima_.output()};
}

void Vectors::finish_pass(int sums, int maxima) {
  if (sums > 0) sums_.request(sums);
  if (maxima > 0) maxima_.request(maxima);
  if (sums > 0) {
    sums_.wait();
    totals_.clear(sums);
    for (int k = 0; k < sums; ++k) totals_.add(k, sums_, 0, k);
    if (comm_ != nullptr) totals_.combine(*comm_, sums);
  }
  if (maxima == 0) return;
  maxima_.wait();
  const std::int64_t count = length(parameters_);
  for (std::int64_t i = 0; i < maxima * count; ++i)
    largest_[i] = maxima_.of(i % count, static_cast<int>(i / count));
  comm_->all_reduce(largest_.data(), largest_.data(), maxima * count, ScalarType::float64,
                    Reduce::max);
}

double Vectors::largest(int slot) const {
  double most = 0;
  for (std::size_t i = 0; i < parameters_.size(); ++i) most = std::max(most, largest(slot, i));
  return most;
}

}  // namespace talweg::detail
