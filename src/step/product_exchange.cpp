#include "step/product_exchange.hpp"

#include "problem/state.hpp"

namespace talweg::detail {
namespace {

ProductArrays arrays_of(const Executor& executor, Entry& entry, Solver::RequestVectors vectors) {
  if (!entry.state.shard) {
    std::vector<Tensor> state = state_arrays(entry, whole(entry.values.shape));
    for (Tensor& array : state) array.owner = entry.state.first;  // the caller may keep them
    return {state[vectors.direction], state[vectors.result]};
  }
  // These outlive the pipeline, because the caller may rebind a parameter before it answers.
  ProductArrays& buffers = entry.state.request_buffers;
  for (Tensor* buffer : {&buffers.direction, &buffers.product}) {
    if (*buffer) continue;
    *buffer = executor.allocate("talweg::product", entry.values.type, entry.values.shape);
    buffer->strides = entry.state.strides;
  }
  return buffers;
}

}  // namespace

ProductExchange::ProductExchange(const Context& context, const OptimizerOptions& options,
                                 Solver::RequestVectors vectors, bool reduces)
    : context_(context), takes_mean_(options.gradient_reduction == Reduction::mean) {
  const Executor& executor = context.executor;
  std::vector<Tensor> directions;
  std::vector<Tensor> results;
  std::map<ScalarType, std::array<Sweep::Builder, 2>> shard_copies;
  for (Entry* entry : context.entries) {
    const ProductArrays& own = arrays_[entry->name] = arrays_of(executor, *entry, vectors);
    directions.push_back(own.direction);
    results.push_back(own.product);
    if (!entry->state.shard) continue;
    auto& [out, in] = shard_copies[entry->values.type];
    for (const Region& region : owned_regions(*entry)) {
      const std::vector<Tensor> state = state_arrays(*entry, region);
      out.add(0, {slice(own.direction, region), state[vectors.direction]});
      in.add(0, {state[vectors.result], slice(own.product, region)});
    }
  }
  for (auto& [type, copies] : shard_copies) {
    out_of_shards_.emplace_back(executor, "talweg::product::show", type, std::move(copies[0]), 1);
    into_shards_.emplace_back(executor, "talweg::product::collect", type, std::move(copies[1]), 1);
  }
  if (!shard_copies.empty())
    publisher_.emplace(executor, context.comm(), directions,
                       messages_for(context.entries, true, options, context.comm().size()),
                       options.gpu_aware_mpi);

  for (const bool replicated : {true, false}) {
    const Comm& comm = replicated ? context.comm() : context.topology.ensemble();
    if (!reduces || options.gradient_reduction == Reduction::none || comm.size() == 1) continue;
    (replicated ? replicated_ : spread_)
        .emplace(executor, comm,
                 Reducer::Setup{results, std::vector<bool>(results.size(), false),
                                messages_for(context.entries, replicated, options, comm.size()),
                                options.gpu_aware_mpi, false});
  }
}

void ProductExchange::show_direction() {
  for (const Copier& copier : out_of_shards_) copier.run();
  if (publisher_) publisher_->run();
}

void ProductExchange::collect_result(const StepInputs& inputs) {
  const auto reduce = [&](Sum& sum, double total_weight) {
    const double share =
        takes_mean_ && total_weight > 0 ? inputs.weight / total_weight : inputs.weight;
    sum.reducer.reduce([=](std::int64_t) { return share; }, false);
    for (const auto& [copier, parts] : sum.unpackers) copier.run();
  };
  if (replicated_) reduce(*replicated_, inputs.total_weight);
  if (spread_)
    reduce(*spread_, context_.topology.ensemble().all_reduced(inputs.weight, Reduce::sum));
  for (const Copier& copier : into_shards_) copier.run();
}

}  // namespace talweg::detail
