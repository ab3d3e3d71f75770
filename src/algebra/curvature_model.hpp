#pragma once

#include <optional>

#include "algebra/sizes.hpp"
#include "algebra/stopping.hpp"

namespace talweg::detail {

/// The vectors, kernels and numbers that a DescentSearch shares with its CurvatureModel.
struct SearchWorkspace {
  /// `slots` counts the pairs of vectors (s, y), and `longest_queue` is that of Vectors.
  SearchWorkspace(const Executor& executor, const std::vector<Batch>& batches,
                  SearchState& search_state, std::int64_t slots, std::int64_t longest_queue)
      : vectors(executor, batches, longest_queue),
        kernels(executor, batches, slots),
        sizes(vectors, kernels, batches),
        state(search_state) {}

  /// Sets the state's two norms of the gradient, and work to the gradient where it is not held. It
  /// also finishes the dot products that are queued. `is_freed` says that SearchPass::free_part has
  /// run already.
  void measure_gradient(bool is_freed);

  /// Follows Sizes::start_measuring. Returns whether the unit of length has changed,
  /// because some parameter has only now got a size.
  bool measure_direction();

  /// The step along a direction of steepest descent, which has no length of its own: as long as the
  /// last step, or at the start as `first_step` says. The direction must have been measured.
  double steepest_descent_step(double slope);

  Vectors vectors;
  SearchKernels kernels;
  Sizes sizes;
  SearchState& state;

  // These are set anew for each answer.
  std::optional<Stopping> stopping;
  bool has_preconditioner = false;

  /// The relative metric does without the preconditioner, so that it can show what that one hides.
  bool is_preconditioned() const { return has_preconditioner && !state.is_relative; }
};

/// The part of a solver that turns gradients into directions, such as a quasi-Newton history.
///
/// A call that returns a Request needs that answer from the caller before the work can go on. With
/// Request::none it is done. Whatever it needs afterwards must be in the solver's declared state.
class CurvatureModel {
 public:
  virtual ~CurvatureModel() = default;

  /// Whether its directions use curvature. If not, they are those of steepest descent.
  virtual bool has_curvature() const = 0;

  /// Falls back to steepest descent, at least until the next point is accepted.
  virtual void forget_curvature() = 0;

  /// Forgets whatever else it has learned, because the objective is a new one.
  virtual void begin_problem() {}

  /// Whether the last direction, at step 1, is its guess at where the minimum is.
  virtual bool aims_at_minimum() const { return has_curvature(); }

  /// Whether the last direction solves the Newton equations accurately.
  virtual bool is_exact() const { return false; }

  /// Whether the next direction takes products with the caller's curvature.
  virtual bool needs_products() const { return false; }

  /// The slot whose two vectors the line search may overwrite, after free_spare_slot().
  virtual std::int64_t spare_slot() const { return 0; }
  virtual void free_spare_slot() {}

  /// Whether SearchPass::accept_and_free may save a pass.
  virtual bool allows_fused_accept() const { return false; }

  /// A step has been accepted, and the spare slot holds its s and y. arrive() comes next.
  virtual Request begin_arrival() { return Request::none; }

  /// Learns from a point that has just been accepted, and calls SearchWorkspace::measure_gradient.
  /// `has_step` is false at a starting point. Returns whether the step showed positive curvature.
  virtual bool arrive(bool has_step, bool is_freed) = 0;

  /// Prepares for another direction from the same point, after the metric has changed or the
  /// curvature has been forgotten.
  virtual void reconsider() = 0;

  /// These two leave the direction in its vector once they are done. The caller's product is to be
  /// multiplied by `product_factor`.
  virtual Request begin_direction() = 0;
  virtual Request continue_direction(double product_factor) = 0;
};

}  // namespace talweg::detail
