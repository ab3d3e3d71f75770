#include "optimizer/engine.hpp"

#include <algorithm>

#include "core/hash.hpp"
#include "kernels/inspect.hpp"
#include "methods/schedule.hpp"
#include "optimizer/description.hpp"
#include "optimizer/persistence.hpp"
#include "optimizer/state.hpp"

namespace talweg::detail {
namespace {

/// Ballot::flags.
enum Flag : std::uint32_t {
  needs_pipeline = 1U << 0U,
  lacks_gradient = 1U << 1U,
  has_objective = 1U << 2U,
  lacks_objective = 1U << 3U,
};

/// Ballot::sums.
enum Sum { gradient_weight, objective_weight, weighted_objective };

/// A rank's weight under a reduction. In a sum, every rank that has samples counts once.
double weight_under(std::string_view reduction, double sample_weight) {
  if (reduction == "none") return 1;
  return reduction == "sum" && sample_weight > 0 ? 1 : sample_weight;
}

}  // namespace

Engine::Engine(const Execution& execution, const Communicator& communicator, const Options& options)
    : comm_(make_comm(communicator)), executor_(execution), agreement_(*comm_) {
  collectively(*comm_, [&] { parameters_.emplace(executor_, options); });
  meet("construction", "");
}

void Engine::invalidate(Stale stale) {
  if (stale != Stale::nothing) hash_.reset();
  if (stale != Stale::pipeline || !pipeline_) return;
  executor_.fence();  // queued kernels still read the pipeline's tables
  pipeline_.reset();
}

void Engine::set_sample_weight(double weight) {
  agreement_.locally([&] {
    // Gradients are weighted in their own precision before the total is known.
    const bool usable = weight == 0 || (weight >= 1e-15 && weight <= 1e15);
    if (!usable) {
      fail(ErrorCode::invalid_argument, "the sample weight is ", weight,
           "; it must be 0, or between 1e-15 and 1e15");
    }
    sample_weight_ = weight;
  });
}

Ballot Engine::meet(std::string_view call, std::string_view path, Ballot ballot) {
  if (!pipeline_) ballot.flags |= needs_pipeline;
  if (comm_->size() == 1) return ballot;
  if (!hash_) hash_ = configuration_hash(*parameters_);
  ballot.hash = Hash().word(*hash_).text(call).text(path).value();
  const auto explain = [&] {
    return concat("the call\t", call, "\nthe path\t", quote(path), "\n", describe(*parameters_));
  };
  return agreement_.meet(ballot, std::cref(explain));
}

void Engine::prepare(const Ballot& merged) {
  if ((merged.flags & needs_pipeline) == 0) return;
  try {
    compare_replicas();
    collectively(*comm_, [&] {
      if (pipeline_) return;
      allocate_state(executor_, parameters_->entries());
      pipeline_ = std::make_unique<Pipeline>(executor_, *comm_, parameters_->entries(),
                                             parameters_->settings());
    });
  } catch (const Error&) {
    invalidate(Stale::pipeline);
    throw;
  }
}

void Engine::compare_replicas() {
  if (comm_->size() == 1) return;
  std::vector<Entry*> fresh;
  std::vector<std::uint64_t> own;
  for (Entry* entry : parameters_->entries()) {
    if (entry->replicas_compared) continue;
    fresh.push_back(entry);
    own.push_back(checksum(executor_, entry->values));
  }
  if (fresh.empty()) return;
  std::vector<std::uint64_t> root = own;
  comm_->broadcast(root, 0);
  collectively(*comm_, [&] {
    const auto differing = std::mismatch(own.begin(), own.end(), root.begin()).first;
    if (differing == own.end()) return;
    fail(ErrorCode::ranks_disagree, "parameter ", quote(fresh[differing - own.begin()]->name),
         " is replicated, but starts with other values than on rank 0; initialize it alike "
         "everywhere, or broadcast it. Nothing was changed.");
  });
  for (Entry* entry : fresh) entry->replicas_compared = true;
}

StepReport Engine::step(std::optional<double> objective) {
  const Settings& settings = parameters_->settings();
  const std::vector<Entry*>& entries = parameters_->entries();
  const std::string_view gradients = settings.choice("gradient_reduction");
  std::string_view objectives = settings.choice("objective_reduction");
  if (objectives == "auto") objectives = gradients;

  Ballot ballot;
  const double weight = weight_under(gradients, sample_weight_);
  ballot.sums[gradient_weight] = weight;
  const auto absent = [](const Entry* entry) { return !entry->has_gradient; };
  if (std::any_of(entries.begin(), entries.end(), absent)) ballot.flags |= lacks_gradient;
  const bool counts = objectives == "none" ? comm_->rank() == 0 : sample_weight_ > 0;
  if (counts) {
    // Alone, a weight would only add rounding.
    const double share = comm_->size() == 1 ? 1 : weight_under(objectives, sample_weight_);
    ballot.flags |= objective ? has_objective : lacks_objective;
    ballot.sums[objective_weight] = share;
    ballot.sums[weighted_objective] = share * objective.value_or(0);
  }

  ballot = meet("step", "", ballot);
  const auto refuse = [&](ErrorCode code, std::string_view why) {
    fail(code, "step ", step_count_ + 1, " refused: ", why, ". Nothing was changed.");
  };
  if (entries.empty()) refuse(ErrorCode::invalid_argument, "no parameter has been added");
  if (ballot.sums[gradient_weight] == 0) {
    refuse(ErrorCode::invalid_argument, "every rank has sample weight 0");
  }
  if ((ballot.flags & has_objective) != 0 && (ballot.flags & lacks_objective) != 0) {
    refuse(ErrorCode::ranks_disagree, "some ranks passed an objective and others did not");
  }
  prepare(ballot);

  StepReport report;
  report.lr = scheduled_lr(settings, step_count_);
  if ((ballot.flags & has_objective) != 0) {
    report.objective = ballot.sums[weighted_objective] /
                       (objectives == "mean" ? ballot.sums[objective_weight] : 1);
  }
  const double total_weight = gradients == "mean" ? ballot.sums[gradient_weight] : 1;
  pipeline_->run(settings,
                 {step_count_, weight, total_weight, (ballot.flags & lacks_gradient) != 0}, report);
  if (!report.skipped) ++step_count_;
  report.step = step_count_;
  return report;
}

void Engine::save(const std::string& path) {
  prepare(meet("save", path));
  with_context([&] { save_parameters(executor_, *comm_, path, *parameters_, step_count_); },
               [&] { return concat("cannot save ", path); });
}

void Engine::load(const std::string& path) {
  meet("load", path);
  step_count_ = with_context([&] { return load_parameters(executor_, *comm_, path, *parameters_); },
                             [&] { return concat("cannot load ", path); });
  invalidate(Stale::pipeline);
}

}  // namespace talweg::detail
