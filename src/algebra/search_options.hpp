#pragma once

#include "core/option_struct.hpp"

namespace talweg::detail {

/// The options of a DescentSearch, which every solver that is built on one has.
struct SearchOptions : OptionStruct {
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
  std::int64_t max_line_search = declare(
      Option::integer("max_line_search", 20, {1, 1000}, "The most trials in one line search"));
  double sufficient_decrease = declare(
      Option::real("sufficient_decrease", 1e-4, {0, 0.5, false, false},
                   "Wolfe's c₁: the share of the predicted decrease that a step must bring"));
  double curvature_condition =
      declare(Option::real("curvature_condition", 0.9, {0, 1, false},
                           "Wolfe's c₂: the share of the slope that may be left; with 1, any may"));
  double noise = declare(
      Option::real("noise", 0, below_one,
                   "The objective's relative error, if that is more than rounding, as after an "
                   "iterative solve"));
  bool preconditioned = declare(Option::flag(
      "preconditioned", false,
      "Ask for the preconditioner's products by request, if there is no function for them"));
};

}  // namespace talweg::detail
