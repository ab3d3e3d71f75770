// The Engine's calls that take gradients: the step and the Taylor test.

#include <cmath>
#include <utility>

#include "core/phase.hpp"
#include "kernels/copy.hpp"
#include "optimizer/engine.hpp"
#include "optimizer/handshake_fields.hpp"
#include "problem/admission.hpp"
#include "problem/capabilities.hpp"
#include "problem/state.hpp"
#include "problem/taylor.hpp"

namespace talweg::detail {
namespace {

/// A rank's weight under a reduction. In a sum, every rank that has samples counts once.
double weight_under(Reduction reduction, double sample_weight) {
  if (reduction == Reduction::none) return 1;
  return reduction == Reduction::sum && sample_weight > 0 ? 1 : sample_weight;
}

Reduction objective_reduction(const OptimizerOptions& options) {
  using Chosen = OptimizerOptions::ObjectiveReduction;
  if (options.objective_reduction == Chosen::as_gradients) return options.gradient_reduction;
  if (options.objective_reduction == Chosen::mean) return Reduction::mean;
  return options.objective_reduction == Chosen::sum ? Reduction::sum : Reduction::none;
}

double objective_divisor(const OptimizerOptions& options, const Handshake& merged) {
  return objective_reduction(options) == Reduction::mean ? merged.sums[objective_weight] : 1;
}

}  // namespace

double Engine::gradient_weight() const {
  return weight_under(problem_->options().gradient_reduction, sample_weight_);
}

Handshake Engine::step_handshake(std::optional<double> objective) {
  Handshake handshake;
  handshake.sums[total_weight] = gradient_weight();
  if (std::exchange(marked_, false)) handshake.flags |= has_ready_gradient;
  bool any_replicated = false;
  for (Entry* entry : problem_->entries()) {
    if (!entry->has_gradient && !entry->owns_nothing()) handshake.flags |= lacks_gradient;
    any_replicated = any_replicated || entry->placement.replicated();
    entry->ready = false;
  }

  // Where gradients are already global, so is the objective: each shot's comes from one subdomain.
  const OptimizerOptions& options = problem_->options();
  const Reduction reduction = objective_reduction(options);
  const bool by_shot = !any_replicated && options.objective_reduction ==
                                              OptimizerOptions::ObjectiveReduction::as_gradients;
  const bool alone = (by_shot ? topology_.ensemble() : comm()).size() == 1;
  const double share = alone ? 1 : weight_under(reduction, sample_weight_);
  if (share > 0 &&
      (reduction == Reduction::none ? comm().rank() == 0 : !by_shot || topology_.is_partner(0))) {
    handshake.flags |= objective ? has_objective : lacks_objective;
    handshake.sums[objective_weight] = share;
    handshake.sums[weighted_objective] = share * objective.value_or(0);
  }

  // Ranks whose objective is not used must then have copies of one that is.
  const bool is_chosen =
      options.objective_reduction != OptimizerOptions::ObjectiveReduction::as_gradients;
  copies_.holders = is_chosen                      ? nullptr
                    : reduction == Reduction::none ? &comm()
                    : by_shot                      ? &topology_.domain()
                                                   : nullptr;
  copies_.is_read = weight_under(reduction, sample_weight_) > 0;
  if (copies_.holders != nullptr && copies_.is_read && objective)
    handshake.copy = std::isnan(*objective) ? HUGE_VAL : *objective;
  return handshake;
}

void Engine::check_step(const Handshake& merged) {
  if (problem_->entries().empty())
    refuse_step(ErrorCode::invalid_argument, position_.step, "no parameter has been added");
  if (merged.sums[total_weight] == 0)
    refuse_step(ErrorCode::invalid_argument, position_.step, "every rank has sample weight 0");
  if (has(merged, has_objective) && has(merged, lacks_objective))
    refuse_step(ErrorCode::ranks_disagree, position_.step,
                "some ranks passed an objective and others did not");
  if (std::abs(merged.sums[surplus_of_points]) > 1e-12 * comm().size())
    refuse_step(ErrorCode::invalid_argument, position_.step,
                "all_points is not the number of a term's points on all ranks together");
  if (!layers_checked_) check_has_layers(*problem_, position_.step);
  layers_checked_ = true;
}

StepReport Engine::step(std::optional<double> objective) {
  const Phase phase(Phase::step);
  struct EndOfStep {
    Engine& engine;
    ~EndOfStep() {
      engine.is_stepping_ = false;
      if (Solver* solver = engine.problem_->solver()) solver->forget_step_inputs();
      for (auto& [name, network] : engine.problem_->networks()) network.evaluation = {};
    }
  } const end{*this};
  is_stepping_ = true;
  ++changes_;
  if (log_error_) agreement_.locally([&] { throw *std::exchange(log_error_, std::nullopt); });
  if (!stale_) agreement_.locally([&] { pipeline_->flow().expect_weight(gradient_weight()); });
  StepReport report;
  bool has_news = true;
  if (rounds_->is_open() && !(objective && problem_->points().open_numbers().empty())) {
    has_news = take_answers(objective, report);
  } else {
    rounds_->close();
    take_evaluation(objective, report);
    if (!report.running()) rounds_->forget();
  }
  for (BoundConstraint& constraint : problem_->constraints()) constraint.own_value.reset();
  if (!report.skipped) set_step_count(position_.step + 1);
  report.step = position_.step;
  if (!report.skipped && has_news) record(report);
  return report;
}

void Engine::take_evaluation(std::optional<double> objective, StepReport& report) {
  Handshake own = step_handshake(objective);
  agreement_.locally([&] {
    own.sums[surplus_of_points] =
        check_evaluations(problem_->networks(), objective, position_.step);
  });
  collective("step", "", own, [&](const Handshake& merged) {
    check_step(merged);
    prepare(merged);
    if (problem_->method().takes.schedule) report.lr = problem_->recipe().lr_after(position_.step);
    const double divisor = objective_divisor(problem_->options(), merged);
    if (has(merged, has_objective)) report.objective = merged.sums[weighted_objective] / divisor;
    const CopyCheck::Number number{"", objective, &report.objective};
    if ((merged.flags & Handshake::copies_differ) != 0)
      objective_check_.run(comm(), copies_, position_.step, &number, 1);
    const StepInputs inputs{position_.step,
                            gradient_weight(),
                            merged.sums[total_weight],
                            has(merged, lacks_gradient),
                            has(merged, has_ready_gradient),
                            has(merged, has_objective),
                            own.sums[objective_weight] / divisor,
                            divisor,
                            copies_};
    run_step(inputs, report);
  });
}

void Engine::run_step(const StepInputs& inputs, StepReport& report) {
  pipeline_->begin_step(inputs, report);
  Request next = take_callers_answer(inputs);
  while (problem_->callbacks().can_answer(next)) next = call_function(next);
  pipeline_->finish_step(position_.period_weight);
  report.request = next == Request::evaluation ? request() : next;
}

/// Passes on what the caller has brought to this step, and returns the next request.
Request Engine::take_callers_answer(const StepInputs& inputs) {
  const Request pending = pending_request();
  if (!is_product(pending)) return pipeline_->take_evaluation();
  // A program with a function may resume from a checkpoint of one that answered requests.
  if (problem_->callbacks().can_answer(pending)) {
    if (inputs.has_objective) return pipeline_->present(pending);
    refuse_step(ErrorCode::invalid_argument, position_.step,
                "the run has resumed amid its products, and your function may need what an "
                "evaluation leaves behind; evaluate at the parameters, and call step(objective)");
  }
  if (inputs.has_objective) {
    const bool is_curvature = pending == Request::product;
    refuse_step(
        ErrorCode::invalid_argument, position_.step,
        concat(problem_->method().name, " has asked for a product with the ",
               is_curvature ? "curvature" : "preconditioner",
               ", and not for an evaluation. Pass a function to ",
               is_curvature ? "curvature_product" : "preconditioner",
               ", or fill the arrays of request_arrays and call step without an objective"));
  }
  return pipeline_->take_answer(pending, 0);
}

/// Answers a request through the caller's function, and returns the next request.
Request Engine::call_function(Request request) {
  double objective = 0;
  try {
    objective =
        problem_->callbacks().answer(executor_, comm(), request, pipeline_->arrays_for(request));
  } catch (const Error& error) {
    if (error.code() == ErrorCode::communication) throw;
    pipeline_->cancel();
    if (!problem_->method().ends)
      refuse_step(error.code(), position_.step,
                  concat("the caller's function failed: ", reason(error)));
    fail(error.code(), request == Request::product ? "the curvature product" : "the preconditioner",
         " failed: ", reason(error),
         ". The parameters hold the last accepted point, where the next step starts.");
  }
  return pipeline_->take_answer(request, objective);
}

// A function may use what the last evaluation has left behind. Within a step, the solver sees to it
// that this evaluation is at the product's point. After a load, the next step must bring it.
Request Engine::request() {
  const Request pending = pending_request();
  return problem_->callbacks().can_answer(pending) ? Request::evaluation : pending;
}

Request Engine::pending_request() {
  const Solver* solver = problem_->solver();
  const Request next = solver != nullptr ? solver->request() : Request::evaluation;
  if (next != Request::evaluation || wants_derivatives()) return next;
  if (solver != nullptr && solver->is_differencing()) return Request::differences;
  return problem_->method().takes.rows ? Request::residuals : Request::values;
}

const RequestArrays& Engine::request_arrays() {
  const RequestArrays* arrays = pipeline_ ? pipeline_->arrays_for(pending_request()) : nullptr;
  if (arrays == nullptr)
    fail(ErrorCode::invalid_argument, "no product is being asked for; look at the request first");
  executor_.fence();
  return *arrays;
}

std::vector<double> Engine::accepted_point(const StepReport& report) {
  std::vector<double> point;
  for (const Entry* entry : problem_->entries()) {
    const Tensor array = !report.running() ? entry->values
                         : entry->has_logarithms()
                             ? entry->state.logarithms.accepted
                             : state_arrays(*entry, whole(entry->values.shape))[0];
    const std::vector<double> own = to_host<double>(executor_, array);
    point.insert(point.end(), own.begin(), own.end());
  }
  return point;
}

void Engine::record(const StepReport& report) {
  const bool searches = problem_->method().ends;
  const std::int64_t iterations = std::isnan(report.best_objective) ? -1 : report.iterations;
  const bool is_new = std::exchange(position_.iterations, iterations) != iterations;
  position_.objective = searches ? report.best_objective : report.objective;
  position_.ending = report.ending;
  position_.cause = report.cause;
  if (!log_ || (searches && report.running() && !(is_new && iterations >= 0))) return;
  try {
    log_->write(report, searches ? report.iterations : report.step, position_.objective,
                log_->has_point() ? accepted_point(report) : std::vector<double>());
  } catch (const Error& error) {
    // This step has been taken, so it cannot fail.
    log_error_ =
        make_error(error.code(), reason(error), ". This step was not taken; call it again.");
  }
}

TaylorReport Engine::taylor_test(const LossFunction& objective, const Options& given) {
  TaylorReport report;
  const Handshake own = step_handshake(0);
  collective("taylor_test", "", own, [&](const Handshake& merged) {
    complete_placements(topology_, *problem_);
    const OptimizerOptions& options = problem_->options();
    const auto share_among = [&](const Comm& twins) {
      const Reduction reduction = options.gradient_reduction;
      if (reduction == Reduction::none || twins.size() == 1) return twins.rank() == 0 ? 1.0 : 0.0;
      return gradient_weight() /
             (reduction == Reduction::mean ? twins.all_reduced(gradient_weight(), Reduce::sum) : 1);
    };
    const Shares shares{own.sums[objective_weight] / objective_divisor(options, merged),
                        share_among(comm()), share_among(topology_.ensemble())};
    report = detail::taylor_test(executor_, topology_, *problem_, shares, objective, given);
  });
  return report;
}

}  // namespace talweg::detail
