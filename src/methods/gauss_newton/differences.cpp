#include "methods/gauss_newton/differences.hpp"

#include <cmath>

#include "comm/agreement.hpp"
#include "dense/loops.hpp"

namespace talweg::detail {
namespace {

/// Returns the squared norm of the changes of the residuals, less `width` times the column so far.
/// With `subtracts`, `changes` starts as the residuals beside the candidate.
double measure_changes(Worker& worker, Matrix changes, Matrix rows, Index column, double width,
                       bool subtracts) {
  double total = 0;
  constexpr Index longest_stretch = 1 << 24;
  for (Index first = 0; first < rows.rows; first += longest_stretch) {
    const Worker::Frame frame(worker);
    const Numbers squares = worker.numbers(1);
    sum(
        worker, squares, {1, 1, std::min(longest_stretch, rows.rows - first)},
        KOKKOS_LAMBDA(Index, Index, Index k) {
          const Index r = first + k;
          if (subtracts) changes(0, r) -= rows(0, r, rows.columns - 1);
          return square(changes(0, r) - width * rows(0, r, column));
        });
    total += *worker.read(squares);
  }
  return total;
}

/// The column becomes the mean of the `count` quotients so far.
void average_quotient(Worker& worker, Matrix rows, Index column, Matrix changes, double width,
                      double count) {
  each(
      worker, {1, 1, rows.rows}, KOKKOS_LAMBDA(Index, Index, Index r) {
        const double before = count > 1 ? rows(0, r, column) : 0;
        rows(0, r, column) = before + (changes(0, r) / width - before) / count;
      });
}

}  // namespace

double Differences::precision() const {
  return filled_.has_floats ? std::numeric_limits<float>::epsilon() : fit_.unknowns.precision();
}

/// The best width balances the error of the formula with that of the residuals.
double Differences::best_share(double relative_error) const {
  return std::pow(relative_error, fit_.options->takes_central_differences() ? 1 / 3.0 : 0.5);
}

/// An entry with a large offset has a large term, but the residuals may bend within a small share
/// of it. So the range in which they count as linear goes by their own size.
Differences::Changes Differences::changes_for(double slope) const {
  const double norm = std::sqrt(2 * state_.candidate_objective);
  const double range = state_.has_accepted ? std::max(norm, fit_.range_of_residuals()) : norm;
  const double terms = std::max({norm, slope * std::abs(state_.candidate[state_.column]),
                                 state_.has_accepted ? fit_.size_of_terms() : 0});
  const double error = precision() * terms + fit_.options->noise * range;
  return {error, range > error ? range * best_share(error / range) : Range::unbounded};
}

/// The width stays well above the entry's rounding, and below a tenth of its size. An entry near 0
/// has no size to go by.
double Differences::within_reason(double width) const {
  const Index i = state_.column;
  const double x = std::abs(state_.candidate[i]);
  const double size =
      std::max({x, fit_.unknowns[i].scale, state_.has_accepted ? state_.largest[i] : 0});
  const double most = size == 0 || x == 0 ? 1e30 : std::max(size / 10, best_share(precision()));
  return std::clamp(width, 16 * precision() * x, most);
}

Differences::Progress Differences::begin(const BoundRows& rows) {
  collectively(space_.comm, [&] {
    const Matrix own = filled_.rows.resize(space_.executor, rows.count(), fit_.size() + 1);
    set_to_zero(space_.worker, own);
    pack_residuals(space_, own, rows, 0, fit_.options->row_loss());
  });
  state_.column = 0;
  filled_.error = 0;
  begin_column();
  return ask_next();
}

/// The last Jacobian says what it takes for an entry to show, and what would be too much.
void Differences::begin_column() {
  const Index i = state_.column;
  state_.sides_tried = state_.sides_taken = state_.retries = 0;
  if (i == fit_.size()) return;
  const double x = std::abs(state_.candidate[i]);
  const double size = fit_.unknowns[i].scale > 0 ? fit_.unknowns[i].scale : x > 0 ? x : 1;
  state_.width = size * best_share(precision() * std::max(x / size, 1.0) + fit_.options->noise);
  const double slope = state_.has_accepted ? fit_.model.norms[i] : 0;
  if (const double best = changes_for(slope).best; slope > 0 && std::isfinite(best))
    state_.width = within_reason(std::clamp(state_.width, best / slope / 30, 3 * best / slope));
}

/// Tries first the side with more room. The other one serves central differences, or a failure.
Differences::Progress Differences::ask_next() {
  const int sides = fit_.options->takes_central_differences() ? 2 : 1;
  while (state_.column < fit_.size()) {
    const Index i = state_.column;
    const Unknowns::Entry& entry = fit_.unknowns[i];
    const double x = state_.candidate[i];
    const auto [from, to] = entry.range_around(state_.has_accepted ? state_.accepted[i] : x);
    if (state_.sides_tried < 2 && state_.sides_taken < sides) {
      const bool goes_up =
          (to - x >= std::min(state_.width, x - from)) == (state_.sides_tried == 0);
      const double beside = entry.nearest(goes_up ? x + state_.width : x - state_.width, from, to);
      const bool is_lopsided = state_.sides_taken > 0 && std::abs(beside - x) < state_.width / 2;
      ++state_.sides_tried;
      if (beside == x || is_lopsided) continue;
      state_.asked = state_.candidate;
      state_.asked[i] = beside;
      return Progress::asking;
    }
    if (state_.sides_taken == 0 && from < to) return Progress::failed;
    ++state_.column;
    begin_column();
  }
  return Progress::complete;
}

Differences::Progress Differences::take(const BoundRows& rows, bool is_finite) {
  if (!is_finite) return ask_next();
  const Index i = state_.column;
  const Matrix own = filled_.rows.get();
  const Matrix changes = space_.image.resize(space_.executor, own.rows, 1);
  pack_residuals(space_, changes, rows, 0, fit_.options->row_loss());
  const auto distance = [&](double from_width, bool subtracts) {
    return std::sqrt(space_.comm.all_reduced(
        measure_changes(space_.worker, changes, own, i, from_width, subtracts), Reduce::sum));
  };
  const double move = state_.asked[i] - state_.candidate[i];
  const double width = std::abs(move);
  const double change = distance(0, true);
  const auto [error, best] = changes_for(change / width);

  // The column starts again if rounding hides the move, or if the residuals bend within it.
  double better = width;
  if (state_.sides_taken > 0) {
    if (distance(move, false) > 0.1 * change + 1e3 * error) better = width / 100;
  } else if (change > 30 * best) {
    better = width * best / change;
  } else if (change < std::min(1e3 * error, best / 30) && width > state_.width / 2) {
    const bool had_no_effect = state_.has_accepted && fit_.model.norms[i] == 0;
    if (change > 0 || !had_no_effect) better = width * std::min(best / change, 1e6);
  }
  if (better != width) better = within_reason(better);
  if ((better > 2 * width || better < width / 2) && state_.retries < 6) {
    state_.width = better;
    state_.sides_tried = state_.sides_taken = 0;
    ++state_.retries;
  } else {
    if (change > 0) filled_.error = std::max(filled_.error, std::min(error / change, 1e-3));
    average_quotient(space_.worker, own, i, changes, move,
                     static_cast<double>(++state_.sides_taken));
  }
  return ask_next();
}

}  // namespace talweg::detail
