#include "optimizer/engine.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "core/hash.hpp"
#include "core/phase.hpp"
#include "persistence/save_and_load.hpp"
#include "problem/admission.hpp"
#include "problem/block_state.hpp"
#include "problem/capabilities.hpp"
#include "problem/description.hpp"
#include "problem/taylor.hpp"

namespace talweg::detail {
namespace {

/// Handshake::flags.
enum Flag : std::uint32_t {
  needs_pipeline = 1U << 0U,
  lacks_gradient = 1U << 1U,
  has_ready_gradient = 1U << 2U,
  has_objective = 1U << 3U,
  lacks_objective = 1U << 4U,
  first_event = 1U << 16U,
};

/// Handshake::sums.
enum Sum { total_weight, objective_weight, weighted_objective };

bool has(const Handshake& handshake, Flag flag) { return (handshake.flags & flag) != 0; }

/// Describes a call's arguments. `words` has its path, and then a line for each other argument.
std::string describe_words(std::string_view words) {
  std::string text;
  for (const std::string_view word : split(words, '\n')) {
    const std::size_t equals = text.empty() ? std::string_view::npos : word.find('=');
    text += text.empty() ? concat("the path\t", quote(word), "\n")
            : equals == std::string_view::npos
                ? concat("the name ", quote(word), "\tgiven\n")
                : concat("option ", quote(word.substr(0, equals)), " of the call\t",
                         quote(word.substr(equals + 1)), "\n");
  }
  return text;
}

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

Engine::Engine(const Execution& execution, const Communicator& communicator,
               const Communicator& ensemble, const Options& options)
    : topology_(communicator, ensemble), executor_(execution), agreement_(comm()) {
  collectively(comm(), [&] { problem_.emplace(executor_, topology_, options); });
  collective("construction", "", {}, [](const Handshake&) {});
  const std::string& log = problem_->options().log;
  if (log.empty()) return;
  collectively(comm(), [&] {
    if (comm().rank() == 0) log_.emplace(log);
  });
}

void Engine::invalidate(Stale stale) {
  if (stale >= Stale::hash) ++changes_;
  if (stale >= Stale::hash) hash_.reset();
  if (stale >= Stale::description) others_hash_.reset();
  if (stale >= Stale::hash) methods_checked_ = layers_checked_ = false;
  const bool resend = stale == Stale::early_messages && pipeline_ &&
                      pipeline_->flow().started() != GradientFlow::Counts{};
  if (stale == Stale::pipeline || resend) stale_ = true;
}

void Engine::set_step_count(std::int64_t count) {
  const OptimizerOptions& options = problem_->options();
  if (steps_locally(options, comm(), count) != steps_locally(options, comm(), position_.step))
    stale_ = true;
  position_.step = count;
  problem_->fix_shards(count > 0);
}

void Engine::set_sample_weight(double weight) {
  edit([&](Problem&) {
    // Gradients are weighted in their own precision before the total is known.
    const bool usable = weight == 0 || (weight >= 1e-15 && weight <= 1e15);
    if (!usable) {
      fail(ErrorCode::invalid_argument, "the sample weight is ", weight,
           "; it must be 0, or between 1e-15 and 1e15");
    }
    return std::exchange(sample_weight_, weight) == weight ? Stale::nothing : Stale::early_messages;
  });
}

double Engine::gradient_weight() const {
  return weight_under(problem_->options().gradient_reduction, sample_weight_);
}

void Engine::start_early() {
  marked_ = true;
  if (overlapping_ && !stale_) pipeline_->flow().start_early(gradient_weight());
}

std::string Engine::describe_others() {
  std::string text = concat(describe_extras(problem_->extras()), problem_->callbacks().describe(),
                            "the number of restarts\t", restarts_, "\n");
  if (const Solver* solver = problem_->solver()) text += solver->describe();
  for (const Entry* entry : problem_->entries()) {
    if (entry->weights) text += concat("the array of weights of \"", entry->name, "\"\tset\n");
    if (entry->scales) text += concat("the array of scales of \"", entry->name, "\"\tset\n");
  }
  return text;
}

template <class Work>
void Engine::collective(std::string_view call, std::string_view path, Handshake handshake,
                        const Work& work) {
  if (stale_) handshake.flags |= needs_pipeline;
  if (comm().size() == 1) return work(handshake);

  const Recipe& recipe = *problem_->configuration().recipe;
  if (!hash_) hash_ = configuration_hash(recipe, problem_->entries());
  if (!others_hash_) others_hash_ = Hash().text(describe_others()).value();
  handshake.hash = Hash().word(*hash_).word(*others_hash_).text(call).text(path).value();
  if (pipeline_) std::copy_n(pipeline_->flow().started().begin(), 2, handshake.maxima);
  const Handshake merged = agreement_.exchange(handshake);
  if (pipeline_) pipeline_->flow().expect({merged.maxima[0], merged.maxima[1]});
  const auto explain = [&] {
    return concat("the call\t", call, "\n", describe_words(path),
                  describe(recipe, problem_->entries()), describe_others());
  };
  try {
    agreement_.enforce(merged, std::cref(explain));
    work(merged);
  } catch (const Error& error) {
    if (pipeline_ && error.code() != ErrorCode::communication) pipeline_->flow().abandon();
    throw;
  }
  if (pipeline_) pipeline_->flow().abandon();
}

void Engine::prepare(const Handshake& merged) {
  if (!methods_checked_) {  // ranks that agree on their options throw alike
    check_capabilities(*problem_);
    problem_->begin();
  }
  methods_checked_ = true;
  const bool starts_overlapping =
      has(merged, has_ready_gradient) && !overlapping_ && comm().size() > 1;
  if (!has(merged, needs_pipeline) && !starts_overlapping) return;
  const Phase phase(Phase::plan);
  if (pipeline_) pipeline_->flow().abandon();
  if (pipeline_) pipeline_->settle();
  executor_.fence();  // queued kernels still read the pipeline's tables
  pipeline_.reset();
  stale_ = true;
  overlapping_ = overlapping_ || starts_overlapping;

  const OptimizerOptions& options = problem_->options();
  const std::vector<Entry*>& entries = problem_->entries();
  settle_parameters(topology_, *problem_);
  compare_replicas(executor_, topology_, entries);
  Context context{executor_,    topology_, entries, steps_locally(options, comm(), position_.step),
                  overlapping_, {},        {},      *problem_};
  if (overlapping_) {
    for (const Entry* entry : entries) context.sequences.push_back(entry->sequence);
    comm().broadcast(context.sequences, 0);
  }
  std::unique_ptr<Pipeline> built;
  collectively(comm(), [&] {
    allocate_state(executor_, comm(), entries, options);
    if (Solver* solver = problem_->solver())
      solver->allocate(executor_, comm(), problem_->recipe());
  });
  context.holders = find_holders(topology_, entries);
  collectively(comm(), [&] { built = std::make_unique<Pipeline>(std::move(context)); });
  pipeline_ = std::move(built);
  stale_ = false;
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
    }
  } const end{*this};
  is_stepping_ = true;
  ++changes_;
  if (log_error_) agreement_.locally([&] { throw *std::exchange(log_error_, std::nullopt); });
  StepReport report;
  const Handshake own = step_handshake(objective);
  collective("step", "", own, [&](const Handshake& merged) {
    check_step(merged);
    prepare(merged);
    if (problem_->method().takes.schedule) report.lr = problem_->recipe().lr_after(position_.step);
    const double divisor = objective_divisor(problem_->options(), merged);
    if (has(merged, has_objective)) report.objective = merged.sums[weighted_objective] / divisor;
    const StepInputs inputs{position_.step,
                            gradient_weight(),
                            merged.sums[total_weight],
                            has(merged, lacks_gradient),
                            has(merged, has_ready_gradient),
                            has(merged, has_objective),
                            own.sums[objective_weight] / divisor,
                            divisor};
    pipeline_->begin_step(inputs, report);
    Request next = take_callers_answer(inputs);
    while (problem_->callbacks().can_answer(next)) next = call_function(next);
    pipeline_->finish_step(position_.period_weight);
    report.request = next;
  });
  if (!report.skipped) set_step_count(position_.step + 1);
  report.step = position_.step;
  if (!report.skipped) record(report);
  return report;
}

