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
  std::vector<std::int64_t> rows;  ///< each id's row in the local tensor
  /// Each id's position among all ranks' sorted ids; set by `complete_placement`.
  std::vector<std::int64_t> positions;
};

/// How a tensor is distributed over ranks, and which part of it this rank has. This is the checked
/// form of the caller's Distribution.
struct Placement {
  enum class Kind { replicated, box, indexed, owned };

  Kind kind = Kind::replicated;
  int owner = 0;
  bool is_owner = true;  ///< for Kind::owned, false on the ranks that pass only a placeholder
  Shape global_shape;    ///< complete after `complete_placement`; an indexed tensor has one row for
                         ///< each id
  Shape offset;
  std::shared_ptr<RowIndex> index;

  bool replicated() const { return kind == Kind::replicated; }
};

/// Throws unless the box lies inside its global array.
void check_box(const Box& box, const Shape& extents, const std::string& what);

/// Copies the ids to the host. Throws unless they are integers, one for each row of `extents`.
std::vector<std::int64_t> read_ids(const Executor& executor, const Indexed& indexed,
                                   const Shape& extents, const std::string& what);

/// Makes a Placement from a Distribution, with the checks that need no communication. Call
/// `complete_placement` next.
Placement place(const Executor& executor, const Topology& topology,
                const Distribution& distribution, const Shape& extents, const std::string& what);

/// Completes a placement, and checks that the ranks own each element once. Collective.
void complete_placement(const Topology& topology, Placement& placement, const Shape& extents,
                        const std::string& what);

/// Describes the properties of a placement on which all ranks must agree. The text can be compared
/// between ranks both before and after `complete_placement`.
std::string describe(const Placement& placement);

}  // namespace talweg::detail
