#include "methods/matrix/gradient_packer.hpp"

#include <algorithm>
#include <map>

#include "algebra/parameter_kernel.hpp"
#include "methods/coefficients.hpp"

namespace talweg::detail {
namespace {

template <class T>
struct TakeGradient {
  using Scalar = T;
  static constexpr int operands = 3;

  GradientFilter<T> filter;
  T l2;

  KOKKOS_FORCEINLINE_FUNCTION void operator()(T& to, T x, T g) const { to = filter(g) + l2 * x; }
};

template <class T>
class GradientPackerOf final : public GradientPacker {
 public:
  GradientPackerOf(const Executor& executor, const Batch& batch, Sweep sweep)
      : kernel_(executor, kernel_label(batch, "gather"), batch.parameters, std::move(sweep)) {}

  void run(const StepContext& context) override {
    kernel_.run([&](const ParameterStep& parameter) {
      return TakeGradient<T>{{parameter, context.clip_factor},
                             static_cast<T>(Decay(parameter.recipe->shared).l2)};
    });
  }

  void follow_gradients() override { kernel_.follow_gradients(2); }

 private:
  ParameterKernel<TakeGradient<T>> kernel_;
};

/// Patches sorted by their first row, so that a piece need only examine the patches near its rows.
class PatchesByRow {
 public:
  explicit PatchesByRow(const std::vector<Patch>& patches) {
    for (const Patch& patch : patches) {
      sorted_.emplace(first_of(patch.region.offset), &patch);
      tallest_ = std::max(tallest_, first_of(patch.region.extents));
    }
  }

  /// An iterator range that includes every patch which overlaps `region`.
  auto near(const Region& region) const {
    const std::int64_t first = first_of(region.offset);
    return std::pair(sorted_.lower_bound(first - tallest_),
                     sorted_.upper_bound(first + first_of(region.extents)));
  }

 private:
  static std::int64_t first_of(const Shape& shape) { return shape.rank() > 0 ? shape[0] : 0; }

  std::multimap<std::int64_t, const Patch*> sorted_;
  std::int64_t tallest_ = 0;
};

}  // namespace

Sweep sweep_with_patches(const Executor& executor, const Batch& batch,
                         const std::function<const std::vector<Patch>&(std::int64_t)>& patches,
                         const std::function<void(std::vector<Tensor>&)>& arrange) {
  Sweep::Builder segments;
  std::map<std::int64_t, PatchesByRow> by_owner;
  for (const Piece& piece : batch.pieces) {
    if (piece.values.size() == 0) continue;
    const Region region{piece.offset, piece.values.shape};
    const PatchesByRow& own = by_owner.try_emplace(piece.owner, patches(piece.owner)).first->second;
    for (auto [at, end] = own.near(region); at != end; ++at) {
      const Patch& patch = *at->second;
      const Region both = intersect(region, patch.region);
      if (both.extents.count() == 0) continue;
      const Region in_piece = relative_to(both, piece.offset);
      std::vector<Tensor> operands{slice(piece.values, in_piece),
                                   slice(patch.data, relative_to(both, patch.region.offset)),
                                   slice(piece.gradient, in_piece)};
      for (const Tensor& array : piece.state) operands.push_back(slice(array, in_piece));
      arrange(operands);
      segments.add(piece.owner, operands);
    }
  }
  return {executor, std::move(segments)};
}

std::unique_ptr<GradientPacker> make_gradient_packer(const Executor& executor, const Batch& batch,
                                                     const BlockExchange& exchange) {
  Sweep sweep = sweep_with_patches(
      executor, batch, [&](std::int64_t item) -> auto& { return exchange.inputs(item); },
      [](std::vector<Tensor>& operands) {
        operands = {operands[1], operands[0], operands[2]};
      });
  return with_real_type(batch.type, [&](auto zero) -> std::unique_ptr<GradientPacker> {
    return std::make_unique<GradientPackerOf<decltype(zero)>>(executor, batch, std::move(sweep));
  });
}

}  // namespace talweg::detail
