#pragma once

#include "algebra/search_options.hpp"
#include "algebra/search_state.hpp"

namespace talweg::detail {

/// What a run of iterations without a record has come to.
enum class Stall {
  none,
  halfway,     ///< it is time to try the other metric
  at_minimum,  ///< the end: every step was within rounding's reach, and the gradient has fallen
  elsewhere,   ///< the end, without those signs
};

/// What the numbers of a search say about its end. Apart from the tolerances that the caller names,
/// every threshold compares two quantities of one unit. docs/scaling-and-stopping.md explains them.
class Stopping {
 public:
  /// `precision` is the parameters' machine epsilon.
  Stopping(const SearchOptions& options, Search& search, double precision)
      : options_(options), search_(search), precision_(precision) {}

  const SearchOptions& options() const { return options_; }

  bool is_last_evaluation() const;

  /// The named tolerance that the accepted point meets, if any. `before` is the objective of the
  /// point before, or NaN if the step between them says nothing of convergence.
  Ending tolerance_met(double before) const;

  /// The longest next step, entry by entry and relative, that counts as calm. It is 0 for none.
  double calm_reach() const;

  /// Notes whether the next step is calm, and returns whether enough in a row have been.
  bool stays_calm(bool is_calm, double reach);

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

  /// Whether it follows a valley that narrows without end.
  bool is_ever_steeper() const;

  /// For a search that can go no further: whether it has run off, by `growth` times its start size.
  bool has_run_off(double growth, Cause cause) const;

  /// Objectives that differ by less than this may differ in rounding alone.
  double noise() const;

  /// Raises the noise if a very short step has changed the objective, though the slopes allow less.
  void learn_noise(const LineSearch::Trial& trial);

  LineSearch::Rules rules() const;

 private:
  bool is_float() const { return precision_ > 1e-10; }
  double step_tolerance() const;
  double iterations() const { return static_cast<double>(search_.iterations); }
  double gain() const { return search_.first - search_.best; }

  /// Whether the gradient is small beside the first, or with `or_nearby` beside the first trial's.
  bool gradient_has_fallen(double share, bool or_nearby) const;

  SearchOptions options_;
  Search& search_;
  double precision_;
};

}  // namespace talweg::detail
