#include "methods/kfac/curvature.hpp"

#include "comm/planner.hpp"
#include "dense/basics.hpp"
#include "dense/roots.hpp"
#include "kernels/copy.hpp"

namespace talweg::detail {

Crew::Job job_of(const LayerState& layer) {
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
  std::vector<Work> work;
  for (const auto& [name, layer] : curvature.layers)
    work.push_back({1, 0.8 * job_of(layer).light_cost + 0.2 * job_of(layer).heavy_cost});
  std::vector<int> owners;
  for (const Allotment& one : share_out(work, ranks))
    owners.push_back(ranks == 1 ? 0 : one.extra.front());
  return owners;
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

void add_up_on(int owner, const Executor& executor, const Comm& comm, const Tensor& from, void* to,
               std::vector<std::byte>& staging) {
  if (!executor.is_device()) {
    executor.fence();
    return comm.reduce(from.data, to, from.size(), from.type, owner);
  }
  const std::int64_t bytes = from.size() * size_of(from.type);
  executor.fence();  // an upload may still read the staging
  staging.resize(std::max(length(staging), 2 * bytes));
  executor.download(staging.data(), from.data, bytes);
  comm.reduce(staging.data(), staging.data() + bytes, from.size(), from.type, owner);
  if (comm.rank() == owner) executor.upload(to, staging.data() + bytes, bytes);
}

}  // namespace talweg::detail
