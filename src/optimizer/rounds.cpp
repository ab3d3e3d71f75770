// An answer is the objective and then the constraints. In a fit it starts with a number that is NaN
// if the simulation has failed, and above 0 if the residuals were floats. Each residual follows,
// with its weight.

#include "optimizer/rounds.hpp"

#include <cmath>
#include <numeric>

#include "comm/agreement.hpp"
#include "kernels/copy.hpp"

namespace talweg::detail {
namespace {

Tensor array_from(const Executor& executor, ScalarType type, const Shape& shape,
                  const double* first) {
  return with_real_type(type, [&](auto zero) {
    return from_host(executor, "talweg::rounds",
                     std::vector<decltype(zero)>(first, first + shape.count()), shape);
  });
}

std::int64_t rows_in(const std::vector<double>& answer) { return length(answer) / 2; }

bool has_failed(const std::vector<double>& answer) { return !std::isfinite(answer.front()); }

}  // namespace

void Rounds::close() {
  put_back();
  own_answers_.clear();
  is_open_ = false;
}

std::vector<double> Rounds::read_point() const {
  std::vector<double> point;
  for (const Entry* entry : problem_.entries()) {
    const std::vector<double> own = to_host<double>(executor_, entry->values);
    point.insert(point.end(), own.begin(), own.end());
  }
  return point;
}

void Rounds::write_point(const std::vector<double>& point) const {
  const double* next = point.data();
  for (const Entry* entry : problem_.entries()) {
    const Tensor& values = entry->values;
    copy(executor_, values, array_from(executor_, values.type, values.shape, next));
    next += values.size();
  }
}

/// An answer has no place for a product, or for a gradient that the caller computes.
bool Rounds::needs_only_values() const {
  const Solver& solver = *problem_.solver();
  if (is_product(solver.request())) return false;
  if (!solver.wants_derivatives(problem_.recipe())) return true;
  bool has_gradient = false;
  for (const Entry* entry : problem_.entries()) has_gradient = has_gradient || entry->gradient;
  for (std::int64_t k = 0; k < length(problem_.constraints()); ++k)
    has_gradient =
        has_gradient || (!problem_.constraints()[k].is_linear && problem_.has_array_for(k));
  return comm_.all_reduced(has_gradient ? 1 : 0, Reduce::max) == 0;
}

std::vector<std::int64_t> Rounds::list(Pipeline& pipeline) {
  put_back();
  is_open_ = false;
  if (!needs_only_values()) return {};
  const std::vector<double> present = read_point();
  if (!std::all_of(present.begin(), present.end(), [](double x) { return std::isfinite(x); }))
    fail(ErrorCode::invalid_argument, "the parameters hold NaN or Inf");
  const PointStore::Point* known = store_.find(present);
  if (known == nullptr || !known->is_listed) {
    constexpr std::int64_t rounds_kept = 3;
    const std::int64_t batch = problem_.solver()->batch(problem_.recipe());
    store_.begin_round(rounds_kept * batch);
    store_.list(present);
    std::int64_t room = batch - 1;
    if (room > 0 && problem_.solver()->request() != Request::none)
      pipeline.foresee([&] { return (room -= store_.list(read_point()) ? 1 : 0) > 0; });
  }
  is_open_ = has_been_used_ = true;
  return store_.open_numbers();
}

void Rounds::show(std::int64_t number) {
  const PointStore::Point* point = is_open_ ? store_.find(number) : nullptr;
  if (point == nullptr)
    fail(ErrorCode::invalid_argument, "point ", number, " is not among those of points()");
  if (!hidden_) hidden_ = read_point();
  write_point(point->at);
}

void Rounds::put_back() {
  if (hidden_) write_point(*hidden_);
  hidden_.reset();
}

std::vector<double> Rounds::read_rows() const {
  const BoundRows& rows = problem_.rows();
  check_shapes(rows, false);
  std::vector<double> answer{rows.residuals.type == ScalarType::float32 ? 1.0 : 0.0};
  if (rows.count() == 0) return answer;
  const std::vector<double> residuals = to_host<double>(executor_, rows.residuals);
  const auto weights =
      rows.weights ? to_host<double>(executor_, rows.weights) : std::vector<double>();
  for (std::size_t i = 0; i < residuals.size(); ++i) {
    const double weight = rows.weights ? weights[rows.is_complex() ? i / 2 : i] : 1;
    if (!(weight >= 0 && std::isfinite(weight)))
      fail(ErrorCode::invalid_argument, "the weights of the rows must be finite, and not negative");
    if (weight > 0 && !std::isfinite(residuals[i])) answer.front() = StepReport::unknown;
    answer.insert(answer.end(), {residuals[i], weight});
  }
  return answer;
}

void Rounds::answer(std::int64_t number, std::optional<double> objective) {
  if (!is_open_ || !store_.has_handed_out(number))
    fail(ErrorCode::invalid_argument, "point ", number, " is not among those of points()");
  const bool fails = objective && !std::isfinite(*objective);
  if (problem_.method().takes.rows) {
    own_answers_[number] = fails ? std::vector{StepReport::unknown} : read_rows();
    return;
  }
  if (!objective)
    fail(ErrorCode::invalid_argument, "the answer for point ", number, " needs the objective");
  std::vector<double> values{*objective};
  const bool is_difference = problem_.solver()->is_differencing();
  for (std::int64_t k = 0; k < length(problem_.constraints()); ++k) {
    const BoundConstraint& constraint = problem_.constraints()[k];
    const bool is_unused = constraint.is_linear || (is_difference && problem_.has_array_for(k));
    if (!constraint.own_value && !is_unused && !fails) {
      fail(ErrorCode::invalid_argument, "constraint ", quote(constraint.name),
           " has no value at point ", number, "; give it before each answer");
    }
    values.push_back(constraint.own_value.value_or(0));
  }
  for (BoundConstraint& constraint : problem_.constraints()) constraint.own_value.reset();
  own_answers_[number] = std::move(values);
}

/// Rows are joined in the order of the ranks. Any other values must be whole on each.
void Rounds::merge(std::int64_t number, std::vector<double>& all,
                   const std::vector<double>& part) const {
  const auto is_finite = [](double value) { return std::isfinite(value); };
  if (!all.empty() && problem_.method().takes.rows) {
    all.front() += part.front();
    all.insert(all.end(), part.begin() + 1, part.end());
  } else if (all.empty() || !std::all_of(part.begin(), part.end(), is_finite)) {
    all = part;
  } else if (all != part && std::all_of(all.begin(), all.end(), is_finite)) {
    fail(ErrorCode::ranks_disagree, "the ranks have different values for point ", number,
         "; let each answer with the whole objective and constraints, or let only one answer");
  }
}

void Rounds::share() {
  put_back();
  std::vector<double> own;
  for (const auto& [number, answer] : std::exchange(own_answers_, {})) {
    own.insert(own.end(), {static_cast<double>(number), static_cast<double>(answer.size())});
    own.insert(own.end(), answer.begin(), answer.end());
  }
  const std::vector<std::int64_t> lengths = comm_.all_gathered({length(own)});
  Offsets offsets(lengths.size() + 1);
  std::partial_sum(lengths.begin(), lengths.end(), offsets.begin() + 1);
  std::vector<double> all(offsets.back());
  std::copy(own.begin(), own.end(), all.begin() + offsets[comm_.rank()]);
  comm_.all_gather(all.data(), offsets, ScalarType::float64);

  std::map<std::int64_t, std::vector<std::vector<double>>> parts;
  for (auto next = all.begin(); next != all.end();) {
    const auto end = next + 2 + static_cast<std::int64_t>(next[1]);
    parts[static_cast<std::int64_t>(next[0])].emplace_back(next + 2, end);
    next = end;
  }
  has_been_used_ = has_been_used_ || !parts.empty();
  std::optional<Error> misfit;
  for (const auto& [number, of_ranks] : parts) {
    PointStore::Point* point = store_.find(number);
    if (point == nullptr || !point->answer.empty()) continue;
    try {
      std::vector<double> answer;
      for (const std::vector<double>& part : of_ranks) merge(number, answer, part);
      const bool has_rows = problem_.method().takes.rows && !has_failed(answer);
      if (has_rows && (store_.rows > 0 ? rows_in(answer) != store_.rows : rows_in(answer) == 0)) {
        fail(ErrorCode::invalid_argument, "point ", number, " has ", rows_in(answer), " residuals",
             store_.rows > 0 ? concat(", and the fit has ", store_.rows) : "");
      }
      point->answer = std::move(answer);
    } catch (const Error& error) {
      misfit = make_error(error.code(), reason(error), ". That point stays open.");
    }
  }
  throw_on_all_ranks(comm_, misfit, false);
}

/// Rank 0 gets all rows. An answer that came before their number was known, and has another, counts
/// as a failure.
void Rounds::feed_rows(const std::vector<double>& answer,
                       const std::function<void(std::optional<double>)>& step) {
  const std::int64_t count =
      store_.rows > 0 ? store_.rows : std::max<std::int64_t>(rows_in(answer), 1);
  const bool is_whole = count == rows_in(answer);
  std::vector<double> residuals(count, StepReport::unknown);
  std::vector<double> weights(count, 1);
  for (std::int64_t i = 0; i < count && is_whole; ++i) {
    residuals[i] = answer[1 + 2 * i];
    weights[i] = answer[2 + 2 * i];
  }
  if (is_whole && has_failed(answer) &&
      std::all_of(residuals.begin(), residuals.end(), [](double r) { return std::isfinite(r); }))
    residuals.assign(count, StepReport::unknown);

  struct CallersRows {
    Problem& problem;
    Tensor residuals = problem.rows().residuals, weights = problem.rows().weights;
    ~CallersRows() { problem.put_back_rows(residuals, weights); }
  } const callers{problem_};
  const Shape shape{comm_.rank() == 0 ? count : 0};
  const ScalarType type = answer.front() > 0 ? ScalarType::float32 : ScalarType::float64;
  collectively(comm_, [&] {
    problem_.bind_residuals(array_from(executor_, type, shape, residuals.data()));
    problem_.bind_row_weights(array_from(executor_, ScalarType::float64, shape, weights.data()));
  });
  step(std::nullopt);
  executor_.fence();
  if (!has_failed(answer)) store_.rows = count;
}

bool Rounds::feed(const std::function<void(std::optional<double>)>& step) {
  PointStore::Point* point = store_.find(read_point());
  if (!is_open_ || point == nullptr || point->answer.empty()) return false;
  // If the step is refused, the point is open again.
  std::vector<double> answer = std::exchange(point->answer, {});
  if (problem_.method().takes.rows) {
    feed_rows(answer, step);
  } else {
    auto value = answer.begin();
    for (BoundConstraint& constraint : problem_.constraints()) constraint.own_value = *++value;
    step(answer.front());
  }
  point->answer = std::move(answer);
  if (problem_.solver()->request() == Request::none) forget();
  is_open_ = is_open_ && needs_only_values();
  return true;
}

}  // namespace talweg::detail
