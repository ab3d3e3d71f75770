#pragma once

#include <memory>
#include <vector>

#include "methods/matrix/background.hpp"
#include "methods/matrix/gradient_packer.hpp"

namespace talweg::detail {

/// The middle of a matrix method's step. It takes each block of the gradients to its owner, lets a
/// BlockRule turn it into a direction there, and brings that to every rank that updates a part.
class BlockStage {
 public:
  BlockStage(const Executor& executor, const Batch& batch, MakeBlockRule make_rule);

  /// Refuses the step if some parameter's roots keep failing.
  void check(const StepContext& context) const;

  /// Collective. It leaves the count of updates to the caller.
  void run(const StepContext& context);

  /// Brings the state up to date with the background.
  void wait_for_background() { background_.deliver_all(); }

  /// {values, direction, state...} of every piece, or {values, direction, gradient, state...}.
  Sweep direction_sweep(const Batch& batch, bool with_gradient) const;

 private:
  /// A block of this rank's.
  struct Own {
    std::int64_t parameter;
    const Block* block;
    std::int64_t kind;  ///< equal for equal forms
    void* place;
  };

  struct Layout;

  static std::vector<Own> find_own(const Layout& layout, const BlockExchange& exchange, int rank);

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
  std::vector<const BlockRule*>
      rule_of_;  ///< by parameter; neighbours share one, and null sits out
  BlockExchange exchange_;
  std::vector<Own> own_;
  GradientPacker pack_gradients_;
  BlockScheduler scheduler_;
  Background background_;
  std::vector<Outcome> outcomes_;
  std::vector<OutcomeCounts> outcome_counts_;
  std::vector<OutcomeCounts> totals_;  ///< by parameter
};

}  // namespace talweg::detail
