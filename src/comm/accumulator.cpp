#include <numeric>

#include "comm/concatenation.hpp"
#include "comm/gather_ranks.hpp"
#include "comm/placement.hpp"
#include "kernels/copy.hpp"

namespace talweg {

/// The state of an Accumulator. Each row has a sort key. Sorting all ranks' rows by key, with ties
/// in rank order, restores the order of the data set.
struct detail::Accumulation : GatherRanks {
  using GatherRanks::GatherRanks;

  SampleOrder order = SampleOrder::blocked;
  GatherOptions options;
  Stacks stacks;
  std::vector<std::int64_t> keys;
  std::int64_t steps = 0;

  void clear() {
    stacks.clear();
    keys.clear();
    steps = 0;
  }
};

namespace {

using namespace detail;
using Keys = std::vector<std::int64_t>;

Keys keys_of_batch(const Accumulation& state, std::int64_t rows, const Tensor& indices) {
  if (static_cast<bool>(indices) != (state.order == SampleOrder::indexed)) {
    fail(ErrorCode::invalid_argument, "a batch has indices exactly when the order is \"indexed\"");
  }
  if (indices) return read_ids(state.executor, {indices}, {rows}, "the batch");
  Keys keys(rows, state.order == SampleOrder::batched ? state.steps : 0);
  if (state.order == SampleOrder::round_robin)
    std::iota(keys.begin(), keys.end(), length(state.keys));
  return keys;
}

/// Throws unless `rows` has a type and shape that can be concatenated with the batches in `stack`.
void check_fits(const std::vector<Tensor>& stack, const Tensor& rows, bool pad,
                const std::string& name) {
  const auto filled =
      std::find_if(stack.begin(), stack.end(), [](const Tensor& t) { return t.shape[0] > 0; });
  const Tensor& earlier = filled != stack.end() ? *filled : stack.front();
  const bool shaped_alike =
      rows.rank() == earlier.rank() &&
      (pad || std::equal(rows.shape.begin() + 1, rows.shape.end(), earlier.shape.begin() + 1));
  if (rows.type == earlier.type && (shaped_alike || rows.shape[0] == 0 || earlier.shape[0] == 0))
    return;
  fail(ErrorCode::invalid_argument, quote(name), " is ", rows.shape, " of ", rows.type,
       ", but in an earlier batch it was ", earlier.shape, " of ", earlier.type,
       "; only a fill value lets the other axes differ");
}

/// Returns the indices of the gathered rows that are kept, in the data set's order.
Keys rows_in_order(const Keys& keys, SampleOrder order, std::optional<std::int64_t> total) {
  Keys rows(keys.size());
  std::iota(rows.begin(), rows.end(), 0);
  std::stable_sort(rows.begin(), rows.end(), [&](auto a, auto b) { return keys[a] < keys[b]; });
  if (order == SampleOrder::indexed) {
    rows.erase(
        std::unique(rows.begin(), rows.end(), [&](auto a, auto b) { return keys[a] == keys[b]; }),
        rows.end());
    for (std::int64_t sample = 0; sample < std::min(length(rows), total.value_or(INT64_MAX));
         ++sample) {
      if (keys[rows[sample]] < 0)
        fail(ErrorCode::invalid_argument, "an index is ", keys[rows[sample]]);
      if (keys[rows[sample]] != sample)
        fail(ErrorCode::invalid_argument, "no rank added sample ", sample);
    }
  }
  check_total(total, length(rows));
  rows.resize(total.value_or(length(rows)));
  return rows;
}

}  // namespace

Accumulator::Accumulator(const Execution& execution, const Communicator& communicator,
                         SampleOrder order, const GatherOptions& options)
    : state_(std::make_unique<Accumulation>(execution, communicator)) {
  state_->order = order;
  state_->options = options;
  state_->agreement.locally([&] {
    if (order >= SampleOrder::blocked && order <= SampleOrder::indexed) return;
    fail(ErrorCode::invalid_argument, "there is no sample order ", static_cast<int>(order));
  });
  state_->agree("construction", concat("the sample order\t", static_cast<int>(order), "\n",
                                       GatherRanks::facts_of(options)));
}

Accumulator::Accumulator(Accumulator&&) noexcept = default;
Accumulator& Accumulator::operator=(Accumulator&&) noexcept = default;
Accumulator::~Accumulator() = default;

void Accumulator::add(const NamedTensors& batch, const Tensor& indices) {
  Accumulation& state = *state_;
  state.agreement.locally([&] {
    const auto same_name = [](const auto& a, const auto& b) { return a.first == b.first; };
    if (batch.empty() ||
        (state.steps > 0 && !std::equal(batch.begin(), batch.end(), state.stacks.begin(),
                                        state.stacks.end(), same_name))) {
      fail(ErrorCode::invalid_argument,
           "each batch needs tensors, under the names that the first had");
    }
    NamedTensors copies;
    for (const auto& [name, tensor] : batch) {
      const Tensor rows = as_rows(state.executor, tensor, name);
      if (state.steps > 0)
        check_fits(state.stacks[name], rows, state.options.pad.has_value(), name);
      const Tensor& kept = copies[name] =
          state.executor.allocate("talweg::accumulated", rows.type, rows.shape);
      detail::copy(state.executor, kept, rows);
      const auto& [first_name, first] = *copies.begin();
      if (kept.shape[0] == first.shape[0]) continue;
      fail(ErrorCode::invalid_argument, quote(name), " has ", kept.shape[0], " rows, but ",
           quote(first_name), " in the same batch has ", first.shape[0]);
    }
    const Keys keys = keys_of_batch(state, copies.begin()->second.shape[0], indices);
    state.keys.insert(state.keys.end(), keys.begin(), keys.end());
    for (const auto& [name, kept] : copies) state.stacks[name].push_back(kept);
    ++state.steps;
  });
}

NamedTensors Accumulator::finish() {
  return or_abort(*state_->comm, [&] {
    Accumulation& state = *state_;
    const Executor& executor = state.executor;
    Stacks own_keys;
    state.agreement.locally([&] {
      own_keys[""] = {from_host(executor, "talweg::keys", state.keys, {length(state.keys)})};
    });
    try {
      state.agree("finish", "");
    } catch (const Error& error) {
      // Drop the rows unless they have indices. Otherwise the rows that followed a rejected batch
      // would silently take that batch's place in the order.
      if (error.code() != ErrorCode::ranks_disagree && state.order != SampleOrder::indexed)
        state.clear();
      throw;
    }
    const Keys keys = to_host<std::int64_t>(
        executor, concatenate(executor, *state.comm, own_keys, {}, {}, false).at(""));
    const Keys sources = rows_in_order(keys, state.order, state.options.total);
    Keys targets(sources.size());
    std::iota(targets.begin(), targets.end(), 0);

    NamedTensors results =
        concatenate(executor, *state.comm, state.stacks, state.options.pad, {}, true);
    collectively(*state.comm, [&] {
      for (auto& named : results) {
        const Tensor gathered = named.second;
        Shape shape = gathered.shape;
        shape[0] = length(sources);
        named.second = executor.allocate("talweg::gathered", gathered.type, shape);
        copy_rows(executor, named.second, targets, gathered, sources);
      }
    });
    state.clear();
    return results;
  });
}

}  // namespace talweg
