// L-BFGS (Nocedal 1980), projected onto a box. With sᵢ the steps, yᵢ the changes of the gradient
// and ρᵢ = 1/sᵢᵀyᵢ, and from q = g on the entries that no bound holds:
//   newest first:  αᵢ = ρᵢ·sᵢᵀq,   q ← q − αᵢ·yᵢ;     then r = (sᵀy/yᵀH₀y)·H₀·q for the newest pair
//   oldest first:  βᵢ = ρᵢ·yᵢᵀr,   r ← r + (αᵢ − βᵢ)·sᵢ
//   x ← project(x − t·r), with t from a strong-Wolfe search.

#include <list>
#include <map>
#include <mutex>

#include "methods/method.hpp"

namespace talweg::detail {
namespace {

/// Its arrays are those of Vector. The pipeline makes its one updater itself.
const Variant& variant_for(std::int64_t history) {
  static std::mutex mutex;
  static std::list<std::string> names;
  static std::map<std::int64_t, Variant> variants;
  const std::lock_guard lock(mutex);
  const auto [found, is_new] = variants.try_emplace(
      history, Variant{{"accepted", "gradient", "direction", "work"}, "start_size", nullptr});
  for (std::int64_t slot = 0; slot < history && is_new; ++slot) {
    for (const char* letter : {"s", "y"})
      found->second.state_names.emplace_back(names.emplace_back(concat(letter, slot)));
  }
  return found->second;
}

const Variant& select(const Settings& s) {
  for (const std::string_view option :
       {"clip_value", "clip_norm", "schedule", "warmup_steps", "period"}) {
    const Settings::Entry* entry = s.find(option);
    if (entry != nullptr && entry->value != 0)
      fail(ErrorCode::invalid_option, "option ", quote(option),
           " would mislead the line search of lbfgs; leave it out");
  }
  if (s.real("sufficient_decrease") >= s.real("curvature_condition")) {
    fail(ErrorCode::invalid_option, "option \"sufficient_decrease\" is ",
         s.real("sufficient_decrease"), "; it must be below \"curvature_condition\", which is ",
         s.real("curvature_condition"));
  }
  return variant_for(s.integer("history"));
}

Assignments implied_options(const Assignments&) { return Assignments("nonfinite=back_off"); }

}  // namespace

Method lbfgs() {
  const OptionTable options{
      Option::integer("history", 10, {1, 500}, "Pairs of steps and gradient changes that are kept")
          .structural(),
      Option::real(
          "step_tolerance", automatic, below_one,
          "Converged once no entry is still moving by more than this share of its size. "
          "`auto` is 1e-8, or 1e-5 in float, unless you name a tolerance for the gradient"),
      Option::real("gradient_tolerance", automatic, non_negative,
                   "Converged once no entry of the projected gradient is larger, in your units. "
                   "`auto` leaves it to `step_tolerance`"),
      Option::real("objective_tolerance", automatic, non_negative,
                   "Converged once one iteration lowers the objective by at most this share; 0 "
                   "turns it off. `auto` goes on to the limit of rounding"),
      Option::real("gradient_share", 0, below_one,
                   "Converged once the gradient's norm is at most this share of the first; 0 turns "
                   "it off")
          .also_called("relative_gradient_tolerance"),
      Option::real(
          "objective_share", 0, below_one,
          "Converged once a positive misfit is at most this share of the first; 0 turns it "
          "off")
          .also_called("relative_objective_tolerance"),
      Option::integer("max_evaluations", 0, non_negative, "Stopped after so many; 0 turns it off"),
      Option::real("scale", automatic, positive,
                   "A parameter's typical size, in its own unit; each may have its own"),
      Option::real("max_step", 0, non_negative,
                   "The most that a trial moves an entry, in its own unit; each parameter may have "
                   "its own, and 0 turns it off"),
      Option::real("first_step", 0.1, positive,
                   "The most that the first trial moves a parameter, as a share of its size"),
      Option::integer("max_line_search", 20, {1, 1000}, "The most trials in one line search"),
      Option::real("sufficient_decrease", 1e-4, {0, 0.5, false, false},
                   "Wolfe's c₁: the share of the predicted decrease that a step must bring"),
      Option::real("curvature_condition", 0.9, {0, 1, false},
                   "Wolfe's c₂: the share of the slope that may be left; with 1, any may"),
      Option::real("noise", 0, below_one,
                   "The objective's relative error, if that is more than rounding, as after an "
                   "iterative solve")};
  Method method{"lbfgs",
                "Limited-memory BFGS within bounds, for a whole optimizer. Each step consumes one "
                "evaluation. Unless you name `nonfinite`, it is `back_off`.",
                options, select, gradient_limit::none};
  method.state_version = 2;
  method.unused_options = {"clip_value",  "clip_norm",  "schedule",      "warmup_steps",
                           "decay_steps", "decay_rate", "min_lr_factor", "schedule_start",
                           "period",      "local_after"};
  method.implied_options = implied_options;
  return method;
}

}  // namespace talweg::detail
