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

/// Throws unless `tensor` can be gathered. A scalar comes back as one row.
Tensor as_rows(const Executor& executor, const Tensor& tensor, const std::string& name);

/// Joins each name's tensors, which have passed `as_rows`, in rank order. A rank that has no names
/// at all is passed over if `may_abstain`. Collective.
std::map<std::string, Tensor> concatenate(const Executor& executor, const Comm& comm,
                                          const Stacks& own, std::optional<double> pad,
                                          std::optional<std::int64_t> total, bool may_abstain);

/// Throws if `total` is negative, or more than the `rows` that there are.
void check_total(std::optional<std::int64_t> total, std::int64_t rows);

}  // namespace talweg::detail
