#pragma once

// The loops over entries that a DescentSearch needs. An entry is "held" if it is at a bound and its
// gradient pushes outward. H₀ is the diagonal matrix that the caller's scales and weights give.

#include <memory>

#include "algebra/batch.hpp"

namespace talweg::detail {

/// The numbers of the state vectors that every DescentSearch has.
struct Vector {
  enum : std::int64_t {
    accepted,  ///< the last accepted point
    gradient,  ///< the gradient there
    direction,
    work,
    first_slot
  };

  /// Each slot has two vectors, for a step s and for the change y of the gradient over that step.
  static std::int64_t s(std::int64_t slot) { return first_slot + 2 * slot; }
  static std::int64_t y(std::int64_t slot) { return first_slot + 2 * slot + 1; }
};

enum class SearchPass {
  project,           ///< projects the parameters onto the box; work ← how far each entry moved
  project_accepted,  ///< does that to the accepted point
  copy_evaluation,   ///< work ← the parameters, and direction ← the caller's gradient

  // These four set the slot's s from the trial point. The first three also set work to the caller's
  // gradient, with 0 where a bound ends the path.
  set_pair,         ///< sets the slot's y too
  set_step,         ///< leaves the slot's y alone
  keep_gradient,    ///< the slot's y ← the caller's gradient itself
  recall_gradient,  ///< sets the slot's y from a gradient that was kept there; work ← that gradient

  accept,           ///< accepts the trial point, with the caller's gradient
  accept_recalled,  ///< accepts the trial point, with the gradient in work
  free_part,        ///< work ← the gradient where not held; direction ← the projected gradient
  accept_and_free,  ///< `accept` and `free_part` in one pass, without weights
  scale_y,          ///< direction ← H₀ times the slot's y
  scale_work,       ///< direction ← H₀·work
  confine,          ///< direction ← 0 where the entry is held, or where it points out of the box
  move,             ///< the parameters ← accepted + step·direction, projected

  // Each of these only sets work.
  gap,         ///< the difference between the trial points at two steps
  hashes,      ///< a hash of each entry of the trial point, as a whole number
  widths,      ///< the width of the box
  scales,      ///< the caller's array of scales, or 0
  over_scale,  ///< the direction divided by that array, where there is one
  over_value,  ///< the direction divided by each accepted entry's size
  magnitudes,  ///< the accepted entries that the direction moves, with the signs of their gradients
};

struct PassArguments {
  std::int64_t slot = 0;
  double step = 0, other_step = 0;
  bool is_relative = false;  ///< see SearchState::is_relative
};

/// What the kernels know of a parameter's size. An element of H₀ is (factor·size)²/weight, where
/// the size comes from the array of scales, or is 1 without such an array.
struct ParameterMetric {
  double factor = 1;
  double relative_factor = 1;  ///< takes the place of `factor` where each entry is its own size
  double largest = 0;  ///< the largest accepted entry, or a share of the start's if that is more
  double typical = 1;  ///< what the length of a step is relative to, without an array of scales
  double max_step = Range::unbounded;
  bool has_bounds = false, has_weights = false, has_scales = false;  ///< as arrays, on this rank
};

/// Runs a SearchPass over all parameters, which are numbered batch by batch.
class SearchKernels {
 public:
  SearchKernels(const Executor& executor, const std::vector<Batch>& batches, std::int64_t slots);
  ~SearchKernels();

  void run(SearchPass pass, const PassArguments& arguments = {});

  const std::vector<ParameterStep*>& parameters() const { return parameters_; }

  /// There is one for each parameter. Sizes keeps them up to date.
  std::vector<ParameterMetric>& metrics() { return metrics_; }

  class OfBatch;

 private:
  std::vector<ParameterStep*> parameters_;
  std::vector<ParameterMetric> metrics_;
  std::vector<std::unique_ptr<OfBatch>> batches_;
};

}  // namespace talweg::detail
