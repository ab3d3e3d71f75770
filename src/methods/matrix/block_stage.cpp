#include "methods/matrix/block_stage.hpp"

#include <cmath>
#include <limits>
#include <map>

#include "dense/basics.hpp"
#include "methods/block_grid.hpp"
#include "methods/matrix/factors.hpp"
#include "methods/recipe.hpp"

namespace talweg::detail {
namespace {

std::vector<BlockScheduler::Job> jobs_of(const std::vector<const Block*>& blocks) {
  std::vector<BlockScheduler::Job> jobs;
  for (const Block* block : blocks) jobs.push_back(block->form->job);
  return jobs;
}

/// Whether the roots can make a direction overflow, from a gradient that the guard lets through.
/// No root magnifies by more than eps^(−exponent), so with the usual options they cannot.
bool can_overflow(const RootRefresh& refresh, const BlockForm& form, double largest_gradient) {
  if (form.factors.empty()) return false;
  const RootRequest request = refresh.request_for(form);
  const double gain =
      std::pow(request.eps, -request.exponent * static_cast<double>(form.factors.size()));
  const double norm = gain * largest_gradient * std::sqrt(static_cast<double>(form.axes.count()));
  return form.type == ScalarType::float32 ? norm > std::numeric_limits<float>::max()
                                          : std::isinf(norm * norm);
}

/// Runs the rule in the form's precision P, converting `work` from and to its own type T.
template <class T, class P>
void run_rule(Worker& worker, const BlockRule& rule, const Block& first, Matrices<T> work,
              Outcome* outcomes, OutcomeCounts* outcome_counts, bool counts_overflows) {
  const Worker::Frame frame(worker);
  Matrices<P> own;
  if constexpr (std::is_same_v<T, P>) {
    own = work;
  } else {
    own = worker.take<P>(work);
  }
  assign(worker, own, work);
  const BlockBatch<P> blocks{
      *first.form,     own, static_cast<P*>(first.state.get()), outcomes, outcome_counts,
      counts_overflows};
  {
    const Worker::Frame rules_frame(worker);
    rule.run(worker, blocks);
  }
  assign(worker, work, own);
  if (worker.on_device() && rule.refresh().starting != RootRefresh::no_slot)
    compute_pending(worker, blocks, rule.refresh());
}

/// The blocks that this rank owns or holds a part of, by their numbers. Others' blocks are null.
std::map<std::int64_t, const Block*> blocks_here(const BlockedParameter& parameter, int rank) {
  const BlockGrid& grid = *parameter.blocks;
  std::map<std::int64_t, const Block*> blocks;
  for (const Block& block : grid.own) blocks.emplace_hint(blocks.end(), block.number, &block);
  if (!parameter.holders) {
    for (std::int64_t number = 0; number < grid.count(); ++number) blocks.try_emplace(number);
    return blocks;
  }
  for (const Holder& holder : *parameter.holders) {
    if (holder.rank != rank) continue;
    for (const std::int64_t number : grid.overlapping(holder.region)) blocks.try_emplace(number);
  }
  return blocks;
}

}  // namespace

/// The blocks of a Batch that concern this rank, sorted so that equal forms are adjacent. Every
/// rank finds the same order.
struct BlockStage::Layout {
  std::vector<Own> all;  ///< with a null block where another rank is the owner
  std::vector<BlockExchange::Block> exchanged;
  std::vector<Holders> holders;
  std::vector<const Block*> own;

