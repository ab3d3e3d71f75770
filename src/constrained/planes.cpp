#include "constrained/planes.hpp"

#include <algorithm>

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

std::int64_t parameter_count(const std::vector<Batch>& batches) {
  std::int64_t count = 0;
  for (const Batch& batch : batches) count += length(batch.parameters);
  return count;
}

}  // namespace

int Planes::scratch_planes(const BoundConstraints& constraints) {
  const auto has_gradient = [](const BoundConstraint& one) { return !one.is_linear; };
  return 2 + static_cast<int>(std::count_if(constraints.begin(), constraints.end(), has_gradient));
}

Planes::Planes(const Executor& executor, const std::vector<Batch>& batches,
               const BoundConstraints& constraints, Capacity capacity)
    : executor_(executor),
      comm_(*batches.front().comm),
      scratch_planes_(scratch_planes(constraints)),
      sum_width_(capacity.sums),
      facts_(executor, "talweg::planes::facts", parameter_count(batches)),
      numbers_(executor, "talweg::planes::numbers", capacity.numbers),
      totals_(capacity.sums, batches.front().summation),
      largest_(facts_.size() * PlanesView::most_maxima) {
  int scratch_plane = Plane::evaluated;
  std::vector<GradientPlanes> gradients{{Plane::gradient, --scratch_plane}};
  auto plane = static_cast<int>(batches.front().state_arrays - length(constraints));
  for (const BoundConstraint& constraint : constraints) {
    gradients.push_back({plane, constraint.is_linear ? plane : --scratch_plane});
    ++plane;
  }

  std::vector<PlaneTile> tiles;
  for (const Batch& batch : batches) add_batch(batch, gradients, tiles);
  std::vector<Partials::Group> by_parameter;
  for (std::int64_t i = 0; i < length(tiles); ++i) {
    if (i == 0 || tiles[i].parameter != tiles[i - 1].parameter)
      by_parameter.push_back({i, i, tiles[i].parameter});
    ++by_parameter.back().end;
  }
  maxima_ = {executor, Partials::Kind::maximum, std::move(by_parameter), facts_.size(),
             PlanesView::most_maxima};
  sums_ = {executor,
           {Partials::Group{0, length(tiles), 0}},
           1,
           capacity.sums,
           batches.front().summation};
  tiles_ = {executor, "talweg::planes::tiles", std::move(tiles)};
  gradients_ = {executor, "talweg::planes::gradients", std::move(gradients)};
}

/// Allocates the batch's scratch planes, and fills in the arrays that stay as they are.
void Planes::add_batch(const Batch& batch, const std::vector<GradientPlanes>& gradients,
                       std::vector<PlaneTile>& tiles) {
  const ScalarType type = batch.type;
  const auto first_parameter = static_cast<int>(parameters_.size());
  parameters_.insert(parameters_.end(), batch.parameters.begin(), batch.parameters.end());
  unknowns_ += static_cast<double>(batch.unknowns);
  if (type == ScalarType::float32) precision_ = std::numeric_limits<float>::epsilon();

  std::vector<std::int64_t> offsets{0};
  for (const Span& span : batch.spans) offsets.push_back(offsets.back() + span.size);
  const std::int64_t pitch = divide_up(offsets.back(), 16) * 16 + 176;  // not a multiple of a page
  const Tensor scratch =
      scratch_.emplace_back(executor_.allocate("talweg::planes", type, {scratch_planes_, pitch}));
  for (int plane = 0; plane < scratch_planes_; ++plane)
    fill(executor_, slice(scratch, {{plane, 0}, {1, pitch}}), 0);
  ParameterFacts* facts = facts_.edit() + first_parameter;
  for (int i = 0; i < length(batch.spans); ++i) {
    const Span& span = batch.spans[i];
    facts[i].is_float = type == ScalarType::float32;
    void* const lower = as_plane(batch, i, &Piece::lower);
    void* const upper = as_plane(batch, i, &Piece::upper);
    void* const scale = as_plane(batch, i, &Piece::scale);
    for (std::int64_t begin = 0; begin < span.size; begin += tile_size) {
      const auto part = [&](void* whole) {
        return whole != nullptr ? advance(whole, type, begin) : whole;
      };
      tiles.push_back({advance(span.first, type, begin),
                       advance(scratch.data, type, offsets[i] + begin), part(lower), part(upper),
                       part(scale), span.pitch, pitch,
                       static_cast<int>(std::min(tile_size, span.size - begin)),
                       first_parameter + i, span.counted});
    }
  }

  // The owners in `read` are the point, the constraints' gradients, and each parameter's gradient.
  Sweep::Builder read;
  Sweep::Builder once;
  std::array<Sweep::Builder, 2> publish;
  for (const Piece& piece : batch.pieces) {
    const auto part_of = [&](int plane) {
      if (plane >= 0) return piece.state[plane];
      return laid_like_state(
          batch, piece, advance(scratch.data, type, (-1 - plane) * pitch + offsets[piece.owner]));
    };
    read.add(0, {part_of(Plane::evaluated), piece.values});
    read.add(2 + piece.owner, {part_of(gradients[0].evaluated), piece.gradient});
    for (std::size_t k = 1; k < gradients.size(); ++k) {
      const Tensor& given = piece.constraint_gradients[k - 1];
      const bool is_linear = gradients[k].evaluated == gradients[k].accepted;
      if (is_linear)
        once.add(given ? 0 : 1, {part_of(gradients[k].accepted), given ? given : piece.values});
      if (given && !is_linear) read.add(1, {part_of(gradients[k].evaluated), given});
    }
    publish[0].add(0, {piece.values, part_of(Plane::evaluated)});
    publish[1].add(0, {piece.values, part_of(Plane::accepted)});
  }
  Copier setup(executor_, kernel_label(batch, "set_up"), type, std::move(once), 2);
  setup.scale([](std::int64_t owner) { return Scaling{owner == 0 ? 1.0 : 0.0}; });
  setup.run();
  executor_.fence();
  copies_.push_back({batch.parameters,
                     {executor_, kernel_label(batch, "read"), type, std::move(read),
                      2 + length(batch.parameters)},
                     {executor_, kernel_label(batch, "publish"), type, std::move(publish[0]), 1},
                     {executor_, kernel_label(batch, "restore"), type, std::move(publish[1]), 1}});
}

