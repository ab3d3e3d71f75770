#pragma once

// Evaluations side by side. A solver asks for one point at a time, and can foresee the next ones. A
// round hands out the present point together with those. Their answers wait in a PointStore, and
// the solver takes each when it gets there. So the order of the answers changes nothing.

#include <optional>
#include <utility>

#include "step/pipeline.hpp"

namespace talweg::detail {

class Rounds {
 public:
  Rounds(const Executor& executor, const Comm& comm, Problem& problem)
      : executor_(executor), comm_(comm), problem_(problem), store_(problem.points()) {}

  /// Whether the next step takes answers, and not an evaluation.
  bool is_open() const { return is_open_; }

  /// Forgets the answers that this rank has not yet shared.
  void close();

  /// Forgets all answers too, since the caller may be about to change the objective.
  void forget() {
    close();
    store_.clear();
  }

  /// Whether `list` has been called, or an answer has come, since this was last asked.
  bool has_been_used() { return std::exchange(has_been_used_, false); }

  /// Implements Optimizer::points. Collective.
  std::vector<std::int64_t> list(Pipeline& pipeline);

  void show(std::int64_t number);

  /// Undoes `show`, if it has been called.
  void put_back();

  /// Copies the objective, the constraints and the residuals, as far as the method has those.
  void answer(std::int64_t number, std::optional<double> objective);

  /// Gives every rank all answers. If some do not fit, it keeps the others and throws. Collective.
  void share();

  /// Presents the answer for the parameters' values as an evaluation, and calls `step(objective)`.
  /// Returns false if there is none. Collective.
  bool feed(const std::function<void(std::optional<double>)>& step);

 private:
  bool needs_only_values() const;
  std::vector<double> read_point() const;
  void write_point(const std::vector<double>& point) const;
  std::vector<double> read_rows() const;
  void merge(std::int64_t number, std::vector<double>& all, const std::vector<double>& part) const;
  void feed_rows(const std::vector<double>& answer,
                 const std::function<void(std::optional<double>)>& step);

  const Executor& executor_;
  const Comm& comm_;
  Problem& problem_;
  PointStore& store_;
  bool is_open_ = false, has_been_used_ = false;
  std::optional<std::vector<double>> hidden_;  ///< the solver's point, while another is shown
  std::map<std::int64_t, std::vector<double>> own_answers_;
};

}  // namespace talweg::detail
