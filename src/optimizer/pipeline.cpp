#include "optimizer/pipeline.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "core/errors.hpp"
#include "kernels/inspect.hpp"
#include "optimizer/state.hpp"

namespace talweg::detail {
namespace {

template <class T>
Projection<T> make_projection(const Executor& executor, const std::vector<Entry*>& entries) {
  Sweep::Builder segments;
  std::int64_t owners = 0;
  for (std::int64_t i = 0; i < length(entries); ++i) {
    const Entry& entry = *entries[i];
    if (!entry.bounds || entry.values.type != scalar_type_of<T>()) continue;
    segments.add(i, {entry.values, entry.bounds->lower, entry.bounds->upper});
    owners = i + 1;
  }
  return {executor, std::move(segments), owners};
}

Piece make_piece(const Entry& entry, std::int64_t owner, const Region& region, Tensor gradient) {
  Piece piece{owner, slice(entry.values, region), std::move(gradient), state_arrays(entry)};
  for (Tensor& array : piece.state) array = slice(array, region);
  return piece;
}

[[noreturn]] void refuse(ErrorCode code, const StepInputs& inputs, const Entry& entry,
                         std::string_view problem) {
  fail(code, "step ", inputs.completed + 1, " refused: the gradient of ", quote(entry.name), " ",
       problem, ". Nothing was changed.");
}

}  // namespace

Pipeline::Pipeline(const Executor& executor, const Comm& comm, const std::vector<Entry*>& entries,
                   const Settings& settings)
    : executor_(executor),
      comm_(comm),
      entries_(entries),
      presence_(entries.size()),
      float_bounds_(make_projection<float>(executor, entries)),
      double_bounds_(make_projection<double>(executor, entries)) {
  if (comm.size() > 1 && settings.choice("gradient_reduction") != "none") {
    std::vector<GradientReducer::Source> sources;
    for (const Entry* entry : entries) {
      sources.push_back({entry->values, entry->gradient, entry->donated});
    }
    reducer_.emplace(executor, comm, sources, settings.integer("bucket_bytes"),
                     settings.flag("gpu_aware_mpi"));
    weights_.resize(entries.size());
  }
  const std::vector<Batch> batches = make_batches();
  norm_.emplace(executor, batches);
  for (const Batch& batch : batches) {
    updaters_.push_back(batch.turns.front()->recipe->variant->make_updater(executor, batch));
  }
}

std::vector<Batch> Pipeline::make_batches() const {
  std::vector<std::vector<GradientReducer::Result>> reduced(entries_.size());
  if (reducer_) {
    for (const auto& result : reducer_->results()) reduced[result.item].push_back(result);
  }
  std::vector<Batch> batches;
  std::map<std::pair<const Variant*, ScalarType>, std::size_t> batch_of;
  for (std::size_t i = 0; i < entries_.size(); ++i) {
    Entry& entry = *entries_[i];
    const Tensor& values = entry.values;
    const auto [place, is_new] =
        batch_of.try_emplace({entry.recipe().variant, values.type}, batches.size());
    Batch& batch = is_new ? batches.emplace_back() : batches[place->second];
    const std::int64_t owner = length(batch.turns);
    batch.type = values.type;
    batch.turns.push_back(&entry.turn);
    batch.counted.push_back(comm_.rank() == 0);
    if (!reducer_) {
      // Without a gradient the values stand in, and are never read as one.
      const Tensor& gradient = entry.gradient ? entry.gradient : values;
      batch.pieces.push_back(make_piece(entry, owner, whole(values.shape), gradient));
    }
    for (const auto& result : reduced[i]) {
      void* data = result.data;
      for (const Region& region : split_range(values.shape, result.begin, result.end)) {
        const Tensor gradient = dense_tensor(data, values.type, region.extents, values.memory);
        batch.pieces.push_back(make_piece(entry, owner, region, gradient));
        data = advance(data, values.type, gradient.size());
      }
    }
  }
  return batches;
}

void Pipeline::run(const Settings& settings, const StepInputs& inputs, StepReport& report) {
  find_active(inputs);
  reduce(inputs, settings.real("gradient_scale"));
  if (inputs.any_absent) {
    report.absent = std::count_if(entries_.begin(), entries_.end(),
                                  [](const Entry* entry) { return !entry->turn.active; });
  }
  report.skipped = !guard(settings, inputs, report);
  if (report.skipped) return;

  const StepContext context{comm_, inputs.completed, report.clip_factor};
  for (const auto& updater : updaters_) updater->prepare(context);
  for (const auto& updater : updaters_) updater->apply(context);
  const auto is_active = [&](std::int64_t i) { return entries_[i]->turn.active; };
  float_bounds_.run(is_active);
  double_bounds_.run(is_active);
  report.updated = length(entries_) - report.absent;
}

void Pipeline::find_active(const StepInputs& inputs) {
  if (!inputs.any_absent) {
    for (Entry* entry : entries_) entry->turn.active = true;
    return;
  }
  constexpr std::int32_t present = 1;
  constexpr std::int32_t absent = 2;
  for (std::size_t i = 0; i < entries_.size(); ++i) {
    presence_[i] = entries_[i]->has_gradient && inputs.weight > 0 ? present : absent;
  }
  comm_.all_reduce(presence_, Reduce::bit_or);
  for (std::size_t i = 0; i < entries_.size(); ++i) {
    entries_[i]->turn.active = presence_[i] != absent;
    if (!reducer_ && presence_[i] == present + absent) {
      refuse(ErrorCode::ranks_disagree, inputs, *entries_[i],
             "is absent on some ranks only, so gradient_reduction=none would part the replicas");
    }
  }
}

void Pipeline::reduce(const StepInputs& inputs, double gradient_scale) {
  if (reducer_) {
    for (std::size_t i = 0; i < entries_.size(); ++i) {
      weights_[i] = entries_[i]->has_gradient ? inputs.weight : 0;
    }
    reducer_->reduce(weights_);
    gradient_scale /= inputs.total_weight;
  }
  for (Entry* entry : entries_) entry->turn.gradient_scale = gradient_scale;
}

bool Pipeline::guard(const Settings& settings, const StepInputs& inputs, StepReport& report) {
  const std::string_view policy = settings.choice("nonfinite");
  const double limit = settings.real("clip_norm");
  if (policy == "ignore" && limit == 0) return true;
  report.gradient_norm = norm_->measure(comm_);
  if (std::isnan(report.gradient_norm) && policy == "error") refuse_nonfinite(inputs);
  if (limit > 0 && report.gradient_norm > limit) report.clip_factor = limit / report.gradient_norm;
  return !std::isnan(report.gradient_norm) || policy == "ignore";
}

void Pipeline::refuse_nonfinite(const StepInputs& inputs) const {
  const std::vector<const Turn*> culprits = norm_->culprits();
  const auto first = std::find_if(entries_.begin(), entries_.end(), [&](const Entry* entry) {
    return std::find(culprits.begin(), culprits.end(), &entry->turn) != culprits.end();
  });
  const Entry& entry =
      *entries_[comm_.all_reduced<std::int64_t>(first - entries_.begin(), Reduce::min)];

  // The sum over ranks has spread the value, so each rank looks at what it put in.
  const bool intact = entry.has_gradient && inputs.weight > 0 && !(reducer_ && entry.donated);
  const Finiteness own = intact ? finiteness(executor_, entry.gradient) : Finiteness::finite;
  const int rank =
      comm_.all_reduced(own == Finiteness::finite ? comm_.size() : comm_.rank(), Reduce::min);
  if (rank == comm_.size()) {
    refuse(ErrorCode::nonfinite_gradient, inputs, entry,
           "holds NaN or Inf once it is scaled and summed over ranks");
  }
  Finiteness theirs = own;
  comm_.broadcast(&theirs, sizeof theirs, rank);
  refuse(ErrorCode::nonfinite_gradient, inputs, entry,
         concat("holds ", theirs == Finiteness::has_nan ? "NaN" : "Inf", " on rank ", rank));
}

}  // namespace talweg::detail
