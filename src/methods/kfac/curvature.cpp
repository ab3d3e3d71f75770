#include "methods/kfac/curvature.hpp"

#include "comm/planner.hpp"
#include "dense/basics.hpp"
#include "dense/roots.hpp"
#include "kernels/copy.hpp"
#include "methods/kfac/vectors.hpp"

namespace talweg::detail {

BlockScheduler::Job job_of(const LayerState& layer) {
  const std::int64_t side = layer.form == LayerState::Form::diagonal
                                ? 0
                                : std::max(layer.input_side(), layer.output_side());
  const auto n = static_cast<double>(side);
  const double step = 1e5 + static_cast<double>(layer.size()) * (20 + 3 * n);
  const std::int64_t bytes =
      std::max(2 * Needs::of(layer.size()), refresh_bytes(RootMethod::eigen, side));
  return {{bytes + small_needs(side, layer.size()), side}, step, step + 5 * n * n * (n + 100)};
}

std::vector<int> plan_layers(const Curvature& curvature, int ranks) {
  std::vector<double> costs;
  for (const auto& [name, layer] : curvature.layers)
    costs.push_back(0.8 * job_of(layer).light_cost + 0.2 * job_of(layer).heavy_cost);
  return owners_by_cost(costs, ranks);
}

void add_layer_estimate(const Executor& executor, const Comm& comm, const Curvature& curvature,
                        MemoryEstimate& estimate) {
  const std::vector<int> owners = plan_layers(curvature, comm.size());
  auto owner = owners.begin();
  std::vector<BlockScheduler::Job> jobs;
  for (const auto& [name, layer] : curvature.layers) {
    const bool owns = *owner++ == comm.rank();
    const std::int64_t kept = layer.factors.size() + (owns ? layer.inverse_size() : 0);
    estimate.state_bytes += kept * size_of(layer.type);
    // A step builds the next state beside the old, and has its vectors.
    estimate.scratch_bytes += (kept + LayerVectors::vector_count * layer.size() +
                               (owns && comm.size() > 1 ? layer.factors.size() : 0)) *
                              size_of(layer.type);
    if (owns) jobs.push_back(job_of(layer));
  }
  estimate.scratch_bytes += BlockScheduler::scratch_bytes(executor, jobs);
}

void Curvature::allocate(const Executor& executor, const Comm& comm) {
  const std::vector<int> owners = plan_layers(*this, comm.size());
  auto owner = owners.begin();
  for (auto& [name, layer] : layers) {
    layer.owner = *owner++;
    if (layer.owner != comm.rank()) layer.inverses = {};
    if (layer.owner != comm.rank() || layer.inverses) continue;
    layer.inverses = executor.allocate("talweg::state", layer.type, {layer.inverse_size()});
    fill(executor, layer.inverses, 0);
  }
}

void Curvature::restart(const Executor& executor, bool drops_layers) {
  executor.fence();
  course = {};
  if (drops_layers) layers.clear();
  for (auto& [name, layer] : layers) {
    fill(executor, layer.factors, 0);
    layer.averages = {};
    layer.recorded = {};
    layer.has_inverses = false;
    layer.statistics_overdue = layer.inverses_overdue = true;
  }
}

std::int64_t Curvature::state_bytes() const {
  std::int64_t bytes = 0;
  for (const auto& [name, layer] : layers)
    bytes +=
        (layer.factors.size() + (layer.inverses ? layer.inverses.size() : 0)) * size_of(layer.type);
  return bytes;
}

std::string Curvature::describe() const {
  std::string text = concat("the loss function\t", loss ? "set" : "unset",
                            "\nthe curvature product\t", product ? "set" : "unset", "\n");
  for (const auto& [name, layer] : layers) {
    text += concat("layer \"", name, "\"\tof \"", layer.names[0], "\" and \"", layer.names[1],
                   "\" with ", layer.settings.assignments().text(), "\n");
  }
  return text;
}

}  // namespace talweg::detail
