#include "methods/gauss_newton/columns.hpp"

#include <cfloat>
#include <cmath>

#include "comm/agreement.hpp"
#include "dense/loops.hpp"

namespace talweg::detail {
namespace {

/// Returns the squared norm of the changes of the residuals, less `width` times the column so far.
/// With `subtracts`, `changes` starts as the residuals beside the candidate. Only the first
/// `simulated` rows count, since a prior's would hide that the simulation has shown nothing.
double measure_changes(Worker& worker, Matrix changes, Matrix rows, Index simulated, Index column,
                       double width, bool subtracts) {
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
          return r < simulated ? square(changes(0, r) - width * rows(0, r, column)) : 0.0;
        });
    total += *worker.read(squares);
  }
  return total;
}

void blend_quotient(Worker& worker, Matrix rows, Index column, Matrix changes, double width,
                    double weight) {
  each(
      worker, {1, 1, rows.rows}, KOKKOS_LAMBDA(Index, Index, Index r) {
        const double before = weight == 1 ? 0 : rows(0, r, column);
        rows(0, r, column) = before + weight * (changes(0, r) / width - before);
      });
}

void copy_residuals(Worker& worker, Matrix to, Matrix from) {
  each(
      worker, {1, 1, to.rows}, KOKKOS_LAMBDA(Index, Index, Index r) {
        to(0, r, to.columns - 1) = from(0, r, to.columns - 1);
      });
}

/// `explained` is r′ − J·s, which the old residuals would equal if J were exact along the step s.
void add_secant(Worker& worker, Matrix to, Matrix from, Matrix explained, Matrix shares) {
  each(
      worker, {1, to.rows, shares.columns}, KOKKOS_LAMBDA(Index, Index r, Index c) {
        const double surprise = explained(0, r) - from(0, r, shares.columns);
        to(0, r, c) = from(0, r, c) + surprise * shares(0, c);
      });
}

}  // namespace

double JacobianColumns::precision() const {
  return filled_.has_floats ? std::numeric_limits<float>::epsilon() : fit_.unknowns.precision();
}

Differences::Subject JacobianColumns::subject_at(const HostVector& centre, double objective,
                                                 HostVector& asked) {
  centre_[0] = objective;
  return {*this,
          fit_.unknowns,
          state_.judge.noise,
          centre,
          state_.has_accepted ? state_.accepted : centre,
          asked,
          centre_,
          last_,
          precision(),
          fit_.options->noise,
          fit_.options->takes_central_differences() && !state_.gains_fast(objective),
          false,
          fit_.options->batch > 1,
          fit_.is_sketching()};
}

Matrix JacobianColumns::new_rows() {
  collectively(space_.comm, [&] {
    set_to_zero(space_.worker,
                filled_.rows.resize(space_.executor, rows_.packed_count(), fit_.size() + 1));
  });
  return filled_.rows.get();
}

Differences::Outcome JacobianColumns::begin() {
  pack_residuals(space_, new_rows(), rows_, 0, fit_.options->row_loss());
  if (!state_.has_accepted) fit_.expect_noise(state_.candidate_objective, 0, filled_.weighted_rows);
  return begin_again();
}

Differences::Outcome JacobianColumns::begin_at_accepted() {
  copy_residuals(space_.worker, new_rows(), fit_.model.rows.get());
  return begin_again();
}

/// The change is least in the metric of the steps, so it does not depend on the entries' units.
void JacobianColumns::update(const HostVector& point, bool moves) {
  back_.resize(fit_.size());
  shares_.resize(fit_.size());
  double squares = 0;
  for (std::int64_t i = 0; i < fit_.size(); ++i) {
    back_[i] = state_.accepted[i] - point[i];
    shares_[i] = -square(state_.metric[i]) * back_[i];
    squares -= shares_[i] * back_[i];
  }
  for (double& share : shares_) share /= squares;
  const Matrix own = new_rows();
  const TrialRows trial{rows_, fit_.options->row_loss()};
  const Matrix explained = multiply_rows(space_, fit_.model, back_, false, &trial);
  add_secant(space_.worker, own, fit_.model.rows.get(), explained,
             space_.upload(space_.vector, shares_.data(), fit_.size()));
  if (moves) pack_residuals(space_, own, rows_, 0, trial.loss);
  if (!moves) copy_residuals(space_.worker, own, fit_.model.rows.get());
  filled_.error = fit_.model.error;
}

void JacobianColumns::foresee(const HostVector& present,
                              const std::function<bool(const HostVector&)>& visit) {
  HostVector asked = present;
  const bool has_begun = state_.phase == FitState::Phase::differences;
  const double objective = state_.phase == FitState::Phase::trial
                               ? state_.objective() - state_.predicted
                               : state_.candidate_objective;
  state_.differences.foresee(subject_at(has_begun ? state_.candidate : present, objective, asked),
                             has_begun, [&] { return visit(asked); });
}

Differences::Outcome JacobianColumns::take(double objective) {
  last_[0] = objective;
  const Differences::Outcome progress =
      state_.differences.take(subject(), std::isfinite(objective));
  filled_.error = state_.differences.error();
  return progress;
}

/// The objective's noise is that of one row, times the norm of the residuals.
Differenced::Change JacobianColumns::measure(std::int64_t column, double move, bool has_quotient) {
  const Matrix own = filled_.rows.get();
  const Matrix changes = space_.image.resize(space_.executor, own.rows, 1);
  pack_residuals(space_, changes, rows_, 0, fit_.options->row_loss());
  const auto distance = [&](double from_width, bool subtracts) {
    return std::sqrt(space_.comm.all_reduced(
        measure_changes(space_.worker, changes, own, rows_.count(), column, from_width, subtracts),
        Reduce::sum));
  };
  const double change = distance(0, true);
  const double bend = has_quotient ? distance(move, false) : 0;

  const Noise& noise = state_.judge.noise;
  const double norm = std::sqrt(2 * state_.candidate_objective);
  const double terms = std::max({norm, change * (1 + std::abs(state_.candidate[column] / move)),
                                 state_.has_accepted ? fit_.size_of_terms() : 0, DBL_MIN});
  const double accepted_norm = state_.has_accepted ? std::sqrt(2 * state_.objective()) : norm;
  const double of_one_row =
      noise(0) > noise.rounding[0] ? noise(0) / threshold::deviations / accepted_norm : 0;
  const double error =
      precision() * terms + of_one_row * std::sqrt(static_cast<double>(filled_.weighted_rows));
  return {change / error, bend / error, bend, change / norm};
}

void JacobianColumns::blend(std::int64_t column, double move, double weight) {
  blend_quotient(space_.worker, filled_.rows.get(), column, space_.image.get(), move, weight);
}

}  // namespace talweg::detail
