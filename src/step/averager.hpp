#pragma once

#include "comm/reducer.hpp"
#include "problem/state.hpp"
#include "step/context.hpp"

namespace talweg::detail {

/// Post-local SGD (Lin et al. 2020, arXiv:1808.07217): replaces replicas that have moved apart by
/// their weighted mean. The optimizer's state is not averaged.
class Averager {
 public:
  Averager(const Context& context, const OptimizerOptions& options)
      : context_(context),
        reducer_(context.executor, context.topology.all_for_gradients(),
                 {context.tensors(&Entry::values), std::vector<bool>(context.entries.size(), false),
                  messages_for(context.entries, true, options, context.comm().size()),
                  options.gpu_aware_mpi, false}),
        unpackers_(reducer_.unpackers()) {}

  /// Averages the replicas. `share` is this rank's weight divided by the total weight. Collective.
  void run(double share) {
    reducer_.reduce([=](std::int64_t) { return share; }, false);
    for (auto& unpacker : unpackers_) {
      unpacker.first.scale([&](std::int64_t part) -> std::optional<Scaling> {
        const Entry& entry = *context_.entries[unpacker.second[part].item];
        // Leave equal replicas alone, because even a mean of equal numbers may round.
        if (!entry.apart) return std::nullopt;
        return Scaling{1, entry.step.lower, entry.step.upper};
      });
      unpacker.first.run();
    }
  }

 private:
  const Context& context_;
  Reducer reducer_;
  std::vector<std::pair<Copier, std::vector<Part>>> unpackers_;
};

}  // namespace talweg::detail
