#pragma once

#include "algebra/search_options.hpp"
#include "algebra/search_state.hpp"

namespace talweg::detail {

/// The stopping rules of a descent search. Apart from the tolerances that the caller sets, every
/// threshold compares two quantities of the same unit. docs/scaling-and-stopping.md explains the
/// rules.
///
/// A step's "reach" is the most that it moves an entry, relative to that entry's size. A step is
/// "calm" if its reach is within `step_tolerance`.
class Stopping {
 public:
  /// `precision` is the parameters' machine epsilon.
  Stopping(const SearchOptions& options, SearchState& search, double precision)
      : options_(options), search_(search), precision_(precision) {}

  const SearchOptions& options() const { return options_; }

  bool is_last_evaluation() const;

  /// Which tolerance on the gradient or the objective the accepted point meets, if any. `before` is
  /// the objective at the previous point, or NaN if the step from there says nothing about
  /// convergence.
  Ending tolerance_met(double before) const;

  /// The reach of a step that promises this gain. Entries far below their parameter's largest count
  /// as zeros in the `measured` reach, so only the gain shows that they still have a way to go.
  double reach_with_gain(double measured, double promised) const;

  /// The largest reach that counts as calm, or 0 if no step can count as calm yet.
  double calm_reach() const;

  /// Records whether the next step is calm, and returns whether enough steps in a row have been
  /// calm. A single calm step is enough if it `is_exact`, that is, if it solves the Newton
  /// equations accurately.
  bool stays_calm(bool is_calm, double reach, bool is_exact);

  /// The ending to report after enough calm steps.
  Ending calm_ending() const;

  /// A calm step of this `reach` is checked against a step in the other metric. Returns the largest
  /// reach of that second step which confirms convergence.
  double agreeing_reach(double reach, bool has_preconditioner) const;

  /// When no lower point can be found, the point still counts as a minimum if the next step's reach
  /// is at most this. The result is 0 until the gradient has fallen enough.
  double rounding_reach() const;

  /// The ending to report at a minimum that rounding keeps the search from improving.
  Ending at_rounding() const;

  /// Whether the caller's tolerances ask for all attainable accuracy, so that no search may be
  /// skipped.
  bool wants_the_limit() const;

  /// Records whether an iteration of this `reach` has brought the objective or the gradient norm to
  /// a new low, and returns whether the search has stalled.
  Stall count_stall(bool is_blocked, double reach);

  /// Whether the later half of the run has gained almost nothing. This is tested only each time the
  /// number of iterations has doubled.
  bool is_crawling();

  /// Whether the gradient is so small that its square underflows, and with it every slope.
  bool is_underflowing() const;

  /// Whether the gradient has grown enormously, as in a valley that narrows without end.
  bool is_ever_steeper() const;

  /// For a search that can go no further: whether it has diverged. `growth` is how many times its
  /// start size a parameter has become.
  bool has_run_off(double growth, Cause cause) const;

  /// Objectives that differ by less than this may differ in rounding alone.
  double noise() const;

  /// Raises the noise estimate if a very short step has changed the objective by more than the
  /// slopes explain.
  void learn_noise(const LineSearch::Trial& trial);

  /// Notes whether a short trial's value is one that its two slopes allow.
  void check_consistency(const LineSearch::Trial& trial);

  /// Whether values and slopes have lately been in conflict, as they are with a smoothed gradient.
  /// A gradient of that kind can vanish far from any minimum.
  bool distrusts_gradient() const;

  /// The rules for a line search. `is_last_resort` says that no other direction is left to try.
  LineSearch::Rules rules(bool is_last_resort) const;

 private:
  bool is_float() const { return precision_ > 1e-10; }
  double step_tolerance() const;
  double iterations() const { return static_cast<double>(search_.iterations); }
  double gain() const { return search_.first - search_.best; }

  /// Whether the gradient norm is at most `share` times the first gradient's norm. With
  /// `or_nearby`, the gradient at the first trial point may serve as the reference instead.
  bool gradient_has_fallen(double share, bool or_nearby) const;

  const SearchOptions& options_;
  SearchState& search_;
  double precision_;
};

}  // namespace talweg::detail