/// Returns one of a parameter's own arrays in the layout of its state, or null if it has none. That
/// takes a copy only if the state is sharded, or the parameter has been bound in another layout.
void* Planes::as_plane(const Batch& batch, int parameter, Tensor Piece::*array) {
  const auto owner_is_below = [](const Piece& piece, int owner) { return piece.owner < owner; };
  const auto begin =
      std::lower_bound(batch.pieces.begin(), batch.pieces.end(), parameter, owner_is_below);
  const auto end = std::lower_bound(begin, batch.pieces.end(), parameter + 1, owner_is_below);
  if (begin == end || !((*begin).*array)) return nullptr;
  void* first = ((*begin).*array).data;
  const auto is_in_place = [&](const Piece& piece) {
    const Tensor part = laid_like_state(batch, piece, first);
    return part.data == (piece.*array).data && part.strides == (piece.*array).strides;
  };
  if (std::all_of(begin, end, is_in_place)) return first;
  first = scratch_
              .emplace_back(
                  executor_.allocate("talweg::planes", batch.type, {batch.spans[parameter].size}))
              .data;
  for (auto piece = begin; piece != end; ++piece)
    copy(executor_, laid_like_state(batch, *piece, first), (*piece).*array);
  return first;
}

void Planes::read_options(const ParameterStep& parameter, ParameterFacts& facts) {
  const KernelOptions& options = parameter.options;
  facts.lower = facts.is_float ? static_cast<float>(parameter.lower) : parameter.lower;
  facts.upper = facts.is_float ? static_cast<float>(parameter.upper) : parameter.upper;
  facts.max_step = options.max_step > 0 ? options.max_step : Range::unbounded;
  facts.scale = is_automatic(options.scale) ? 0 : options.scale;
}

void Planes::read_evaluation(bool with_gradients, double constraint_scale) {
  for (Copies& copies : copies_) {
    copies.read.scale([&](std::int64_t owner) -> std::optional<Scaling> {
      if (owner == 0) return Scaling{};
      if (!with_gradients) return std::nullopt;
      if (owner == 1) return Scaling{constraint_scale};
      const ParameterStep& parameter = *copies.parameters[owner - 2];
      return Scaling{(parameter.options.maximize ? -1 : 1) * parameter.gradient_scale};
    });
    copies.read.run();
  }
}

void Planes::publish(int plane) const {
  for (const Copies& copies : copies_)
    (plane == Plane::accepted ? copies.publish_accepted : copies.publish_evaluated).run();
}

PlanesView Planes::start_pass(int sums) {
  numbers_.send(numbers_.size());
  return {tiles_.input(),   facts_.input(), gradients_.input(),
          numbers_.input(), functions(),    sums_.start(),
          sum_width_,       sums,           maxima_.output()};
}

void Planes::finish_pass(int sums, bool has_maxima) {
  if (sums == 0) return;
  sums_.request(sums);
  if (has_maxima) maxima_.request(PlanesView::most_maxima);
  sums_.wait();
  totals_.clear();
  for (int k = 0; k < sums; ++k) totals_.add(k, sums_, 0, k);
  totals_.combine(comm_, sums);
  if (!has_maxima) return;
  maxima_.wait();
  for (std::int64_t i = 0; i < length(largest_); ++i)
    largest_[i] =
        maxima_.of(i / PlanesView::most_maxima, static_cast<int>(i % PlanesView::most_maxima));
  comm_.all_reduce(largest_, Reduce::max);
}

double Planes::largest(int slot) const {
  double most = 0;
  for (std::size_t i = 0; i < parameters_.size(); ++i) most = std::max(most, largest(slot, i));
  return most;
}

}  // namespace talweg::detail
