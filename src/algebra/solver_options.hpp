#pragma once

#include <algorithm>

#include <talweg/report.hpp>

#include "core/option_struct.hpp"

namespace talweg::detail {

/// What the tolerances look at, at an accepted point.
struct Standing {
  double objective, first_objective;
  double objective_before;  ///< NaN if the step from there says nothing about convergence
  double projected_gradient, gradient_norm, first_gradient;
};

/// The options of every solver that ends by itself: when it ends, and how far its steps go.
struct SolverOptions : OptionStruct {
  using OptionStruct::OptionStruct;
  double step_tolerance = declare(Option::real(
      "step_tolerance", automatic, below_one,
      "Converged once no entry is still moving by more than this share of its size. "
      "`auto` is 1e-8, or 1e-5 in float, unless you name a tolerance for the gradient"));
  double gradient_tolerance = declare(
      Option::real("gradient_tolerance", automatic, non_negative,
                   "Converged once no entry of the projected gradient is larger, in your units. "
                   "`auto` leaves it to `step_tolerance`"));
  double objective_tolerance = declare(
      Option::real("objective_tolerance", automatic, non_negative,
                   "Converged once one iteration lowers the objective by at most this share; 0 "
                   "turns it off. `auto` goes on to the limit of rounding"));
  double gradient_share = declare(
      Option::real("gradient_share", 0, below_one,
                   "Converged once the gradient's norm is at most this share of the first; 0 turns "
                   "it off")
          .also_called("relative_gradient_tolerance"));
  double objective_share =
      declare(Option::real(
                  "objective_share", 0, below_one,
                  "Converged once a positive misfit is at most this share of the first; 0 turns it "
                  "off")
                  .also_called("relative_objective_tolerance"));
  std::int64_t max_evaluations = declare(
      Option::integer("max_evaluations", 0, non_negative, "Stopped after so many; 0 turns it off"));
  double scale =
      declare(Option::real("scale", automatic, positive,
                           "A parameter's typical size, in its own unit; each may have its own"));
  double max_step = declare(
      Option::real("max_step", 0, non_negative,
                   "The most that a trial moves an entry, in its own unit; each parameter may have "
                   "its own, and 0 turns it off"));
  double first_step = declare(
      Option::real("first_step", 0.1, positive,
                   "The most that the first trial moves a parameter, as a share of its size"));
  double noise = declare(Option::real("noise", 0, below_one,
                                      "The relative error of the objective, or of the residuals, "
                                      "if that is more than rounding, as after an "
                                      "iterative solve"));

  /// Whether the tolerances ask for all attainable accuracy.
  bool wants_the_limit() const {
    return !is_automatic(gradient_tolerance) || gradient_share > 0 || step_tolerance == 0;
  }

  /// A caller who names a gradient's tolerance and turns the objective's off wants only the first.
  bool accepts_rounding() const {
    return !(objective_tolerance == 0 && (gradient_tolerance > 0 || gradient_share > 0));
  }

  /// Which tolerance on the gradient or the objective is met, if any.
  Ending tolerance_met(const Standing& at) const {
    if (at.projected_gradient == 0 || at.projected_gradient <= gradient_tolerance)
      return Ending::gradient_tolerance;
    if (at.gradient_norm < gradient_share * at.first_gradient) return Ending::gradient_share;
    if (objective_share > 0 && at.first_objective > 0 &&
        at.objective <= objective_share * at.first_objective)
      return Ending::objective_share;
    const double size = std::max(std::abs(at.objective_before), std::abs(at.objective));
    if (objective_tolerance > 0 && at.objective_before - at.objective <= objective_tolerance * size)
      return Ending::objective_tolerance;
    return Ending::none;
  }
};

}  // namespace talweg::detail
