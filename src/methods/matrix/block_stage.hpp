#pragma once

#include <memory>
#include <vector>

#include "methods/matrix/background.hpp"
#include "methods/matrix/gradient_packer.hpp"

namespace talweg::detail {

/// The part of a matrix method's step that works on blocks. It sends each block of the gradients to
/// the block's owner, runs a BlockRule there to turn the gradient into a direction, and sends the
/// direction to every rank that updates part of the block.
class BlockStage {
 public:
  BlockStage(const Executor& executor, const Batch& batch, MakeBlockRule make_rule);

  /// Refuses the step if some parameter's roots keep failing.
  void check(const StepContext& context) const;

  /// Computes the directions. The caller must advance the parameters' update counts. Collective.
  void run(const StepContext& context);

  /// Waits for the roots that are being computed in the background, and stores them in the state.
  void wait_for_background() { background_.deliver_all(); }

  void follow_gradients() { packer_->follow_gradients(); }

  /// A sweep over {values, direction, state...} of every piece, or with `with_gradient` over
  /// {values, direction, gradient, state...}.
  Sweep direction_sweep(const Batch& batch, bool with_gradient) const;

 private:
  /// A block that this rank owns.
  struct Own {
    std::int64_t parameter;
    const Block* block;
    std::int64_t kind;  ///< a number that blocks with equal forms share
    void* place;
  };

  struct Layout;

  static std::vector<Own> find_own(const Layout& layout, const BlockExchange& exchange);

  BlockStage(const Executor& executor, const Batch& batch, MakeBlockRule make_rule,
             const Layout& layout);

  void choose_rules();
  bool joins(std::int64_t index) const;
  void work(Worker& worker, std::int64_t first, std::int64_t count);
  void count_outcomes(const StepContext& context);

  /// The RootRefresh of a block in this step, or null if it has no roots or no gradient.
  const RootRefresh* refresh_of(const Own& own) const;

  const Executor& executor_;
  ScalarType type_;
  std::vector<ParameterStep*> parameters_;
  std::vector<BlockedParameter> blocked_;
  std::vector<std::unique_ptr<BlockRule>> rules_;
  /// Each parameter's rule, or null if the parameter is not active in this step. Neighbouring
  /// parameters may share a rule.
  std::vector<const BlockRule*> rule_of_;
  bool counts_overflows_ = false;  ///< in this step; it is the same on every rank
  BlockExchange exchange_;
  std::vector<Own> own_;
  std::unique_ptr<GradientPacker> packer_;
  BlockScheduler scheduler_;
  Background background_;
  std::vector<Outcome> outcomes_;
  std::vector<OutcomeCounts> outcome_counts_;
  std::vector<OutcomeCounts> totals_;  ///< for each parameter, summed over its blocks and all ranks
};

}  // namespace talweg::detail