/// Passes on what the caller has brought to this step, and returns the next request.
Request Engine::take_callers_answer(const StepInputs& inputs) {
  const Request pending = request();
  if (!is_product(pending)) return pipeline_->take_evaluation();
  // A program with a function may resume from a checkpoint of one that answered requests.
  if (problem_->callbacks().can_answer(pending)) return pipeline_->present(pending);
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

Request Engine::request() {
  const Solver* solver = problem_->solver();
  return solver != nullptr ? solver->request() : Request::evaluation;
}

const RequestArrays& Engine::request_arrays() {
  const RequestArrays* arrays = pipeline_ ? pipeline_->arrays_for(request()) : nullptr;
  if (arrays == nullptr)
    fail(ErrorCode::invalid_argument, "no product is being asked for; look at the request first");
  executor_.fence();
  return *arrays;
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
    log_->write(report, searches ? report.iterations : report.step, position_.objective);
  } catch (const Error& error) {
    // This step has been taken, so it cannot fail.
    log_error_ =
        make_error(error.code(), reason(error), ". This step was not taken; call it again.");
  }
}

void Engine::resume_log() {
  if (log_) log_->resume_at(position_.step);
}

Location Engine::with_io_options(Location location) const {
  location.hints = hints_;
  location.through_root = problem_->options().checkpoint_io == OptimizerOptions::CheckpointIo::root;
  return location;
}

