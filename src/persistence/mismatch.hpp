#pragma once

// Checks that a checkpoint fits an optimizer. Each function throws ErrorCode::checkpoint_mismatch
// if it does not.

#include "checkpoint/contents.hpp"
#include "problem/entry.hpp"

namespace talweg::detail {

template <class... Parts>
[[noreturn]] void mismatch(const Parts&... parts) {
  fail(ErrorCode::checkpoint_mismatch, parts...);
}

/// Compares the structural options. `where` follows an option's name in the message.
void check_same_structure(const Recipe& stored, const Recipe& own, const std::string& where);

/// Compares names, shapes, types and ids. With `exactly`, the file may have no other parameter.
/// Collective.
void check_same_arrays(const Comm& domain, const Contents& contents,
                       const std::vector<Entry*>& entries, bool exactly);

/// Compares one array's shape and type, and its ids with any that the record has. Collective.
void check_same_elements(const Comm& domain, const std::string& what, const StoredArray& stored,
                         const Record& with_ids, const PlacedArray& own);

}  // namespace talweg::detail
