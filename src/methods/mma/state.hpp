#pragma once

#include "solvers/search/constrained_search.hpp"

namespace talweg::detail {

struct MmaOptions : ConstrainedOptions {
  using ConstrainedOptions::ConstrainedOptions;
  bool conservative = declare(
      Option::flag("conservative", false,
                   "GCMMA: reject a trial that is worse than the approximations have promised, and "
                   "ask for values without derivatives until one is good"));
  double move_limit =
      declare(Option::real("move_limit", 0.5, positive,
                           "The most that an iteration moves an entry, as a share of its box"));
  double asymptote_start = declare(
      Option::real("asymptote_start", 0.5, positive,
                   "The first distance from an entry to its asymptotes, as a share of its box"));
  double asymptote_shrink =
      declare(Option::real("asymptote_shrink", 0.7, {0, 1, false},
                           "Multiplies that distance when the entry has turned back"));
  double asymptote_grow =
      declare(Option::real("asymptote_grow", 1.3, {1},
                           "Multiplies that distance when the entry has gone on the same way"));
};

/// What MMA keeps beside its vectors. A vector has an element for each function.
struct MmaState {
  std::vector<double> slopes;     ///< Σ |derivative|·width
  std::vector<double> dual;       ///< the last subproblem's multipliers, for its scaled functions
  std::vector<double> convexity;  ///< GCMMA's ρ
  std::vector<double> missing_convexity;  ///< what the last steps have shown ρ to lack

  // What the approximations predict at the trial point: a function changes by its linear term, plus
  // or minus its convex term and ρ·distance.
  std::vector<double> linear_terms, convex_terms;
  double distance = 0;

  double length = 0;          ///< the trial's Outlook::length
  double move_share = 1;      ///< below 1 after a failed or a wild evaluation
  bool is_capped = false;     ///< whether `max_step` has cut the trial short
  bool is_relaxed = false;    ///< whether the subproblem could not meet the constraints
  bool is_wary = false;       ///< whether a trial has been rejected, so that the box is no guide
  std::int64_t failures = 0;  ///< above 0 for two iterations after a failed evaluation
  bool is_trial_accepted = false;           ///< if so, only its derivatives are missing
  std::int64_t rounds = 0;                  ///< iterations since the asymptotes were set
  std::int64_t trials = 0;                  ///< that this iteration has rejected
  double last_excess = 0, last_length = 0;  ///< of the last trial that was not conservative
  std::int64_t idle_iterations = 0;  ///< in a row, with a relaxed subproblem and hardly a move
  double last_mismatch = 0;  ///< the last change of the objective that its slopes did not explain
  std::int64_t turns = 0;    ///< how often the sign of that has turned

  double rho(int function) const { return convexity[function] + missing_convexity[function]; }

  /// The change of sign·function that its approximation predicts at the trial point.
  double predicted_change(int function, double sign) const {
    return sign * linear_terms[function] + convex_terms[function] + rho(function) * distance;
  }

  void allocate(const BoundConstraints& constraints) {
    for (std::vector<double>* vector :
         {&slopes, &dual, &convexity, &missing_convexity, &linear_terms, &convex_terms})
      vector->resize(1 + constraints.size());
  }

  void declare(StateRecord& record) {
    record.add("slopes", slopes);
    record.add("dual", dual);
    record.add("convexity", convexity);
    record.add("missing_convexity", missing_convexity);
    record.add("linear_terms", linear_terms);
    record.add("convex_terms", convex_terms);
    record.add("distance", distance);
    record.add("length", length);
    record.add("move_share", move_share);
    record.add("is_capped", is_capped, 1);
    record.add("is_relaxed", is_relaxed, 1);
    record.add("is_trial_accepted", is_trial_accepted, 1);
    record.add("is_wary", is_wary, 1);
    record.add("failures", failures);
    record.add("rounds", rounds);
    record.add("trials", trials);
    record.add("last_excess", last_excess);
    record.add("last_length", last_length);
    record.add("idle_iterations", idle_iterations);
    record.add("last_mismatch", last_mismatch);
    record.add("turns", turns);
  }
};

}  // namespace talweg::detail
