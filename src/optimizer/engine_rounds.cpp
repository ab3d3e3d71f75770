// The Engine's calls for evaluations side by side.

#include "optimizer/engine.hpp"

namespace talweg::detail {

std::vector<std::int64_t> Engine::points() {
  std::vector<std::int64_t> numbers;
  ++changes_;
  collective("points", "", {}, [&](const Handshake& merged) {
    const Solver* solver = problem_->solver();
    if (solver == nullptr || solver->batch(problem_->recipe()) == 0)
      fail(ErrorCode::invalid_option, "points side by side need a solver with ",
           "derivatives=central_differences or forward_differences");
    if (problem_->entries().empty())
      fail(ErrorCode::invalid_argument, "no parameter has been added");
    prepare(merged);
    numbers = rounds_->list(*pipeline_);
  });
  return numbers;
}

void Engine::show_point(std::int64_t number) {
  agreement_.locally([&] { rounds_->show(number); });
}

void Engine::hide_point() { rounds_->put_back(); }

void Engine::answer(std::int64_t number, std::optional<double> objective) {
  ++changes_;
  agreement_.locally([&] { rounds_->answer(number, objective); });
}

/// Every rank has the whole answers, so rank 0's alone count. Returns whether the solver has taken
/// any.
bool Engine::take_answers(std::optional<double> objective, StepReport& report) {
  if (objective) {
    agreement_.locally([&] {
      refuse_step(ErrorCode::invalid_argument, position_.step,
                  "after points(), pass each objective to answer, and call step without one");
    });
  }
  bool has_taken = false;
  collective("step with answers", "", {}, [&](const Handshake& merged) {
    prepare(merged);
    rounds_->share();
    if (!rounds_->has_been_used()) {
      refuse_step(ErrorCode::invalid_argument, position_.step,
                  "the run takes answers to points(), and none has come; to go back to one "
                  "evaluation at a time, call restore_best()");
    }
    const auto step_with = [&](std::optional<double> whole) {
      const bool has_accepted = report.accepted;
      report = {};
      report.objective = whole.value_or(StepReport::unknown);
      const double share = comm().rank() == 0 ? 1 : 0;
      run_step({position_.step,
                1,
                static_cast<double>(comm().size()),
                true,
                false,
                whole.has_value(),
                share,
                1,
                {}},
               report);
      report.accepted = report.accepted || has_accepted;
    };
    while (rounds_->feed(step_with)) has_taken = true;
  });
  if (has_taken) return true;
  report.best_objective = position_.objective;
  report.iterations = std::max<std::int64_t>(position_.iterations, 0);
  report.request = request();
  return false;
}

}  // namespace talweg::detail
