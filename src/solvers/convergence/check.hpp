#pragma once

#include "solvers/convergence/diagnosis.hpp"
#include "solvers/convergence/judge.hpp"
#include "solvers/convergence/noise_table.hpp"

namespace talweg::detail {

/// The points that a Check asks for. They lie along a line from the accepted point, on which each
/// entry either stays, or moves by its size against the derivative of the Lagrangian. An entry
/// whose derivative is 0 moves to the side with more room.
class ProbeLine {
 public:
  enum class Entries {
    unbalanced,  ///< those that neither a bound holds, nor the constraints balance
    unsettled,   ///< those of the last line whose derivatives the last probe has hardly changed
    sized,       ///< those, and all of the last line that are not near 0
    idle,        ///< those of the last line whose derivatives are 0
    wide,        ///< every entry, by its box or else its whole size, to the side with more room
    outward,     ///< every entry, by its own value and away from 0
    all,         ///< for noise: also those that are held, which move inward
  };

  struct Aim {
    bool has_entries = false;
    bool has_small_entries = false;  ///< whether some are far smaller than their sizes
    bool has_run_off = false;  ///< whether one has grown far beyond its size, and lost all effect
    double slope = 0;          ///< the change at distance 1, to first order
    double rounding_step = 0;  ///< a shorter distance is lost in the rounding of some entry
  };

  virtual Aim aim(Entries which) = 0;

  /// Puts the point at that distance into the parameters, within the bounds and `max_step`.
  virtual void place(double distance) = 0;

 protected:
  ~ProbeLine() = default;
};

/// Tests a claim of convergence with points that do not depend on the method's model.
///
/// It follows a ProbeLine until the slope has turned, and the values must agree with the slopes. If
/// the line holds a gain that is not negligible, the run goes on from there. Stiff entries can hide
/// soft ones, so further rounds move only the entries that are still unsettled. Where values and
/// slopes disagree, it measures the noise before it blames anything.
class Check {
 public:
  /// Where a probe's slopes come from.
  enum class Slopes {
    exact,
    modelled,     ///< only the slope at the accepted point is exact
    approximate,  ///< from differences
  };

  /// What the solver knows of the accepted point.
  struct Subject {
    Judge& judge;
    ProbeLine& line;
    const std::vector<double>& values;       ///< of each function
    const std::vector<double>& multipliers;  ///< of each function, in the Lagrangian
    Slopes slopes = Slopes::exact;
    /// Whether entries may stay as they are if they have no effect: all of them, or some.
    bool may_all_be_idle = true, may_some_be_idle = true;
    bool has_gone_far = false;  ///< whether the entries are many times what they were at the start
    double variation = 0;       ///< of the objective, if the constraints hold it back
  };

  /// What the solver has found at a probe.
  struct Probe {
    Sample lagrangian;
    const std::vector<double>& values;
    bool is_feasible = true;
  };

  /// What the solver is to do next.
  struct Next {
    enum class Action {
      evaluate,              ///< evaluate the point in the parameters, and pass it to `take`
      evaluate_values,       ///< the same, where no derivatives are needed
      go_on_from_probe,      ///< accept the probe that has just been evaluated
      go_on_with_new_noise,  ///< search again from the accepted point
      end,
    };
    Action action;
    Verdict verdict{};
  };

  /// `claim` is what the evidence supports, or Ending::rounding if the method can find nothing
  /// lower, for the `suspected` cause. A gain up to `negligible_gain` may be left in any case.
  Next begin(const Subject& subject, Ending claim, Cause suspected, double negligible_gain = 0);

  /// Only measures the noise, at about that spacing. If that brings no news, the verdict stands.
  Next begin_with_noise(const Subject& subject, Verdict otherwise, double spacing);

  /// The same, after which the search goes on in any case.
  Next begin_only_noise(const Subject& subject, double spacing);

  Next take(const Subject& subject, const Probe& probe);

  bool is_open() const { return stage_ != Stage::closed; }
  void close() { stage_ = Stage::closed; }
  void reserve(std::int64_t functions);
  void declare(StateRecord& record);

 private:
  enum class Stage {
    closed,
    bracketing,  ///< looks for a distance at which the slope has turned
    doubling,    ///< the slopes do not explain a value, so a second value is to show the curvature
    descending,  ///< tries the minimum within the bracket
    extending,   ///< has found a gain, and follows it while the slope stays
    returning,   ///< has gone too far, and evaluates the best probe again
    going_on,    ///< looks beyond a point that is far from the start
    measuring_noise,
  };

  Next begin_round(const Subject& subject, ProbeLine::Entries which);
  Next probe_at(const Subject& subject, Stage stage, double distance);
  Next take_bracketing(const Subject& subject, const Probe& probe);
  Next take_doubling(const Subject& subject, const Probe& probe);
  Next take_extending(const Subject& subject, const Probe& probe);
  Next take_noise(const Subject& subject, const Probe& probe);
  Next judge_line(const Subject& subject, const Sample& sample, bool is_feasible);
  Next judge_bracket(const Subject& subject, const Sample& sample);
  Next look_further(const Subject& subject, const Sample& sample);
  Next pass_round(const Subject& subject, ProbeLine::Entries next = ProbeLine::Entries::unsettled);
  Next confirm(const Subject& subject);
  Next doubt(const Subject& subject, Cause cause);
  Next refute(const Subject& subject);
  Next finish(const Subject& subject, Verdict verdict);
  double noise(const Subject& subject, bool with_guess = false) const;
  double negligible_gain(const Subject& subject) const;
  double least_gain(const Subject& subject) const;

  Stage stage_ = Stage::closed;
  Ending claim_ = Ending::none;
  Cause suspected_ = Cause::none;
  Verdict otherwise_;  ///< if the noise turns out as it was assumed; none resumes the probes
  double negligible_gain_ = 0;
  std::int64_t rounds_ = 0, probes_ = 0;
  double slope_ = 0, rounding_step_ = 0;  ///< of the present line
  double distance_ = 0;
  bool has_shrunk_ = false;
  bool has_small_entries_ = false;
  Sample kept_{};  ///< an earlier probe on this line, whose `relative_step` is its distance
  NoiseTable table_;
  std::vector<double> enough_;
};

}  // namespace talweg::detail
