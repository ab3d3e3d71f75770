#pragma once

// Which part of a global array each rank owns.

#include <memory>
#include <string>
#include <vector>

#include <talweg/distribution.hpp>

#include "comm/topology.hpp"
#include "core/executor.hpp"

namespace talweg::detail {

/// The rows of an indexed tensor on this rank, in rising order of their ids.
struct RowIndex {
  std::vector<std::int64_t> ids;
  std::vector<std::int64_t> rows;       ///< in the local tensor
  std::vector<std::int64_t> positions;  ///< among the ids of all ranks, once those are known
};

struct Placement {
  enum class Kind { replicated, box, indexed, owned };

  Kind kind = Kind::replicated;
  int owner = 0;
  bool is_owner = true;  ///< false where a tensor that one rank owns has only a stand-in
  Shape global_shape;    ///< complete after `settle`; of an indexed tensor, with a row for each id
  Shape offset;
  std::shared_ptr<RowIndex> index;

  bool replicated() const { return kind == Kind::replicated; }
};

/// Throws unless the box lies inside its global array.
void check_box(const Box& box, const Shape& extents, const std::string& what);

/// The ids, which must be integers, one for each row of `extents`.
std::vector<std::int64_t> read_ids(const Executor& executor, const Indexed& indexed,
                                   const Shape& extents, const std::string& what);

/// Checks what one rank can.
Placement place(const Executor& executor, const Topology& topology,
                const Distribution& distribution, const Shape& extents, const std::string& what);

/// Completes a placement, and checks that the ranks own each element once. Collective.
void settle(const Topology& topology, Placement& placement, const Shape& extents,
            const std::string& what);

/// What all ranks must say alike of a tensor, before `settle` and after.
std::string describe(const Placement& placement);

}  // namespace talweg::detail
