#include "methods/gauss_newton/differences.hpp"

#include <cmath>

#include "comm/agreement.hpp"
#include "dense/loops.hpp"

namespace talweg::detail {
namespace {

/// `changes` has the residuals beside the candidate. Subtracts those in the last column of `rows`,
/// and returns the sum of the squares.
double subtract_residuals(Worker& worker, Matrix changes, Matrix rows) {
  double total = 0;
  constexpr Index longest_stretch = 1 << 24;
  for (Index first = 0; first < rows.rows; first += longest_stretch) {
    const Worker::Frame frame(worker);
    const Numbers squares = worker.numbers(1);
    sum(
        worker, squares, {1, 1, std::min(longest_stretch, rows.rows - first)},
        KOKKOS_LAMBDA(Index, Index, Index r) {
          return square(changes(0, first + r) -= rows(0, first + r, rows.columns - 1));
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
        rows(0, r, column) += (changes(0, r) / width - rows(0, r, column)) / count;
      });
}

}  // namespace

/// It balances the error of the formula with that of the residuals.
double Differences::relative_width() const {
  const double precision =
      filled_.has_floats ? std::numeric_limits<float>::epsilon() : fit_.unknowns.precision();
  const bool is_central =
      fit_.options->derivatives == GaussNewtonOptions::Derivatives::central_differences;
  return std::pow(std::max(precision, fit_.options->noise), is_central ? 1 / 3.0 : 0.5);
}

/// The change of the residuals that a difference should bring about.
double Differences::useful_change() const {
  return relative_width() * std::max(std::sqrt(2 * state_.candidate_objective),
                                     state_.has_accepted ? fit_.size_of_terms() : 0);
}

Differences::Progress Differences::begin(const BoundRows& rows) {
  collectively(space_.comm, [&] {
    const Matrix own = filled_.rows.resize(space_.executor, rows.count(), fit_.size() + 1);
    set_to_zero(space_.worker, own);
    pack_residuals(space_, own, rows, 0, fit_.options->row_loss());
  });
  state_.column = 0;
  begin_column();
  return ask_next();
}

/// An entry near 0 has no size of its own, so the last Jacobian says what it takes to show.
void Differences::begin_column() {
  const Index i = state_.column;
  state_.sides_tried = state_.sides_taken = state_.retries = 0;
  if (i == fit_.size()) return;
  state_.width = relative_width() * std::max(std::abs(state_.candidate[i]), fit_.unknowns[i].scale);
  if (state_.has_accepted && fit_.model.norms[i] > 0) {
    const double visible = 1e-2 * useful_change() / fit_.model.norms[i];
    const double most = state_.largest[i] > 0 ? 1e-3 * state_.largest[i] : visible;
    state_.width = std::max(state_.width, std::min(visible, most));
  }
  if (state_.width == 0) state_.width = relative_width();
}

/// Tries first the side with more room. The other one serves central differences, or a failure.
Differences::Progress Differences::ask_next() {
  const bool is_central =
      fit_.options->derivatives == GaussNewtonOptions::Derivatives::central_differences;
  while (state_.column < fit_.size()) {
    const Index i = state_.column;
    const Unknowns::Entry& entry = fit_.unknowns[i];
    const double x = state_.candidate[i];
    const auto [from, to] = entry.range_around(state_.has_accepted ? state_.accepted[i] : x);
    if (state_.sides_tried < 2 && state_.sides_taken < (is_central ? 2 : 1)) {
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
  const double x = state_.candidate[i];
  const Matrix own = filled_.rows.get();
  const Matrix changes = space_.image.resize(space_.executor, own.rows, 1);
  pack_residuals(space_, changes, rows, 0, fit_.options->row_loss());
  const double change = std::sqrt(
      space_.comm.all_reduced(subtract_residuals(space_.worker, changes, own), Reduce::sum));

  // A width that rounding hides, or a guess that was far too large, is tried again.
  const double width = state_.asked[i] - x;
  const double wanted = useful_change();
  const bool is_guess = x == 0 && fit_.unknowns[i].scale == 0;
  const bool had_no_effect = state_.has_accepted && fit_.model.norms[i] == 0;
  const bool is_too_narrow = change < 1e-4 * wanted && std::abs(width) > state_.width / 2 &&
                             (is_guess || change > 0 || !had_no_effect);
  const bool is_too_wide = is_guess && wanted > 0 && change > 1e3 * wanted;
  if ((is_too_narrow || is_too_wide) && state_.sides_tried == 1 &&
      state_.retries < (is_guess ? 6 : 1)) {
    state_.width = std::abs(width) * std::min(wanted / change, is_guess ? 1e6 : 1e3);
    state_.sides_tried = 0;
    ++state_.retries;
  } else {
    average_quotient(space_.worker, own, i, changes, width,
                     static_cast<double>(++state_.sides_taken));
  }
  return ask_next();
}

}  // namespace talweg::detail
