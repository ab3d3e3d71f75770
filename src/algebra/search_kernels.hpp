#pragma once

// L-BFGS's loops over entries. An entry is held if it is at a bound and its gradient pushes
// outward.

#include <memory>

#include "methods/method.hpp"

namespace talweg::detail {

enum class SearchPass {
  project,           ///< the parameters onto the box; work ← how far each moved
  project_accepted,  ///< the same for the accepted point
  look,              ///< work ← the parameters, and direction ← the caller's gradient

  // These four set the slot's s from the trial point. The first three set work to the gradient
  // where the path goes on.
  differ,  ///< and the slot's y
  probe,   ///< leaves the slot's y alone
  keep,    ///< the slot's y ← the gradient itself
  recall,  ///< as `differ`, from a gradient that was kept; work ← that gradient

  accept,           ///< the trial point and the caller's gradient
  accept_recalled,  ///< the trial point and the gradient in work
  free_part,        ///< work ← the gradient where not held; direction ← the projected gradient
  accept_and_free,  ///< `accept` and `free_part` in one, without weights
  weigh_y,          ///< direction ← H₀ times the slot's y
  weigh_work,       ///< direction ← H₀·work
  confine,          ///< direction ← 0 where it is held or points out of the box
  move,             ///< the parameters ← accepted + step·direction, projected

  // Each of these only sets work.
  gap,         ///< the difference between the trial points at two steps
  marks,       ///< a hash of each entry of the trial point, as a whole number
  widths,      ///< of the box
  scales,      ///< the caller's array of scales, or 0
  over_scale,  ///< the direction over that array, where there is one
  over_value,  ///< the direction over each accepted entry's size
  magnitudes,  ///< the accepted entries that the direction moves, with the signs of their gradients
};

struct PassArguments {
  std::int64_t slot = 0;
  double step = 0, other_step = 0;
  bool is_relative = false;  ///< see Search::is_relative
};

/// A parameter's sizes. H₀ is (factor·size)²/weight, where the size is 1 without an array of
/// scales.
struct Gauge {
  double factor = 1;
  double relative_factor = 1;  ///< the same, where the size is the entry's own
  double largest = 0;          ///< of the accepted entries, or of the start if that is far larger
  double max_step = Range::unbounded;
};

/// The kernels for the parameters of one Batch.
class Passes {
 public:
  virtual ~Passes() = default;

  /// There is a gauge for each turn.
  virtual void run(SearchPass pass, const PassArguments& arguments, const Gauge* gauges) = 0;
};

std::unique_ptr<Passes> make_passes(const Executor& executor, const Batch& batch,
                                    std::int64_t history);

}  // namespace talweg::detail