void Engine::set_hints(int fortran_info) {
  agreement_.locally([&] { hints_ = hints_of(fortran_info); });
}

void Engine::save(const Location& location) {
  const Phase phase(Phase::save);
  collective("save", location.path, {}, [&](const Handshake& merged) {
    prepare(merged);
    pipeline_->settle();
    with_context(
        [&] {
          save_parameters(executor_, topology_, with_io_options(location), *problem_, position_);
        },
        [&] { return concat("cannot save ", location.path); });
  });
}

void Engine::load(const Location& location) {
  const Phase phase(Phase::load);
  collective("load", location.path, {}, [&](const Handshake&) {
    if (pipeline_) pipeline_->settle();
    settle_parameters(topology_, *problem_);
    problem_->begin();
    const Position loaded = with_context(
        [&] { return load_parameters(executor_, topology_, with_io_options(location), *problem_); },
        [&] { return concat("cannot load ", location.path); });
    set_step_count(loaded.step);
    position_ = loaded;
    resume_log();
    invalidate(Stale::pipeline);
    if (!is_product(request())) return;
    Handshake rebuild;
    rebuild.flags = needs_pipeline;
    prepare(rebuild);
    pipeline_->present(request());
  });
}

void Engine::load_values(const Location& location, const std::vector<std::string>& names) {
  const Phase phase(Phase::load);
  ++changes_;
  std::string words = location.path;
  for (const std::string& name : std::set(names.begin(), names.end())) words += "\n" + name;
  collective("load_parameters", words, {}, [&](const Handshake&) {
    settle_parameters(topology_, *problem_);
    std::vector<Entry*> chosen = names.empty() ? problem_->entries() : std::vector<Entry*>();
    for (const std::string& name : std::set(names.begin(), names.end()))
      chosen.push_back(&problem_->at(name));
    with_context(
        [&] { detail::load_values(executor_, topology_, with_io_options(location), chosen); },
        [&] { return concat("cannot load ", location.path); });
    if (Solver* solver = problem_->solver()) solver->forget_point();
  });
}

void Engine::restore_best() {
  if (problem_->method().ends) ++changes_;
  collective("restore_best", "", {}, [&](const Handshake& merged) {
    prepare(merged);
    pipeline_->restore_best();
  });
}

void Engine::restart(const Options& options) {
  edit([&](Problem& problem) {
    if (pipeline_) pipeline_->settle();
    problem.restart(options, position_.step);
    position_ = {position_.step, position_.period_weight};
    ++restarts_;
    return Stale::pipeline;
  });
}

TaylorReport Engine::taylor_test(const LossFunction& objective, const Options& given) {
  TaylorReport report;
  const Handshake own = step_handshake(0);
  collective("taylor_test", "", own, [&](const Handshake& merged) {
    settle_parameters(topology_, *problem_);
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

std::uint32_t Engine::agree(std::string_view call, std::string_view identity,
                            const std::optional<Error>& error, std::uint32_t events) {
  if (error) agreement_.locally([&] { throw Error(*error); });
  Handshake handshake;
  handshake.flags = events * first_event;
  collective(call, identity, handshake,
             [&](const Handshake& merged) { events = merged.flags / first_event; });
  return events;
}

MemoryEstimate Engine::estimate_memory() {
  MemoryEstimate estimate;
  collective("estimate_memory", "", {}, [&](const Handshake&) {
    settle_parameters(topology_, *problem_);
    collectively(comm(), [&] {
      estimate =
          detail::estimate_memory(executor_, comm(), problem_->entries(), problem_->options());
      if (const Solver* solver = problem_->solver()) {
        const MemoryEstimate more = solver->estimate_memory(executor_, comm());
        estimate = {estimate.state_bytes + more.state_bytes,
                    estimate.scratch_bytes + more.scratch_bytes};
      }
    });
  });
  return estimate;
}

}  // namespace talweg::detail
