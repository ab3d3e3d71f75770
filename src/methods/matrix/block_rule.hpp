#pragma once

// The types with which a matrix method defines its work on blocks.

#include <optional>

#include "dense/roots.hpp"
#include "kernels/arithmetic.hpp"
#include "methods/matrix/fading.hpp"
#include "methods/recipe.hpp"

namespace talweg::detail {

/// How many roots had each Outcome, and then how many directions have overflowed.
struct OutcomeCounts {
  static constexpr int size = 4;
  std::int64_t counts[size] = {};

  std::int64_t& operator[](Outcome outcome) { return counts[static_cast<int>(outcome)]; }
  std::int64_t& overflows() { return counts[size - 1]; }
};

/// A batch of blocks that have the same form, update count and options.
template <class T>
struct BlockBatch {
  const BlockForm& form;
  /// One row for each block. It holds the gradient, which a rule replaces by the direction.
  Matrices<T> work;
  T* state;
  Outcome* outcomes;              ///< scratch on the host, one for each block
  OutcomeCounts* outcome_counts;  ///< counters on the host, one set for each block
  bool counts_overflows = false;  ///< whether to count those too, for which a device is waited for

  /// The state array with this index, for every block. The result is empty for BlockForm::none.
  Matrices<T> array(int index) const {
    if (index == BlockForm::none) return {};
    const BlockArray& found = form.arrays[index];
    return {{work.count, found.rows, found.columns}, state + found.offset, form.pitch};
  }

  Matrices<T> array(std::string_view name) const { return array(form.find(name)); }
};

/// What one step does to the roots or bases.
struct RootRefresh {
  static constexpr int no_slot = -1;

  bool at_once = false;
  int starting = no_slot;  ///< the slot for roots that start in the background in this step
  int arriving = no_slot;  ///< the slot whose delayed roots take effect in this step
  RootRequest request;
  /// Whether the exponent must still be divided by twice the number of factors.
  bool by_order = true;

  bool takes_effect() const { return at_once || arriving != no_slot; }

  RootRequest request_for(const BlockForm& form) const {
    RootRequest own = request;
    if (by_order) own.exponent /= 2 * static_cast<double>(form.factors.size());
    return own;
  }
};

/// A method's work on blocks, with the coefficients of one step.
class BlockRule {
 public:
  virtual ~BlockRule() = default;

  /// Sets the coefficients for update `t`, counted from 1. They must not depend on `lr` or
  /// `weight_decay`.
  virtual void configure(const Recipe& recipe, std::int64_t t) = 0;

  virtual const RootRefresh& refresh() const = 0;
  virtual void run(Worker& worker, const BlockBatch<float>& blocks) const = 0;
  virtual void run(Worker& worker, const BlockBatch<double>& blocks) const = 0;
};

/// Makes a BlockRule from a class `Rule`. The class needs an `Options` type with
/// `product_precision`, a constructor from (Options, t), a member `refresh`, and a free function
/// `find_direction(worker, blocks, rule)`.
template <class Rule>
class BlockRuleOf final : public BlockRule {
 public:
  static std::unique_ptr<BlockRule> make() { return std::make_unique<BlockRuleOf>(); }

  void configure(const Recipe& recipe, std::int64_t t) override {
    const auto& options = recipe.options<typename Rule::Options>();
    rule_.emplace(options, t);
    precision_ = options.product_precision;
    fades_ = t % fading_period == 0;
  }
  const RootRefresh& refresh() const override { return rule_->refresh; }

  void run(Worker& worker, const BlockBatch<float>& blocks) const override {
    const Worker::PrecisionScope scope(worker, precision_);
    update(worker, blocks);
  }

  void run(Worker& worker, const BlockBatch<double>& blocks) const override {
    update(worker, blocks);
  }

 private:
  template <class T>
  void update(Worker& worker, const BlockBatch<T>& blocks) const {
    const std::int64_t pitch = blocks.form.pitch;
    if (fades_)
      fade_blocks<T>(worker, {{blocks.work.count, 1, pitch}, blocks.state, pitch}, blocks.work);
    find_direction(worker, blocks, *rule_);
  }

  std::optional<Rule> rule_;
  bool fades_ = false;
  ProductPrecision precision_ = ProductPrecision::full;
};

using MakeBlockRule = std::unique_ptr<BlockRule> (*)();

}  // namespace talweg::detail
