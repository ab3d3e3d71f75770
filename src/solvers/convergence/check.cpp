#include "solvers/convergence/check.hpp"

#include <algorithm>
#include <cmath>

#include "core/report_fields.hpp"

namespace talweg::detail {
namespace {

using Action = Check::Next::Action;
using threshold::clearly;

/// The most that one probe goes beyond the last, or falls back from it, as a factor.
constexpr double longest_stride = 1e3;

/// What a doubled step does to a quadratic rise, less a margin.
constexpr double nearly_four = 3.6;

/// Along a smooth line the slope changes gradually, so the value changes by between what the two
/// slopes say. At a kink right beside the start, the last slope alone explains it.
bool slopes_explain_value(const Sample& sample, double noise) {
  const double mismatch = sample.mismatch();
  const double bend = std::abs(sample.bend());
  const double slack = noise + threshold::balanced_share * std::abs(sample.by_first_slope);
  return mismatch >= -bend / 2 - slack &&
         mismatch <= (sample.bend() > 0 ? bend / 4 : bend / 2) + slack;
}

/// Whether the slope is still downhill, and within a half of what it was.
bool is_straight(const Sample& sample) {
  return sample.by_first_slope < 0 && std::abs(sample.bend()) <= -sample.by_first_slope / 2;
}

}  // namespace

double Check::noise(const Subject& subject, bool with_guess) const {
  const Noise& of = subject.judge.noise;
  double total = 0;
  for (std::int64_t k = 0; k < length(subject.values); ++k)
    total += std::abs(subject.multipliers[k]) * std::max(of(k), with_guess ? of.guess[k] : 0);
  return total;
}

double Check::negligible_gain(const Subject& subject) const {
  return std::max(negligible_gain_, subject.judge.negligible_gain(claim_));
}

double Check::least_gain(const Subject& subject) const {
  return std::max(noise(subject), negligible_gain(subject));
}

Check::Next Check::begin(const Subject& subject, Ending claim, Cause suspected,
                         double negligible_gain) {
  claim_ = claim;
  suspected_ = suspected;
  negligible_gain_ = negligible_gain;
  rounds_ = 0;
  const Judge& judge = subject.judge;
  if (suspected == Cause::rough_objective && !judge.noise.is_current() &&
      !judge.noise.is_unconfirmed())
    return begin_with_noise(subject, {}, judge.probe_step());
  // Rounded output shows all of its noise only over steps that it would hide.
  if (judge.noise.is_unconfirmed() && claim == Ending::rounding)
    return begin_with_noise(subject, {}, std::sqrt(judge.noise(0) / std::abs(subject.values[0])));
  return begin_round(subject, ProbeLine::Entries::unbalanced);
}

/// The first probe goes far enough for the slope, or else a usual curvature, to clear the noise.
Check::Next Check::begin_round(const Subject& subject, ProbeLine::Entries which) {
  const ProbeLine::Aim aim = subject.line.aim(which);
  if (!aim.has_entries) return confirm(subject);
  const bool is_met =
      std::abs(subject.values[0]) <=
      threshold::rounding_share(subject.judge.precision()) * subject.judge.gain_so_far();
  if (aim.has_run_off && !is_met) return finish(subject, Verdict::stop(Cause::no_effect));
  slope_ = aim.slope;
  has_small_entries_ = aim.has_small_entries;
  rounding_step_ = aim.rounding_step;
  probes_ = 0;
  has_shrunk_ = false;
  if (rounds_++ > 0) {
    const double stride = slope_ < 0 ? clearly : longest_stride;
    return probe_at(subject, Stage::bracketing,
                    std::min(stride * distance_, threshold::longest_probe));
  }
  const Judge& judge = subject.judge;
  const double gain = least_gain(subject);
  const double to_clear = std::min(clearly * gain / std::abs(slope_),
                                   std::sqrt(gain / std::abs(judge.standing().objective)));
  const double distance =
      std::fmax(std::max(judge.probe_step(), clearly * judge.step_tolerance()), to_clear);
  return probe_at(subject, Stage::bracketing, std::min(distance, threshold::longest_probe));
}

Check::Next Check::probe_at(const Subject& subject, Stage stage, double distance) {
  stage_ = stage;
  distance_ = std::max(distance, rounding_step_);
  ++probes_;
  subject.line.place(distance_);
  return {Action::evaluate};
}

Check::Next Check::take(const Subject& subject, const Probe& probe) {
  switch (stage_) {
    case Stage::doubling: return take_doubling(subject, probe);
    case Stage::extending: return take_extending(subject, probe);
    case Stage::measuring_noise: return take_noise(subject, probe);
    case Stage::going_on: {
      const Judge& judge = subject.judge;
      const double range = std::min(std::abs(subject.values[0]), judge.gain_so_far());
      const bool is_level = probe.lagrangian.change < judge.probe_step() * range;
      return finish(subject, is_level ? Verdict::stop(Cause::no_effect) : Verdict{claim_});
    }
    case Stage::descending:
      if (probe.lagrangian.change < -noise(subject)) return refute(subject);
      // The gain that the slopes have promised does not show.
      return std::pow(kept_.by_first_slope, 2) / (2 * kept_.bend()) <=
                     (subject.slopes == Slopes::approximate ? clearly : 1) * noise(subject, true)
                 ? pass_round(subject)
                 : doubt(subject, Cause::rough_objective);
    case Stage::returning:
      return std::isfinite(probe.lagrangian.mismatch())
                 ? refute(subject)
                 : finish(subject, Verdict::stop(Cause::failed_evaluations));
    default: return take_bracketing(subject, probe);
  }
}

Check::Next Check::take_bracketing(const Subject& subject, const Probe& probe) {
  const Sample& sample = probe.lagrangian;
  if (sample.change > 0 && subject.judge.has_vanished(sample.change / (distance_ * distance_))) {
    negligible_gain_ = std::max(negligible_gain_, 2 * std::abs(subject.values[0]));
    return pass_round(subject, ProbeLine::Entries::idle);
  }
  // A value of 0 at a point of zeros says nothing of what it can resolve.
  if (sample.change == 0 && noise(subject) == 0 && is_straight(sample) &&
      probes_ < threshold::most_probes)
    return probe_at(subject, Stage::bracketing, longest_stride * distance_);
  if (std::isfinite(sample.mismatch()) && slopes_explain_value(sample, noise(subject, true)))
    return judge_line(subject, sample, probe.is_feasible);

  // Where the size of an entry is mostly an offset, the probe may have left the minimum far behind.
  const Judge& judge = subject.judge;
  const double range = std::max(std::abs(judge.standing().objective), judge.gain_so_far());
  const bool is_far =
      !(std::abs(sample.change) <= range / clearly) || !std::isfinite(sample.bend());
  if (is_far && distance_ > rounding_step_ && probes_ < threshold::most_probes) {
    has_shrunk_ = true;
    return probe_at(subject, Stage::bracketing, distance_ / threshold::probe_length);
  }
  if (!std::isfinite(sample.mismatch()))
    return finish(subject, Verdict::stop(Cause::failed_evaluations));
  kept_ = sample;
  return probe_at(subject, Stage::doubling, 2 * distance_);
}

/// The parabola through the two values must start with the slope that the gradient has.
Check::Next Check::take_doubling(const Subject& subject, const Probe& probe) {
  const Sample& far = probe.lagrangian;
  const double slope = 2 * kept_.change - far.change / 2;
  const double bend = far.change - 2 * kept_.change;
  const double error = std::abs(slope - kept_.by_first_slope);
  // Slopes that change evenly belong to a parabola, and that must explain the values.
  const bool is_contradicted = subject.slopes == Slopes::exact &&
                               clearly * std::abs(far.bend() - 4 * kept_.bend()) < far.bend() &&
                               std::abs(far.mismatch()) > clearly * noise(subject, true);
  if (!is_contradicted && error <= 2 * noise(subject, true) + std::abs(bend) / clearly) {
    const Sample fitted{far.relative_step, far.change, far.by_first_slope,
                        2 * far.change - far.by_first_slope};
    return judge_line(subject, fitted, probe.is_feasible);
  }
  // The disagreement is harmless if neither slope leaves room for a gain. A slope from differences
  // has an error of its own, so there the values alone decide.
  const bool is_approximate = subject.slopes == Slopes::approximate;
  const double steepest = std::max(std::abs(slope), is_approximate ? 0 : -kept_.by_first_slope);
  const double least = is_contradicted ? negligible_gain(subject) : least_gain(subject);
  if (steepest * steepest <= 2 * bend * least) return pass_round(subject);
  if (is_approximate) {
    if (far.change < -least_gain(subject)) return refute(subject);
    return steepest <= 2 * least_gain(subject) ? pass_round(subject)
                                               : doubt(subject, Cause::rough_objective);
  }
  if (is_contradicted) return doubt(subject, Cause::wrong_gradient);
  // A rise that is at least quadratic leaves no room for a slope.
  if (kept_.change > noise(subject) && far.change > nearly_four * kept_.change)
    return pass_round(subject);
  // If the rise above the slope's line is at least quadratic, that slope is right. The line is then
  // no parabola, as where it leaves a curved valley, so the nearer value places its minimum.
  const double first = kept_.by_first_slope;
  const double excess = kept_.change - first;
  if (subject.slopes == Slopes::modelled && excess > 0 &&
      far.change - 2 * first > nearly_four * excess) {
    distance_ /= 2;
    return judge_bracket(
        subject, {kept_.relative_step, kept_.change, first, std::max(first + 2 * excess, 0.0)});
  }
  const bool is_kink = kept_.by_last_slope > 0 && std::abs(far.bend()) < 3 * std::abs(kept_.bend());
  return doubt(subject, is_kink || slope == 0 ? Cause::rough_objective : Cause::wrong_gradient);
}

/// Away from the constraints, the Lagrangian may curve downward at a solution, and it has the slope
/// that the multipliers' errors leave. So a probe that violates them counts only if it gains by a
/// slope that would also be worth following at a usual curvature.
Check::Next Check::judge_line(const Subject& subject, const Sample& sample, bool is_feasible) {
  // The rounding of stiff entries is no noise on a line that leaves them as they are.
  const bool is_exact = rounds_ > 1 && is_straight(sample) &&
                        threshold::balanced_share * -sample.change > std::abs(sample.mismatch());
  const double least = is_exact ? negligible_gain(subject) : least_gain(subject);
  const bool has_gained = sample.change < -least;
  if (!is_feasible && sample.by_last_slope <= 0) {
    const double range = std::max(std::abs(subject.judge.standing().objective), subject.variation);
    if (!is_straight(sample) || slope_ * slope_ <= least * range || distance_ >= 1)
      return pass_round(subject);
  }
  if (has_gained) {
    if (!is_feasible) return refute(subject);
    if (!is_straight(sample)) return refute(subject);
    kept_ = sample;
    kept_.relative_step = distance_;
    return probe_at(subject, Stage::extending, threshold::probe_length * distance_);
  }
  if (sample.by_last_slope > 0) return judge_bracket(subject, sample);
  return look_further(subject, sample);
}

Check::Next Check::judge_bracket(const Subject& subject, const Sample& sample) {
  const double share = -sample.by_first_slope / sample.bend();
  const Evidence left{share * distance_, -share * sample.by_first_slope / 2};
  if (left.predicted_decrease <= least_gain(subject) || left.relative_step <= rounding_step_ ||
      subject.judge.is_negligible(left, claim_))
    return pass_round(subject);
  kept_ = sample;
  return probe_at(subject, Stage::descending, left.relative_step);
}

/// The line has neither gained nor turned. A slope that stays as it is will gain in the end,
/// however small the entries' sizes are. One that fades belongs to a plateau.
Check::Next Check::look_further(const Subject& subject, const Sample& sample) {
  const bool is_idle = sample.by_first_slope == 0 && sample.by_last_slope == 0;
  const bool is_far = distance_ >= (is_idle ? threshold::longest_probe : 1) || has_shrunk_;
  // Bounds or `max_step` have held back most of the line.
  const bool is_cut = !is_idle && sample.by_first_slope > slope_ * distance_ / clearly;
  if (is_cut) return pass_round(subject);
  if ((is_far && !is_straight(sample)) || probes_ >= threshold::most_probes) {
    const bool may_be_idle = rounds_ == 1 ? subject.may_all_be_idle : subject.may_some_be_idle;
    return finish(subject,
                  is_idle && may_be_idle ? Verdict{claim_} : Verdict::stop(Cause::no_effect));
  }
  if (is_idle) {
    return probe_at(subject, Stage::bracketing,
                    std::min(longest_stride * distance_, threshold::longest_probe));
  }
  const double to_gain =
      clearly * least_gain(subject) / std::abs(sample.change + sample.by_last_slope);
  const double to_turn = sample.bend() > 0 ? -2 * sample.by_first_slope / sample.bend() : to_gain;
  const double stride = std::clamp(std::fmin(to_gain, to_turn), clearly / 2, longest_stride);
  return probe_at(subject, Stage::bracketing, stride * distance_);
}

Check::Next Check::take_extending(const Subject& subject, const Probe& probe) {
  const Sample& sample = probe.lagrangian;
  if (!(sample.change < kept_.change) || !std::isfinite(sample.bend()) || !probe.is_feasible)
    return probe_at(subject, Stage::returning, kept_.relative_step);
  const bool is_cut = sample.by_first_slope > slope_ * distance_ / clearly;
  if (is_cut || probes_ >= threshold::most_probes) return refute(subject);
  return judge_line(subject, sample, true);
}

Check::Next Check::pass_round(const Subject& subject, ProbeLine::Entries next) {
  // Only a probe beyond the minimum shows which entries are settled.
  if (rounds_ == threshold::most_rounds || stage_ == Stage::descending) return confirm(subject);
  // The size of an entry near 0 is a guess, and one that is far too large swamps all others.
  const bool is_swamped =
      has_small_entries_ && rounds_ == 1 && next == ProbeLine::Entries::unsettled;
  return begin_round(subject, is_swamped ? ProbeLine::Entries::sized : next);
}

/// A valley that falls ever more gently leads far out, where it passes for a minimum. Beyond a true
/// one, the objective rises.
Check::Next Check::confirm(const Subject& subject) {
  if (!subject.has_gone_far || !subject.line.aim(ProbeLine::Entries::outward).has_entries)
    return finish(subject, {claim_});
  subject.line.place(threshold::longest_probe);
  stage_ = Stage::going_on;
  return {Action::evaluate_values};
}

Check::Next Check::doubt(const Subject& subject, Cause cause) {
  if (subject.judge.noise.is_current()) return finish(subject, Verdict::stop(cause));
  return begin_with_noise(subject, Verdict::stop(cause), distance_);
}

Check::Next Check::begin_with_noise(const Subject& subject, Verdict otherwise, double spacing) {
  const ProbeLine::Aim aim = subject.line.aim(ProbeLine::Entries::all);
  otherwise_ = otherwise;
  const bool is_constant = aim.slope == 0 && subject.values.size() > 1;
  // A size that is mostly an offset would spread the points over the function's whole shape.
  const Judge& judge = subject.judge;
  const double range = std::max(std::abs(subject.values[0]), judge.gain_so_far());
  const double largest_change = judge.noise(0) > judge.noise.rounding[0]
                                    ? std::min(range, judge.noise(0) / threshold::least_travel)
                                    : range;
  table_.begin(subject.values, is_constant ? 1 : 0,
               std::max(std::min(spacing, threshold::least_size), clearly * aim.rounding_step),
               threshold::longest_probe, is_constant ? Range::unbounded : largest_change);
  stage_ = Stage::measuring_noise;
  subject.line.place(table_.distance());
  return {Action::evaluate_values};
}

Check::Next Check::begin_only_noise(const Subject& subject, double spacing) {
  claim_ = Ending::none;
  return begin_with_noise(subject, {}, spacing);
}

Check::Next Check::take_noise(const Subject& subject, const Probe& probe) {
  Noise& noise = subject.judge.noise;
  for (std::size_t k = 0; k < enough_.size(); ++k)
    enough_[k] = noise.rounding[k] / threshold::deviations;
  table_.take(probe.values, enough_);
  if (table_.is_open()) {
    subject.line.place(table_.distance());
    return {Action::evaluate_values};
  }
  const bool is_news = noise.measure([&](std::int64_t k) { return table_.deviation(k); });
  if ((is_news && subject.judge.allows_another_try()) || (!otherwise_ && claim_ == Ending::none)) {
    close();
    return {Action::go_on_with_new_noise};
  }
  return otherwise_ ? finish(subject, otherwise_)
                    : begin_round(subject, ProbeLine::Entries::unbalanced);
}

Check::Next Check::refute(const Subject& subject) {
  if (!subject.judge.allows_another_try())
    return finish(subject, Verdict::stop(suspected_ == Cause::none ? Cause::rounding : suspected_));
  close();
  return {Action::go_on_from_probe};
}

Check::Next Check::finish(const Subject& subject, Verdict verdict) {
  close();
  if (verdict.ending == Ending::rounding && !subject.judge.options().accepts_rounding())
    verdict = Verdict::stop(Cause::tolerance_too_small);
  return {Action::end, verdict};
}

void Check::reserve(std::int64_t functions) {
  table_.reserve(functions);
  enough_.resize(functions);
}

void Check::declare(StateRecord& record) {
  record.add("check_stage", stage_, static_cast<int>(Stage::measuring_noise));
  record.add("check_claim", claim_, static_cast<int>(last_ending));
  record.add("check_suspected", suspected_, static_cast<int>(last_cause));
  record.add("check_ending", otherwise_.ending, static_cast<int>(last_ending));
  record.add("check_cause", otherwise_.cause, static_cast<int>(last_cause));
  record.add("check_negligible_gain", negligible_gain_);
  record.add("check_rounds", rounds_);
  record.add("check_probes", probes_);
  record.add("check_slope", slope_);
  record.add("check_rounding_step", rounding_step_);
  record.add("check_distance", distance_);
  record.add("check_has_shrunk", has_shrunk_, 1);
  record.add("check_has_small_entries", has_small_entries_, 1);
  record.add("check_kept_distance", kept_.relative_step);
  record.add("check_kept_change", kept_.change);
  record.add("check_kept_first", kept_.by_first_slope);
  record.add("check_kept_last", kept_.by_last_slope);
  table_.declare(record, "check_table_");
}

}  // namespace talweg::detail
