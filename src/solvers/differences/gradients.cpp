#include "solvers/differences/gradients.hpp"

#include <cmath>

namespace talweg::detail {
namespace {

BoundRows as_columns(const std::vector<Batch>& batches) {
  BoundRows columns;
  for (const Batch& batch : batches) {
    for (const Piece& piece : batch.pieces) {
      columns.parameters.push_back({"",
                                    piece.values,
                                    {},
                                    piece.lower,
                                    piece.upper,
                                    piece.scale,
                                    {},
                                    batch.parameters[piece.owner]});
    }
  }
  return columns;
}

bool are_finite(const std::vector<double>& numbers) {
  return std::all_of(numbers.begin(), numbers.end(), [](double x) { return std::isfinite(x); });
}

}  // namespace

GradientsByDifferences::GradientsByDifferences(const Executor& executor,
                                               const std::vector<Batch>& batches, Vectors& vectors,
                                               const BoundConstraints& constraints,
                                               bool has_objective_gradient, GradientsState& state)
    : vectors_(vectors),
      constraints_(constraints),
      has_objective_gradient_(has_objective_gradient),
      state_(state),
      space_(executor, *batches.front().comm, true, batches.front().method_name),
      parameters_(as_columns(batches)),
      unknowns_(space_, parameters_),
      evaluated_(vectors.arrays_of(Vector::evaluated)),
      accepted_(vectors.arrays_of(Vector::accepted)) {
  for (int k = 0; k < vectors.functions(); ++k)
    gradients_.push_back(vectors.arrays_of(vectors.gradient(k).evaluated));
}

bool GradientsByDifferences::lacks_gradient(int function) const {
  return function == 0 ? !has_objective_gradient_ : !constraints_[function - 1].has_array;
}

Differences::Subject GradientsByDifferences::subject_for(const Conditions& conditions,
                                                         const HostVector& centre,
                                                         HostVector& asked,
                                                         const std::vector<double>& last) {
  if (conditions.has_accepted) unknowns_.read(anchor_, accepted_);
  return {*this,
          unknowns_,
          conditions.noise,
          centre,
          conditions.has_accepted ? anchor_ : centre,
          asked,
          state_.values,
          last,
          unknowns_.precision(),
          conditions.noise_share,
          conditions.is_central,
          true,
          conditions.is_in_rounds};
}

void GradientsByDifferences::foresee(const Conditions& conditions,
                                     const std::function<bool()>& visit) {
  unknowns_.read_options(false);
  unknowns_.read(point_, evaluated_);
  if (!unknowns_.holds(point_) || (state_.is_open && point_ != state_.asked)) return;
  HostVector asked = point_;
  state_.differences.foresee(
      subject_for(conditions, state_.is_open ? state_.centre : point_, asked, state_.values),
      state_.is_open, [&] {
        unknowns_.write(asked, evaluated_);
        return visit();
      });
  unknowns_.write(point_, evaluated_);
}

Differences::Outcome GradientsByDifferences::take(const Conditions& conditions,
                                                  std::vector<double>& values) {
  using Outcome = Differences::Outcome;
  noise_ = &conditions.noise;
  last_ = &values;
  unknowns_.read_options(false);  // as Vectors does
  unknowns_.read(point_, evaluated_);
  const bool is_answer = state_.is_open && point_ == state_.asked;
  if (!is_answer) state_.centre = point_;
  if (!is_answer) state_.values = values;
  // Beside the centre, the caller need not evaluate the functions that have gradients.
  for (int k = 0; k < vectors_.functions() && is_answer; ++k)
    values[k] = lacks_gradient(k) ? values[k] : state_.values[k];
  const Differences::Subject subject = subject_for(conditions, state_.centre, state_.asked, values);
  Outcome progress = Outcome::failed;
  if (unknowns_.holds(state_.centre) && are_finite(state_.values) && is_answer == state_.is_open) {
    progress = is_answer ? state_.differences.take(subject, are_finite(values))
                         : begin(subject, conditions.has_accepted);
  }
  state_.is_open = progress == Outcome::asking;
  unknowns_.write(state_.is_open ? state_.asked : state_.centre, evaluated_);
  if (state_.is_open) return progress;
  values = state_.values;
  for (int k = 0; k < vectors_.functions() && progress == Outcome::complete; ++k) {
    if (k > 0 && constraints_[k - 1].is_linear) continue;
    row_.assign(&derivative(k, 0), &derivative(k, 0) + unknowns_.size());
    unknowns_.write(row_, gradients_[k]);
  }
  return progress;
}

/// The gradients that have come with the centre must outlast the steps beside it.
Differences::Outcome GradientsByDifferences::begin(const Differences::Subject& subject,
                                                   bool has_accepted) {
  state_.rows.resize(vectors_.functions() * unknowns_.size());
  for (int k = 0; k < vectors_.functions(); ++k) {
    if (!has_accepted) {
      const double size = std::abs(state_.values[k]);
      subject.noise.rounding[k] = threshold::rounding_share(subject.precision) * size;
      subject.noise.guess[k] = 2 * subject.noise_share * size;
    }
    if (lacks_gradient(k)) continue;
    unknowns_.read(row_, gradients_[k]);
    std::copy_n(row_.begin(), unknowns_.size(), &derivative(k, 0));
  }
  if (!has_accepted) subject.noise.follow(state_.values[0], std::abs(state_.values[0]));
  return state_.differences.begin(subject);
}

void GradientsByDifferences::break_off() {
  if (std::exchange(state_.is_open, false)) unknowns_.write(state_.centre, evaluated_);
}

/// The function whose change is the least clear sets the width.
Differenced::Change GradientsByDifferences::measure(std::int64_t column, double move,
                                                    bool has_quotient) {
  Change found;
  bool is_hidden = false;
  for (int k = 0; k < vectors_.functions(); ++k) {
    const double change = (*last_)[k] - state_.values[k];
    const double bend = has_quotient ? std::abs(change - move * derivative(k, column)) : 0;
    // A function that has had a slope here, and now shows no change, may have rounded it away.
    if (lacks_gradient(k) && !has_quotient && change == 0 && derivative(k, column) != 0)
      is_hidden = true;
    if (!lacks_gradient(k) || (change == 0 && bend == 0)) continue;
    const double size = std::abs(state_.values[k]);
    const double terms = size + std::abs(change) * (1 + std::abs(state_.centre[column] / move));
    const double beyond_rounding = (*noise_)(k) > noise_->rounding[k] ? (*noise_)(k) : 0;
    const double error = unknowns_.precision() * terms + beyond_rounding / threshold::deviations;
    const double signal = std::max(std::abs(change), bend) / error;
    if (found.size > 0 && signal >= found.size) continue;
    found = {signal, bend / error, bend, std::abs(change) / size};
  }
  found.is_hidden = is_hidden;
  return found;
}

void GradientsByDifferences::blend(std::int64_t column, double move, double weight) {
  for (int k = 0; k < vectors_.functions(); ++k) {
    if (!lacks_gradient(k)) continue;
    const double quotient = ((*last_)[k] - state_.values[k]) / move;
    double& own = derivative(k, column);
    own = weight == 1 ? quotient : own + weight * (quotient - own);
  }
}

}  // namespace talweg::detail
