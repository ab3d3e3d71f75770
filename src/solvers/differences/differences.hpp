#pragma once

#include "solvers/convergence/noise.hpp"
#include "solvers/convergence/noise_table.hpp"
#include "solvers/rows/unknowns.hpp"

namespace talweg::detail {

/// What is being differenced: residuals, or an objective and constraints.
class Differenced {
 public:
  /// How the values at the last point differ from those at the centre, in units of their noise.
  struct Change {
    double size = 0;
    double bend = 0;         ///< from what the column so far predicts, if it has a first quotient
    double raw_bend = 0;     ///< the same in any fixed unit
    double share = 0;        ///< of the values themselves
    bool is_hidden = false;  ///< whether some function has lost a slope that it has had
  };

  /// Measures the last evaluation, which has moved that entry by `move`.
  virtual Change measure(std::int64_t column, double move, bool has_quotient) = 0;

  /// Moves the column by `weight` of the way to the last evaluation's quotient.
  virtual void blend(std::int64_t column, double move, double weight) = 0;

 protected:
  ~Differenced() = default;
};

/// Fills a Jacobian column by column, by asking for the values at points beside a centre.
///
/// An entry's width is its size times √η for forward differences, and ∛η for central ones, where η
/// is the noise over the change that a move by that size brings (Moré and Wild 2012). Each column
/// measures η for the next Jacobian. The first Jacobian is always central, so that it also shows a
/// bend. A bend that no smooth function would have leads to a measurement of the noise, and one as
/// large as the values to a smaller size.
///
/// A sketch is a cheaper Jacobian, for a solver that is still far from a minimum and will claim
/// nothing on it. It takes one point for each column, at a width that a few printed digits resolve.
///
/// Every rank has the same numbers, and a checkpoint can fall between any two points.
class Differences {
 public:
  enum class Outcome {
    asking,
    complete,
    failed,
    unsuited,  ///< to a sketch: some entry has no size, or the values bend within its width
  };

  /// What the solver provides in each step.
  struct Subject {
    Differenced& functions;
    const Unknowns& unknowns;
    Noise& noise;
    const HostVector& centre;
    const HostVector& anchor;  ///< `max_step` counts from here
    HostVector& asked;         ///< receives the next point
    /// The values whose noise counts, at the centre and at the last point.
    const std::vector<double>&centre_values, &last_values;
    double precision;    ///< the machine epsilon of the values
    double noise_share;  ///< the option `noise`
    bool is_central;
    bool slopes_vanish;  ///< whether they do so at a minimum, as those of an objective do
    /// Whether points are evaluated side by side. A column that needs another width then waits
    /// until the others have had their turn, so that all second attempts share a round.
    bool is_in_rounds = false;
    bool is_sketch = false;
  };

  Outcome begin(const Subject& subject);

  /// Takes the evaluation at Subject::asked.
  Outcome take(const Subject& subject, bool is_finite);

  /// Leaves in Subject::asked each point that would follow if no answer held a surprise, and calls
  /// `visit()` until that returns false. Unless it `has_begun`, those are of a new Jacobian.
  void foresee(const Subject& subject, bool has_begun, const std::function<bool()>& visit) const;

  /// The noise has changed, so the next Jacobian finds its widths anew.
  void forget_widths() { is_first_ = true; }

  /// About the largest relative error of a column of the last Jacobian.
  double error() const { return error_; }

  void declare(StateRecord& record);

 private:
  double size(const Subject& subject) const;
  bool has_size(const Subject& subject) const;
  double within_reason(const Subject& subject, double width) const;
  bool takes_two_sides(const Subject& subject) const {
    return !subject.is_sketch && (subject.is_central || is_first_);
  }
  bool was_large() const { return threshold::clearly * largest_share_ > 1; }
  Outcome begin_column(const Subject& subject);
  Outcome next_column(const Subject& subject);
  Outcome retry(const Subject& subject, double width);
  Outcome resume_column(const Subject& subject);
  Outcome take_for_sketch(const Subject& subject, double move, const Differenced::Change& change);
  Outcome ask_at(const Subject& subject, double width);
  Outcome ask_next(const Subject& subject);
  Outcome review_column(const Subject& subject, const Differenced::Change& change);
  Outcome narrow(const Subject& subject, double raw_bend);
  Outcome measure_noise(const Subject& subject, double width);
  Outcome ask_for_noise(const Subject& subject, std::int64_t ahead = 0) const;
  Outcome take_noise(const Subject& subject, bool is_finite);

  // For each entry.
  HostVector peaks_;    ///< the largest magnitude that it has had
  HostVector lengths_;  ///< the distance within which the values bend, if that is below its size
  HostVector shares_;   ///< the width of a central difference over the size, or 0 if it is unknown

  bool is_first_ = true, is_first_sketch_ = true;
  HostVector postponed_;      ///< for each column that waits, the numbers that `retry` lists
  bool is_resuming_ = false;  ///< whether every column has had its first turn
  double error_ = 0;

  // For the present column.
  std::int64_t column_ = 0, sides_tried_ = 0, sides_taken_ = 0, retries_ = 0;
  double width_ = 0, first_move_ = 0, first_change_ = 0;
  double wider_bend_ = 0;  ///< over the square of its width, if the column has been narrowed
  double largest_share_ = 0,
         wider_share_ = 0;  ///< the Change::share of either side, now and before
  bool was_unchanged_ = false;
  NoiseTable table_;
};

}  // namespace talweg::detail
