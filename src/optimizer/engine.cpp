#include "optimizer/engine.hpp"

#include <algorithm>

#include "core/hash.hpp"
#include "core/phase.hpp"
#include "optimizer/handshake_fields.hpp"
#include "problem/admission.hpp"
#include "problem/block_state.hpp"
#include "problem/capabilities.hpp"
#include "problem/description.hpp"

namespace talweg::detail {
namespace {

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

}  // namespace

Engine::Engine(const Execution& execution, const Communicator& communicator,
               const Communicator& ensemble, const Options& options)
    : topology_(communicator, ensemble), executor_(execution), agreement_(comm()) {
  collectively(comm(), [&] { problem_.emplace(executor_, topology_, options); });
  rounds_.emplace(executor_, comm(), *problem_);
  collective("construction", "", {}, [](const Handshake&) {});
  const std::string& log = problem_->options().log;
  if (log.empty()) return;
  collectively(comm(), [&] {
    if (comm().rank() == 0) log_.emplace(log);
  });
}

void Engine::log_with_point(const std::string& path, const std::vector<std::string>& columns) {
  collectively(comm(), [&] {
    if (comm().rank() == 0) log_.emplace(path, columns);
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

void Engine::start_early() {
  marked_ = true;
  if (overlapping_ && !stale_) pipeline_->flow().start_early(gradient_weight());
}

std::string Engine::describe_others() {
  std::string text = concat(describe_extras(problem_->extras()), problem_->callbacks().describe(),
                            "the number of restarts\t", restarts_, "\n");
  if (const Solver* solver = problem_->solver()) text += solver->describe();
  for (const BoundConstraint& one : problem_->constraints()) {
    text += concat("constraint ", quote(one.name), "\t", one.is_linear ? "linear, " : "",
                   "within [", one.lower, ", ", one.upper, "]\n");
  }
  for (const Entry* entry : problem_->entries()) {
    for (const auto& [role, array] : Entry::settings) {
      if (entry->*array) text += concat("the array of ", role, " of \"", entry->name, "\"\tset\n");
    }
  }
  return text;
}

void Engine::run_collective(std::string_view call, std::string_view path, Handshake handshake,
                            const std::function<void(const Handshake&)>& work) {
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
    or_abort(comm(), [&] {
      agreement_.enforce(merged, std::cref(explain));
      work(merged);
    });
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
  drop_pipeline();
  overlapping_ = overlapping_ || starts_overlapping;

  const OptimizerOptions& options = problem_->options();
  const std::vector<Entry*>& entries = problem_->entries();
  complete_placements(topology_, *problem_);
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
  collectively(comm(), [&] {
    built = std::make_unique<Pipeline>(std::move(context));
    built->flow().expect_weight(gradient_weight());
  });
  pipeline_ = std::move(built);
  stale_ = false;
}

void Engine::restore_best() {
  if (problem_->method().ends) ++changes_;
  collective("restore_best", "", {}, [&](const Handshake& merged) {
    prepare(merged);
    rounds_->forget();
    pipeline_->restore_best();
  });
}

void Engine::restart(const Options& options) {
  edit([&](Problem& problem) {
    if (pipeline_) pipeline_->wait_for_background();
    problem.restart(options, position_.step);
    rounds_->close();
    position_ = {position_.step, position_.period_weight};
    ++restarts_;
    return Stale::pipeline;
  });
}

void Engine::drop_pipeline() {
  if (pipeline_) pipeline_->flow().abandon();
  if (pipeline_) pipeline_->wait_for_background();
  executor_.fence();  // queued kernels still read the pipeline's tables
  pipeline_.reset();
  stale_ = true;
}

void Engine::remove(const std::string& name) {
  edit([&](Problem& problem) {
    drop_pipeline();
    problem.remove(problem.at(name));
    return Stale::pipeline;
  });
}

void Engine::forget_state(const std::string& name) {
  edit([&](Problem& problem) {
    drop_pipeline();
    Entry& entry = problem.at(name);
    entry.state = {};
    entry.step.progress = {};
    return Stale::pipeline;
  });
}

void Engine::follow_gradients() { stale_ = stale_ || !pipeline_->follow_gradients(); }

void Engine::settle() {
  collective("settle", "", {}, [&](const Handshake& merged) {
    prepare(merged);
    pipeline_->wait_for_background();
    executor_.fence();
  });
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
    complete_placements(topology_, *problem_);
    RowCounts counts;
    if (problem_->method().takes.rows) {
      const BoundRows& rows = problem_->rows();
      counts = {rows.count(), comm().all_reduced(rows.count(), Reduce::sum), rows.columns()};
    }
    collectively(comm(), [&] {
      const Solver* solver = problem_->solver();
      estimate =
          detail::estimate_memory(executor_, comm(), problem_->entries(), problem_->options(),
                                  solver != nullptr ? solver->scratch_arrays() : 0);
      if (solver != nullptr) {
        const MemoryEstimate more =
            solver->estimate_memory(executor_, comm(), problem_->recipe(), counts);
        estimate = {estimate.state_bytes + more.state_bytes,
                    estimate.scratch_bytes + more.scratch_bytes};
      }
    });
  });
  return estimate;
}

}  // namespace talweg::detail
