#pragma once

#include "core/option_struct.hpp"

namespace talweg::detail {

/// The options of every solver that ends by itself: when it ends, and how far its steps go.
struct SolverOptions : OptionStruct {
  enum class Transform { none, log };

  using OptionStruct::OptionStruct;
  double step_tolerance = declare(Option::real(
      "step_tolerance", automatic, below_one,
      "Converged once no entry is still moving by more than this share of its size. "
      "`auto` is 1e-8, or 1e-5 in float, unless you name a tolerance for the gradient"));
  double gradient_tolerance = declare(
      Option::real("gradient_tolerance", automatic, non_negative,
                   "Converged once no entry of the projected gradient is larger, in your units. "
                   "`auto` leaves it to `step_tolerance`. With logarithms, it goes on to the limit "
                   "of rounding"));
  double objective_tolerance =
      declare(Option::real("objective_tolerance", automatic, non_negative,
                           "Converged once the last iteration has gained, and the next would gain, "
                           "at most this share of the objective and of all gains so far; 0 turns "
                           "it off. `auto` goes on to the limit of rounding"));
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
  double target_misfit = declare(Option::real(
      "target_misfit", automatic, non_negative,
      "Converged once the misfit is at most this. The misfit is the objective, or in a fit χ², "
      "which is the sum of the squares without any prior's. `auto` turns it off"));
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
  double noise = declare(Option::real(
      "noise", 0, below_one,
      "A first guess at the relative error of your values, as after an iterative solve. Talweg "
      "measures the error before it relies on it"));
  Transform transform = declare(
      Option::choice("transform", {"none", "log"},
                     "`log` works on the logarithms of a positive parameter; each may have its own")
          .structural());
  std::int64_t batch = declare(Option::integer(
      "batch", 1, {1, 1e6}, "With differences: how many points you can evaluate side by side"));

  /// Whether the tolerances ask for all attainable accuracy.
  bool wants_the_limit() const {
    return !is_automatic(gradient_tolerance) || gradient_share > 0 || step_tolerance == 0;
  }

  /// A caller who names a gradient's tolerance and turns the objective's off wants only the first.
  bool accepts_rounding() const {
    return !(objective_tolerance == 0 && (gradient_tolerance > 0 || gradient_share > 0));
  }
};

}  // namespace talweg::detail
