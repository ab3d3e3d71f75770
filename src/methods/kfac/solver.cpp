#include "methods/kfac/solver.hpp"

#include <algorithm>

#include "comm/planner.hpp"
#include "dense/basics.hpp"
#include "dense/roots.hpp"
#include "kernels/copy.hpp"
#include "methods/kfac/step_vectors.hpp"
#include "methods/kfac/stepper.hpp"

namespace talweg::detail {
namespace {

/// Throws unless a weight or bias has the optimizer's options, apart from its learning rate.
void check_member_options(const std::string& name, const Recipe& own, const Recipe& whole) {
  if (own.method != whole.method)
    fail(ErrorCode::invalid_option, "it needs method=kfac, for the optimizer and for ",
         quote(name));
  for (const Option& option : own.method->options) {
    const double value = own.settings.real(option.name);
    if (option.name != "lr" && !is_automatic(value) && value != whole.settings.real(option.name))
      fail(ErrorCode::invalid_option, "option ", quote(option.name),
           " is shared by all layers; set it on the optimizer, not on ", quote(name));
  }
}

StateRecord record_of(const std::string& name, LayerState& layer) {
  StateRecord record{concat("layer ", name),
                     {{"weight", layer.names[0]},
                      {"bias", layer.names[1]},
                      {"options", layer.settings.assignments().text()}}};
  record.add("has_inverses", layer.has_inverses);
  record.add("statistics_overdue", layer.statistics_overdue);
  record.add("inverses_overdue", layer.inverses_overdue);
  for (int term = 0; term < layer.terms; ++term) {
    record.add(concat("weight", term), layer.averages[term].weight);
    record.add(concat("repeats", term), layer.averages[term].repeats);
  }
  using Place = StateRecord::Place;
  record.arrays = {
      {"factors", layer.factors, layer.type, layer.factors.size(), Place::summed, layer.owner},
      {"inverses", layer.inverses, layer.type, layer.inverse_size(), Place::owner, layer.owner}};
  return record;
}

}  // namespace

BlockScheduler::Job job_of(const LayerState& layer) {
  const std::int64_t side = layer.form == LayerState::Form::diagonal
                                ? 0
                                : std::max(layer.input_side(), layer.output_side());
  const auto n = static_cast<double>(side);
  const double step = 1e5 + static_cast<double>(layer.size()) * (20 + 3 * n);
  const std::int64_t bytes =
      std::max(3 * Needs::of(layer.size()), refresh_bytes(RootMethod::eigen, side));
  return {{bytes + small_needs(side, layer.size()), side}, step, step + 5 * n * n * (n + 100)};
}

void KfacSolver::add_layer(const Executor& executor, const Recipe& recipe, const std::string& name,
                           const std::vector<Member>& members, const Options& options) {
  for (const Member& member : members) {
    check_member_options(member.name, *member.recipe, recipe);
    if (!member.is_replicated || recipe.optimizer.shard_state) {
      fail(ErrorCode::invalid_argument, quote(member.name),
           " must be replicated, without shard_state; a parameter in no layer may be spread");
    }
    if (member.step->progress.updates > 0 || has_begun())
      fail(ErrorCode::invalid_argument, "layers must be added before the first step or load");
  }
  LayerState layer(executor, options, members.front().values,
                   members.size() > 1 ? members.back().values : Tensor());
  if (!by_name.empty() && by_name.begin()->second.type != layer.type)
    fail(ErrorCode::invalid_argument, "all layers must be of one type, and this one is of ",
         layer.type);
  for (std::size_t k = 0; k < members.size(); ++k) {
    layer.names[k] = members[k].name;
    layer.parameters[k] = members[k].step;
  }
  by_name.emplace(name, std::move(layer));
}

void KfacSolver::check(const Recipe& recipe) const {
  const auto& options = recipe.options<KfacOptions>();
  for (const auto& named : by_name) {
    const LayerState& layer = named.second;
    const auto check_layer = [&] {
      for (int k = 0; k < (layer.has_bias ? 2 : 1); ++k)
        check_member_options(layer.names[k], *layer.parameters[k]->recipe, recipe);
      if (layer.terms == 2 && (options.damping_form == DampingForm::exact || options.power != -1))
        fail(ErrorCode::invalid_option, "terms=2 needs power=-1, and damping_form=pi or even");
    };
    with_context(check_layer, [&] { return concat("layer ", quote(named.first)); });
  }
}

bool KfacSolver::wants_statistics(const Recipe& recipe) const {
  return std::any_of(by_name.begin(), by_name.end(), [&](const auto& named) {
    return is_due(named.second, recipe.options<KfacOptions>());
  });
}

std::vector<int> KfacSolver::plan_owners(int ranks) const {
  std::vector<double> costs;
  for (const auto& [name, layer] : by_name)
    costs.push_back(0.8 * job_of(layer).light_cost + 0.2 * job_of(layer).heavy_cost);
  return owners_by_cost(costs, ranks);
}

void KfacSolver::allocate(const Executor& executor, const Comm& comm, const Recipe&) {
  const std::vector<int> owners = plan_owners(comm.size());
  auto owner = owners.begin();
  for (auto& [name, layer] : by_name) {
    layer.owner = *owner++;
    if (layer.owner != comm.rank()) layer.inverses = {};
    if (layer.owner != comm.rank() || layer.inverses) continue;
    layer.inverses = executor.allocate("talweg::state", layer.type, {layer.inverse_size()});
    fill(executor, layer.inverses, 0);
  }
}

std::vector<StateRecord> KfacSolver::state() {
  if (by_name.empty()) return {};
  std::vector<StateRecord> records;
  for (auto& [name, layer] : by_name) records.push_back(record_of(name, layer));
  StateRecord& own = records.emplace_back(StateRecord{"kfac"});
  own.add("burned_in", counters.burned_in);
  own.add("updates", counters.updates);
  own.add("failed_refreshes", counters.failures);
  own.add("halvings", counters.halvings);
  own.add("rejections", counters.rejections);
  own.add("damping", counters.damping);
  return records;
}

/// All layers have one type, so they are in one batch.
std::unique_ptr<Stepper> KfacSolver::make_stepper(const Executor& executor,
                                                  const std::vector<Batch>& batches) {
  return make_kfac_stepper(executor, batches.front(), *this);
}

void KfacSolver::restart(const Executor& executor) {
  counters = {};
  forget_step_inputs();
  for (auto& [name, layer] : by_name) {
    fill(executor, layer.factors, 0);
    layer.averages = {};
    layer.has_inverses = false;
    layer.statistics_overdue = layer.inverses_overdue = true;
  }
}

void KfacSolver::forget_step_inputs() {
  for (auto& [name, layer] : by_name) layer.recorded = {};
}

std::string KfacSolver::describe() const {
  std::string text;
  for (const auto& [name, layer] : by_name) {
    text += concat("layer \"", name, "\"\tof \"", layer.names[0], "\" and \"", layer.names[1],
                   "\" with ", layer.settings.assignments().text(), "\n");
  }
  return text;
}

std::int64_t KfacSolver::state_bytes() const {
  std::int64_t bytes = 0;
  for (const auto& [name, layer] : by_name)
    bytes +=
        (layer.factors.size() + (layer.inverses ? layer.inverses.size() : 0)) * size_of(layer.type);
  return bytes;
}

MemoryEstimate KfacSolver::estimate_memory(const Executor& executor, const Comm& comm,
                                           const Recipe&, RowCounts) const {
  const std::vector<int> owners = plan_owners(comm.size());
  auto owner = owners.begin();
  MemoryEstimate estimate;
  std::vector<BlockScheduler::Job> jobs;
  for (const auto& [name, layer] : by_name) {
    const bool owns = *owner++ == comm.rank();
    const std::int64_t kept = layer.factors.size() + (owns ? layer.inverse_size() : 0);
    estimate.state_bytes += kept * size_of(layer.type);
    // A step builds the next state beside the old one, and also has its vectors.
    estimate.scratch_bytes += (kept + StepVectors::vector_count * layer.size() +
                               (owns && comm.size() > 1 ? layer.factors.size() : 0)) *
                              size_of(layer.type);
    if (owns) jobs.push_back(job_of(layer));
  }
  estimate.scratch_bytes += BlockScheduler::scratch_bytes(executor, jobs);
  return estimate;
}

}  // namespace talweg::detail
