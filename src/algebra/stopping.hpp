#pragma once

#include "algebra/search_options.hpp"
#include "algebra/search_state.hpp"

namespace talweg::detail {

/// What the numbers of a search say about its end. Apart from the tolerances that the caller names,
/// every threshold compares two quantities of one unit. docs/scaling-and-stopping.md explains them.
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

  /// The named tolerance that the accepted point meets, if any. `before` is the objective of the
  /// point before, or NaN if the step between them says nothing of convergence.
  Ending tolerance_met(double before) const;

  /// The largest reach that counts as calm. It is 0 if no step does.
  double calm_reach() const;

  /// Notes whether the next step is calm, and returns whether enough in a row have been. One is
  /// enough if it `is_exact`, that is, if it solves the Newton equations accurately.
  bool stays_calm(bool is_calm, double reach, bool is_exact);

  /// The ending that enough calm steps lead to.
  Ending calm_ending() const;

  /// The longest step in the other metric that confirms a calm one of that reach.
  double agreeing_reach(double reach) const;

  /// Where nothing lower can be found, the longest next step that still shows a minimum.
  double rounding_reach() const;

  /// The ending at such a minimum.
  Ending at_rounding() const;

  /// Whether the caller wants every last digit, so that no search may be left untried.
  bool wants_the_limit() const;

  /// After an iteration of that reach, notes whether the objective or the gradient has set a
  /// record.
  Stall count_stall(bool is_blocked, double reach);

  /// Each time that the iterations have doubled: whether the later half has gained next to nothing.
  bool is_crawling();

  /// Whether the gradient is so small that its square, and so every slope, is lost.
  bool is_underflowing() const;

  /// Whether the search follows a valley that narrows without end.
  bool is_ever_steeper() const;

  /// For a search that can go no further: whether it has run off, by `growth` times its start size.
  bool has_run_off(double growth, Cause cause) const;

  /// Objectives that differ by less than this may differ in rounding alone.
  double noise() const;

  /// Raises the noise if a very short step has changed the objective, though the slopes allow less.
  void learn_noise(const LineSearch::Trial& trial);

  /// `is_last_resort` says that the search has no other direction left to try.
  LineSearch::Rules rules(bool is_last_resort) const;

 private:
  bool is_float() const { return precision_ > 1e-10; }
  double step_tolerance() const;
  double iterations() const { return static_cast<double>(search_.iterations); }
  double gain() const { return search_.first - search_.best; }

  /// Whether the gradient is small beside the first, or with `or_nearby` beside the first trial's.
  bool gradient_has_fallen(double share, bool or_nearby) const;

  const SearchOptions& options_;
  SearchState& search_;
  double precision_;
};

}  // namespace talweg::detail
