#include "solvers/differences/differences.hpp"

#include <cmath>

#include "solvers/convergence/sizes.hpp"

namespace talweg::detail {
namespace {

using threshold::clearly;

/// A quotient has two digits if the change is this many times the noise, and is good at the square.
constexpr double least_signal = 100;

/// A width that shows nothing grows by this factor, or by its square if the entry has no size. One
/// that is far too wide shrinks by `narrowing`.
constexpr double widening = 1e3;
constexpr double narrowing = 100;
constexpr int most_retries = 8;

/// Over a usual width, a smooth function bends by less than the first share of its change. With
/// more than the second share, the quotient is in doubt.
constexpr double usual_bend = 1e-4;
constexpr double strong_bend = 0.03;

/// The width of a sketch over the entry's size. Output of six digits leaves its quotients three.
constexpr double sketch_share = 1e-3;

}  // namespace

bool Differences::has_size(const Subject& subject) const {
  return peaks_[column_] > 0 || subject.unknowns[column_].scale > 0;
}

/// An entry that has only ever been 0 borrows the size of the largest one.
double Differences::size(const Subject& subject) const {
  const Unknowns::Entry& entry = subject.unknowns[column_];
  double least = threshold::least_size * peaks_[column_];
  if (!has_size(subject)) least = *std::max_element(peaks_.begin(), peaks_.end());
  const double own = entry_size(subject.centre[column_], least > 0 ? least : 1, entry.scale,
                                entry.upper - entry.lower);
  return std::min(own, lengths_[column_]);
}

/// A width stays well above the entry's rounding, and below a tenth of its size. But a tiny value
/// is no evidence of a size, so such an entry may go as far as one of size 1 would.
double Differences::within_reason(const Subject& subject, double width) const {
  const double most = has_size(subject) ? std::max(threshold::longest_probe * size(subject),
                                                   std::cbrt(subject.precision))
                                        : threshold::diverged;
  const double least =
      2 * threshold::idle_step * subject.precision * std::abs(subject.centre[column_]);
  return std::max(std::min(width, most), least);
}

Differences::Outcome Differences::begin(const Subject& subject) {
  const std::size_t count = subject.centre.size();
  peaks_.resize(count);
  lengths_.resize(count, Range::unbounded);
  shares_.resize(count);
  for (std::size_t i = 0; i < count; ++i)
    peaks_[i] = std::max(peaks_[i], std::abs(subject.centre[i]));
  for (column_ = 0; subject.is_sketch && column_ < subject.unknowns.size(); ++column_) {
    const Unknowns::Entry& entry = subject.unknowns[column_];
    if (!has_size(subject) && entry.lower < entry.upper) return Outcome::unsuited;
  }
  column_ = 0;
  error_ = subject.is_sketch ? sketch_share : 0;
  table_.close();
  postponed_.clear();
  is_resuming_ = false;
  return begin_column(subject);
}

Differences::Outcome Differences::begin_column(const Subject& subject) {
  for (; column_ < subject.unknowns.size(); ++column_) {
    if (subject.unknowns[column_].lower < subject.unknowns[column_].upper) break;
  }
  if (is_resuming_ || column_ == subject.unknowns.size()) return resume_column(subject);
  retries_ = 0;
  wider_bend_ = 0;
  was_unchanged_ = false;
  const double own = size(subject);
  const double rounding =
      subject.precision * std::max(1.0, std::abs(subject.centre[column_]) / own);
  const double guess = subject.noise.rests_on_guess() ? subject.noise_share : 0;
  double share = std::max(shares_[column_], std::cbrt(rounding + guess));
  if (!takes_two_sides(subject) && share < 1) share *= std::sqrt(share);
  return ask_at(subject, std::max(share, subject.is_sketch ? sketch_share : 0) * own);
}

Differences::Outcome Differences::next_column(const Subject& subject) {
  ++column_;
  return begin_column(subject);
}

Differences::Outcome Differences::retry(const Subject& subject, double width) {
  if (!subject.is_in_rounds) return ask_at(subject, width);
  postponed_.insert(postponed_.end(),
                    {static_cast<double>(column_), static_cast<double>(retries_),
                     was_unchanged_ ? 1.0 : 0.0, wider_bend_, wider_share_, width});
  return next_column(subject);
}

Differences::Outcome Differences::resume_column(const Subject& subject) {
  if (postponed_.empty()) {
    (subject.is_sketch ? is_first_sketch_ : is_first_) = false;
    return Outcome::complete;
  }
  is_resuming_ = true;
  auto number = postponed_.begin();
  column_ = static_cast<std::int64_t>(*number++);
  retries_ = static_cast<std::int64_t>(*number++);
  was_unchanged_ = *number++ != 0;
  wider_bend_ = *number++;
  wider_share_ = *number++;
  const double width = *number++;
  postponed_.erase(postponed_.begin(), number);
  return ask_at(subject, width);
}

void Differences::foresee(const Subject& subject, bool has_begun,
                          const std::function<bool()>& visit) const {
  if (has_begun && table_.is_open()) {
    for (std::int64_t ahead = 1; ahead < table_.points_left(); ++ahead) {
      ask_for_noise(subject, ahead);
      if (!visit()) break;
    }
    return;
  }
  Differences ahead = *this;
  Outcome outcome = has_begun ? Outcome::asking : ahead.begin(subject);
  if (outcome == Outcome::unsuited) {
    Subject full = subject;
    full.is_sketch = false;
    return foresee(full, false, visit);
  }
  while (outcome == Outcome::asking && !ahead.table_.is_open() && visit()) {
    const bool has_other_side = ahead.sides_taken_ == 0 && ahead.takes_two_sides(subject);
    ahead.first_move_ = subject.asked[ahead.column_] - subject.centre[ahead.column_];
    ahead.largest_share_ = 0;
    ++ahead.sides_taken_;
    outcome = has_other_side ? ahead.ask_next(subject) : ahead.next_column(subject);
  }
}

Differences::Outcome Differences::ask_at(const Subject& subject, double width) {
  width_ = within_reason(subject, width);
  sides_tried_ = sides_taken_ = 0;
  return ask_next(subject);
}

/// The first point is on the side with more room. The second is on the other side, or where that
/// lacks room or fails, further along on the same.
Differences::Outcome Differences::ask_next(const Subject& subject) {
  const Unknowns::Entry& entry = subject.unknowns[column_];
  const double x = subject.centre[column_];
  const auto [from, to] = entry.range_around(subject.anchor[column_]);
  const double heading = to - x >= std::min(width_, x - from) ? 1 : -1;
  while (sides_tried_ < 3) {
    const std::int64_t side = sides_tried_++;
    if (side == 2 && sides_taken_ == 0) break;
    const double further = std::abs(first_move_) < width_ / 2 ? first_move_ / 2 : 2 * first_move_;
    const double wanted = side == 0 ? heading * width_ : side == 1 ? -heading * width_ : further;
    const double move = entry.nearest(x + wanted, from, to) - x;
    const bool is_lopsided = sides_taken_ > 0 && std::abs(move - wanted) > std::abs(wanted) / 4;
    if (move == 0 || is_lopsided || (sides_taken_ > 0 && move == first_move_)) continue;
    subject.asked = subject.centre;
    subject.asked[column_] = entry.nearest(x + wanted, from, to);
    return Outcome::asking;
  }
  if (sides_taken_ > 0 && !(was_large() && is_first_)) return review_column(subject, {});
  if (from == to) return review_column(subject, {});
  if (retries_ < most_retries && within_reason(subject, 0) < width_) return narrow(subject, 0);
  return sides_taken_ > 0 ? review_column(subject, {}) : Outcome::failed;
}

Differences::Outcome Differences::take(const Subject& subject, bool is_finite) {
  if (table_.is_open()) return take_noise(subject, is_finite);
  if (sides_tried_ == 0) {  // the point is one that an earlier release has asked for
    const std::int64_t column = column_;
    begin(subject);
    column_ = column;
    return begin_column(subject);
  }
  if (!is_finite) return ask_next(subject);
  const double move = subject.asked[column_] - subject.centre[column_];
  Differenced::Change change = subject.functions.measure(column_, move, sides_taken_ > 0);
  if (subject.is_sketch) return take_for_sketch(subject, move, change);
  if (sides_taken_++ == 0) {
    subject.functions.blend(column_, move, 1);
    first_move_ = move;
    if (change.is_hidden && !subject.noise.is_current() && retries_ == 0) {
      was_unchanged_ = true;
      return measure_noise(subject, std::abs(move));
    }
    first_change_ = change.size;
    largest_share_ = change.share;
    return takes_two_sides(subject) ? ask_next(subject) : review_column(subject, {});
  }
  // The slope at the centre of the parabola through the three points.
  subject.functions.blend(column_, move, first_move_ / (first_move_ - move));
  first_change_ =
      std::max(first_change_, change.size * std::min(1.0, std::abs(first_move_ / move)));
  largest_share_ = std::fmax(largest_share_, change.share);
  return review_column(subject, change);
}

/// The first sketch looks at the other side of a column that has changed the values a lot, because
/// an entry whose size is mostly an offset has then jumped over the function's shape.
Differences::Outcome Differences::take_for_sketch(const Subject& subject, double move,
                                                  const Differenced::Change& change) {
  if (sides_taken_++ > 0) {
    const bool bends = change.bend > std::max(clearly, strong_bend * first_change_);
    return bends ? Outcome::unsuited : next_column(subject);
  }
  subject.functions.blend(column_, move, 1);
  first_move_ = move;
  first_change_ = change.size;
  largest_share_ = change.share;
  return is_first_sketch_ && was_large() ? ask_next(subject) : next_column(subject);
}

Differences::Outcome Differences::narrow(const Subject& subject, double raw_bend) {
  wider_bend_ = raw_bend > 0 ? raw_bend / (width_ * width_) : Range::unbounded;
  wider_share_ = largest_share_;
  ++retries_;
  return retry(subject, width_ / narrowing);
}

/// Only `bend` and `raw_bend` of the change count, and they are 0 after one side.
Differences::Outcome Differences::review_column(const Subject& subject,
                                                const Differenced::Change& change) {
  if (subject.is_sketch) return next_column(subject);
  const double width = sides_taken_ > 0 ? std::abs(first_move_) : width_;
  const double signal = sides_taken_ > 0 ? first_change_ : 0;
  const double bend = change.bend > clearly ? change.bend : 0;
  const bool may_retry = retries_ < most_retries;
  if (is_first_) {
    const bool is_parabola =
        std::abs(change.raw_bend / (width * width) / wider_bend_ - 1) < strong_bend;
    // The width for an entry without a size is a guess, and an odd function hides its bend.
    const bool is_wild =
        !has_size(subject) && largest_share_ > narrowing && std::isfinite(largest_share_);
    const bool has_margin = !subject.noise.is_current() || signal > narrowing * least_signal;
    const bool is_too_wide = is_wild || (bend > strong_bend * signal && was_large() && has_margin);
    // A bend that stays while the change shrinks with the width is noise.
    const bool is_noise = wider_bend_ > 0 && clearly * largest_share_ < wider_share_ &&
                          clearly * change.raw_bend > wider_bend_ * std::pow(narrowing * width, 2);
    if (is_noise && subject.noise.is_current() && may_retry) {
      retries_ = most_retries;
      wider_bend_ = 0;
      return retry(subject, narrowing * width_);
    }
    if (is_too_wide && !is_noise && !is_parabola && may_retry && within_reason(subject, 0) < width_)
      return narrow(subject, change.raw_bend);
    if (wider_bend_ > 0 && signal > 0 && !is_parabola && !is_noise)
      lengths_[column_] = width * std::clamp(signal / bend, narrowing, 1 / usual_bend);
    const bool disagrees =
        bend > usual_bend * signal || (was_unchanged_ && signal > least_signal * widening);
    if (disagrees && (wider_bend_ == 0 || bend > strong_bend * signal) && !is_parabola &&
        may_retry &&
        (!subject.noise.is_current() || (bend > strong_bend * signal && retries_ == 0))) {
      return measure_noise(subject, width);
    }
  }

  const double stretch = size(subject) / width;
  const double quality = std::max(signal * stretch, bend * stretch * stretch);
  // Where a move by the whole size hardly shows, the size is wrong, and only the signal counts.
  const double share =
      std::max(1 / std::cbrt(quality),
               quality < least_signal * clearly ? least_signal * least_signal / quality : 0);
  const double growth = has_size(subject) ? widening : widening * widening;
  const double own_share =
      takes_two_sides(subject) || share >= 1 ? share : share * std::sqrt(share);
  const double wanted = within_reason(subject, std::min(own_share * size(subject), growth * width));
  const bool is_informative = takes_two_sides(subject) || !subject.slopes_vanish;
  const bool was_idle = signal == 0 && std::isinf(shares_[column_]);
  const bool is_hidden = signal < least_signal && wanted > 3 * width && width > width_ / 2;
  const bool is_coarse = signal > least_signal && wanted * narrowing < width && !is_first_;
  if (is_informative && may_retry && !was_idle && (is_hidden || is_coarse)) {
    was_unchanged_ = was_unchanged_ || signal == 0;
    ++retries_;
    return retry(subject, wanted);
  }
  if (is_informative) shares_[column_] = signal > 0 ? wanted / size(subject) : Range::unbounded;
  if (is_informative && signal > 0 && !takes_two_sides(subject) && shares_[column_] < 1)
    shares_[column_] = std::cbrt(shares_[column_] * shares_[column_]);
  if (signal > 0) error_ = std::max(error_, std::min(1 / signal, threshold::least_size));
  return next_column(subject);
}

Differences::Outcome Differences::measure_noise(const Subject& subject, double width) {
  const auto [from, to] = subject.unknowns[column_].range_around(subject.anchor[column_]);
  const double x = subject.centre[column_];
  first_move_ = to - x > x - from ? 1 : -1;
  table_.begin(subject.centre_values, 0,
               was_unchanged_ ? width : std::min(width, threshold::least_size * size(subject)),
               std::min(std::max(to - x, x - from), std::max(clearly * width, size(subject))));
  return ask_for_noise(subject);
}

Differences::Outcome Differences::ask_for_noise(const Subject& subject, std::int64_t ahead) const {
  subject.asked = subject.centre;
  subject.asked[column_] = subject.unknowns[column_].nearest(subject.centre[column_] +
                                                             first_move_ * table_.distance(ahead));
  return Outcome::asking;
}

/// With more noise than was assumed, the columns so far are in doubt too.
Differences::Outcome Differences::take_noise(const Subject& subject, bool is_finite) {
  Noise& noise = subject.noise;
  if (is_finite) table_.take(subject.last_values, noise.rounding);
  if (is_finite && table_.is_open()) return ask_for_noise(subject);
  table_.close();
  const bool has_earlier = noise.is_current();
  const bool is_news = noise.measure([&](std::int64_t k) {
    return std::max(table_.deviation(k), has_earlier ? noise(k) / threshold::deviations : 0);
  });
  if (is_news && !has_earlier && (column_ > 0 || is_resuming_)) return begin(subject);
  ++retries_;
  return ask_at(subject, is_news ? narrowing * width_ : width_);
}

void Differences::declare(StateRecord& record) {
  record.add_varying("difference_peaks", peaks_);
  record.add_varying("difference_lengths", lengths_);
  record.add_varying("difference_shares", shares_);
  record.add("is_first_jacobian", is_first_, 1);
  record.add("is_first_sketch", is_first_sketch_, 1);
  record.add_varying("postponed_columns", postponed_);
  record.add("is_resuming_columns", is_resuming_, 1);
  record.add("difference_error", error_);
  record.add("column", column_);
  record.add("sides_tried", sides_tried_);
  record.add("sides_taken", sides_taken_);
  record.add("retries", retries_);
  record.add("width", width_);
  record.add("first_move", first_move_);
  record.add("first_side_change", first_change_);
  record.add("wider_bend", wider_bend_);
  record.add("was_unchanged", was_unchanged_, 1);
  record.add("largest_share", largest_share_);
  record.add("wider_share", wider_share_);
  table_.declare(record, "difference_table_");
}

}  // namespace talweg::detail
