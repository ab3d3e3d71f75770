#pragma once

// The caller's extras in a checkpoint. An indexed one has a shared record for its ids. Both calls
// are collective, and need the extras to have been placed.

#include "checkpoint/contents.hpp"
#include "problem/entry.hpp"

namespace talweg::detail {

/// Throws if ranks that hold the same elements have other values, since only one copy is saved.
void store_extras(const Executor& executor, const Topology& topology, const Extras& extras,
                  Contents& contents);

/// Tells the reader where the extras go, and takes the records of ids out of the contents. Throws
/// unless names, shapes, types and ids agree. The file may have further extras.
void prepare_to_load_extras(const Topology& topology, const Extras& extras, Contents& contents);

}  // namespace talweg::detail
