#pragma once

#include "methods/matrix/block_rule.hpp"
#include "methods/method.hpp"

namespace talweg::detail {

/// An updater that descends along a rule's direction d, with decoupled weight decay λ:
///   x ← x − lr·(d + λx)
/// If the variant has a state array, the array holds a momentum of d + λx, and x moves along that.
std::unique_ptr<Updater> make_descent(const Executor& executor, const Batch& batch,
                                      MakeBlockRule make_rule);

template <class Rule>
std::unique_ptr<Updater> descend_by(const Executor& executor, const Batch& batch) {
  return make_descent(executor, batch, BlockRuleOf<Rule>::make);
}

}  // namespace talweg::detail