  explicit Layout(const Batch& batch) {
    std::map<std::string, std::int64_t> kinds;
    std::multimap<std::int64_t, std::pair<const Block*, BlockExchange::Block>> by_kind;
    for (std::int64_t parameter = 0; parameter < length(batch.blocked); ++parameter) {
      const BlockedParameter& blocked = batch.blocked[parameter];
      holders.push_back(blocked.holders);
      std::map<const BlockForm*, std::int64_t> kind_of;
      for (const BlockGrid::Family& family : blocked.blocks->families) {
        kind_of[family.form.get()] =
            kinds.try_emplace(family.form->signature(), length(kinds)).first->second;
      }
      for (const auto& [number, owned] : blocks_here(blocked, batch.comm->rank())) {
        const Block block = blocked.blocks->at(number);
        by_kind.insert(
            {kind_of[block.form.get()], {owned, {parameter, block.region, block.owner}}});
      }
    }
    for (const auto& [kind, block] : by_kind) {
      all.push_back({block.second.item, block.first, kind, nullptr});
      exchanged.push_back(block.second);
      if (block.first != nullptr) own.push_back(block.first);
    }
  }
};

std::vector<BlockStage::Own> BlockStage::find_own(const Layout& layout,
                                                  const BlockExchange& exchange) {
  std::vector<Own> own;
  for (std::int64_t i = 0; i < length(layout.all); ++i) {
    if (layout.all[i].block == nullptr) continue;
    own.push_back(layout.all[i]);
    own.back().place = exchange.place(i);
  }
  return own;
}

BlockStage::BlockStage(const Executor& executor, const Batch& batch, MakeBlockRule make_rule)
    : BlockStage(executor, batch, make_rule, Layout(batch)) {}

BlockStage::BlockStage(const Executor& executor, const Batch& batch, MakeBlockRule make_rule,
                       const Layout& layout)
    : executor_(executor),
      type_(batch.type),
      parameters_(batch.parameters),
      blocked_(batch.blocked),
      rule_of_(parameters_.size()),
      exchange_(executor, *batch.comm, type_, layout.exchanged, layout.holders, batch.gpu_aware),
      own_(find_own(layout, exchange_)),
      packer_(make_gradient_packer(executor, batch, exchange_)),
      scheduler_(executor, batch.portable, kernel_label(batch, "blocks"), jobs_of(layout.own)),
      background_(executor, batch.portable,
                  executor.is_device() ? std::vector<const Block*>() : layout.own),
      outcomes_(own_.size()),
      outcome_counts_(own_.size()),
      totals_(parameters_.size()) {
  for (BlockedParameter& parameter : blocked_) {
    parameter.holders.reset();
    rules_.push_back(make_rule());
  }
}

std::int64_t block_scratch_bytes(const Executor& executor,
                                 const std::vector<const Block*>& blocks) {
  std::int64_t copies = 0;
  std::int64_t background = 0;
  for (const Block* block : blocks) {
    const std::int64_t bytes = executor.is_device() ? 0 : Background::copy_bytes(*block->form);
    copies += bytes;
    if (bytes > 0) background = std::max(background, block->form->job.needs.bytes);
  }
  return BlockScheduler::scratch_bytes(executor, jobs_of(blocks)) + copies + background;
}

Sweep BlockStage::direction_sweep(const Batch& batch, bool with_gradient) const {
  return sweep_with_patches(
      executor_, batch, [&](std::int64_t item) -> auto& { return exchange_.outputs(item); },
      [&](std::vector<Tensor>& operands) {
        if (!with_gradient) operands.erase(operands.begin() + 2);
      });
}

void BlockStage::check(const StepContext& context) const {
  background_.refuse_in_forked_child();
  for (std::size_t i = 0; i < parameters_.size(); ++i) {
    const std::int64_t failures = parameters_[i]->progress.failures;
    if (failures == 0 || !parameters_[i]->active) continue;
    if (failures <= parameters_[i]->recipe->shared.max_root_failures) continue;
    refuse_step(
        ErrorCode::factorization_failed, context.step,
        concat("in each of the last ", failures, " refreshes, a root of ", quote(blocked_[i].name),
               " has failed, in double too, or has made a direction overflow. Resume from a "
               "checkpoint with clipped gradients, a larger epsilon or a smaller exponent, or "
               "raise max_root_failures to go on as it is"));
  }
}

void BlockStage::choose_rules() {
  const ParameterStep* last = nullptr;
  BlockRule* rule = nullptr;
  counts_overflows_ = false;
  for (std::size_t i = 0; i < parameters_.size(); ++i) {
    const ParameterStep& parameter = *parameters_[i];
    rule_of_[i] = nullptr;
    if (!parameter.active) continue;
    if (last == nullptr || last->progress.updates != parameter.progress.updates ||
        last->recipe->direction_hash != parameter.recipe->direction_hash) {
      rule = rules_[i].get();
      rule->configure(*parameter.recipe, parameter.progress.updates + 1);
      last = &parameter;
    }
    rule_of_[i] = rule;
    for (const BlockGrid::Family& family : blocked_[i].blocks->families)
      counts_overflows_ |= can_overflow(rule->refresh(), *family.form, parameter.largest_gradient);
  }
}

const RootRefresh* BlockStage::refresh_of(const Own& own) const {
  const BlockRule* rule = rule_of_[own.parameter];
  return rule == nullptr || own.block->form->factors.empty() ? nullptr : &rule->refresh();
}

bool BlockStage::joins(std::int64_t index) const {
  const Own& own = own_[index];
  const Own& before = own_[index - 1];
  const BlockForm& form = *own.block->form;
  return own.kind == before.kind && rule_of_[own.parameter] == rule_of_[before.parameter] &&
         own.place == advance(before.place, type_, BlockExchange::pitch(form.axes)) &&
         own.block->state.get() == advance(before.block->state.get(), form.type, form.pitch);
}

void BlockStage::work(Worker& worker, std::int64_t first, std::int64_t count) {
  const Own& own = own_[first];
  const BlockRule* rule = rule_of_[own.parameter];
  if (rule == nullptr) return;
  const BlockForm& form = *own.block->form;
  with_real_type(type_, [&](auto zero) {
    using T = decltype(zero);
    const Matrices<T> gradients{
        {count, 1, form.axes.count()}, static_cast<T*>(own.place), BlockExchange::pitch(form.axes)};
    const auto run = form.type == type_ ? run_rule<T, T> : run_rule<T, double>;
    run(worker, *rule, *own.block, gradients, &outcomes_[first], &outcome_counts_[first],
        counts_overflows_);
  });
}

void BlockStage::run(const StepContext& context) {
  choose_rules();
  packer_->run(context);
  exchange_.collect();
  bool heavy = false;
  for (std::int64_t i = 0; i < length(own_); ++i) {
    const RootRefresh* refresh = refresh_of(own_[i]);
    if (refresh == nullptr) continue;
    heavy = heavy || refresh->at_once;
    if (refresh->arriving != RootRefresh::no_slot && !executor_.is_device())
      background_.deliver(i, refresh->arriving);
  }
  scheduler_.run(
      heavy, [this](std::int64_t index) { return joins(index); },
      [this](Worker& worker, std::int64_t first, std::int64_t count) {
        work(worker, first, count);
      });
  for (std::int64_t i = 0; i < length(own_) && !executor_.is_device(); ++i) {
    const RootRefresh* refresh = refresh_of(own_[i]);
    if (refresh != nullptr && refresh->starting != RootRefresh::no_slot)
      background_.start(i, refresh->starting, refresh->request_for(*own_[i].block->form));
  }
  exchange_.spread();
  count_outcomes(context);
}

void BlockStage::count_outcomes(const StepContext& context) {
  const auto refreshes = [](const BlockRule* rule) {
    return rule != nullptr && rule->refresh().takes_effect();
  };
  if (!counts_overflows_ && std::none_of(rule_of_.begin(), rule_of_.end(), refreshes)) return;
  std::fill(totals_.begin(), totals_.end(), OutcomeCounts());
  for (std::size_t i = 0; i < own_.size(); ++i) {
    OutcomeCounts own = std::exchange(outcome_counts_[i], {});
    if (own_[i].block->owner == every_rank && context.comm.rank() > 0)
      own[Outcome::computed] = own[Outcome::skipped] = 0;
    for (int k = 0; k < OutcomeCounts::size; ++k)
      totals_[own_[i].parameter].counts[k] += own.counts[k];
  }
  context.comm.all_reduce(totals_.data(), totals_.data(), OutcomeCounts::size * length(totals_),
                          ScalarType::int64, Reduce::sum);
  for (std::size_t i = 0; i < parameters_.size(); ++i) {
    context.report.blocks_overflowed += totals_[i].overflows();
    if (!refreshes(rule_of_[i])) continue;
    // New roots usually end an overflow. If they do not, the refresh has failed.
    std::int64_t& failures = parameters_[i]->progress.failures;
    failures = totals_[i][Outcome::failed] + totals_[i].overflows() > 0 ? failures + 1 : 0;
    context.report.roots_computed += totals_[i][Outcome::computed];
    context.report.roots_skipped += totals_[i][Outcome::skipped];
    context.report.roots_failed += totals_[i][Outcome::failed];
  }
}

}  // namespace talweg::detail
