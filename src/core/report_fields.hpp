#pragma once

#include <talweg/report.hpp>

namespace talweg::detail {

/// The enumerators are numbered without gaps, up to these.
inline constexpr Ending last_ending = Ending::target_misfit;
inline constexpr Cause last_cause = Cause::no_effect;

/// Calls `visit(name, member, meaning)` for each field of a StepReport that is a number, a flag or
/// an enumerator. C, Fortran and Python take their fields from this list.
template <class Visit>
void for_each_report_field(const Visit& visit) {
  using R = StepReport;
  visit("status", &R::status, "Whether to go on.");
  visit("ending", &R::ending, "Why a solver has ended.");
  visit("cause", &R::cause, "The likely cause of no_progress.");
  visit("request", &R::request, "What the next step must bring.");
  visit("step", &R::step, "The steps completed.");
  visit("skipped", &R::skipped, "A gradient was not finite, under nonfinite=skip.");
  visit("objective", &R::objective, "Reduced over the ranks. At an ending, the best one.");
  visit("gradient_norm", &R::gradient_norm, "Before clipping.");
  visit("clip_factor", &R::clip_factor, "What clip_norm multiplied the gradients by.");
  visit("lr", &R::lr, "The learning rate, after its schedule.");
  visit("updated", &R::updated, "How many parameters were updated.");
  visit("absent", &R::absent, "How many had no gradient on any rank.");
  visit("replicas_equal", &R::replicas_equal, "False between the averagings of local steps.");
  visit("roots_computed", &R::roots_computed, "Roots or bases that took effect.");
  visit("roots_skipped", &R::roots_skipped, "Roots whose old basis was good enough.");
  visit("roots_failed", &R::roots_failed, "Roots that failed, so that the previous ones stay.");
  visit("blocks_overflowed", &R::blocks_overflowed, "Blocks that stayed where they were.");
  visit("momentum", &R::momentum, "The momentum that the step used.");
  visit("damping", &R::damping, "The damping that the step used.");
  visit("reduction_ratio", &R::reduction_ratio, "The actual change over the model's.");
  visit("rejected", &R::rejected, "The step would have raised the loss.");
  visit("iterations", &R::iterations, "The points that a solver has accepted, after the first.");
  visit("accepted", &R::accepted, "Whether the point just evaluated was accepted.");
  visit("best_objective", &R::best_objective, "At the last accepted point.");
  visit("projected_gradient", &R::projected_gradient, "Its largest entry there.");
  visit("evaluations", &R::evaluations, "With or without derivatives, since the last restart.");
  visit("products", &R::products, "With the caller's curvature, since the last restart.");
  visit("jacobians", &R::jacobians, "That Gauss-Newton has used, since the last restart.");
  visit("violation", &R::violation, "The largest violation of a constraint.");
  visit("optimality", &R::optimality, "The optimality error, which is 0 at a solution.");
  visit("variance", &R::variance, "Of the local energies.");
  visit("solve_unfinished", &R::solve_unfinished,
        "Conjugate gradients have ended short of their tolerance.");
}

}  // namespace talweg::detail
