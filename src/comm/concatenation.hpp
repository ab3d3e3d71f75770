#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "comm/comm.hpp"
#include "core/executor.hpp"

namespace talweg::detail {

/// For each name, the tensors that this rank contributes, in order.
using Stacks = std::map<std::string, std::vector<Tensor>>;

/// Returns `tensor`, or for a scalar a view of it as one row. Throws if the executor cannot access
/// the tensor.
Tensor as_rows(const Executor& executor, const Tensor& tensor, const std::string& name);

/// For each name, concatenates all ranks' tensors along axis 0, in rank order. The tensors must
/// come from `as_rows`. Every rank must have every name, except that with `may_abstain` a rank may
/// have no names at all. Collective.
std::map<std::string, Tensor> concatenate(const Executor& executor, const Comm& comm,
                                          const Stacks& own, std::optional<double> pad,
                                          std::optional<std::int64_t> total, bool may_abstain);

/// Throws if `total` is negative, or greater than the number of `rows` available.
void check_total(std::optional<std::int64_t> total, std::int64_t rows);

}  // namespace talweg::detail
