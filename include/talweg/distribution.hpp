#pragma once

#include <variant>

#include <talweg/tensor.hpp>

namespace talweg {

/// Every rank passes the whole tensor.
struct Replicated {};

/// Each rank passes the rectangular part that it owns, which may be empty. Pass a subview to leave
/// out ghost cells. Together the parts must cover the global array exactly once.
struct Box {
  Shape global_shape;  ///< the shape of the global array, the same on every rank
  Shape offset;        ///< the global index of this rank's first element
};

/// Each rank passes the rows (slices along axis 0) that it owns, in any order, with a global id for
/// each row. Ids may have gaps, but no id may occur twice.
struct Indexed {
  Tensor ids;  ///< an integer for each row, on the host or the device; Talweg copies them
};

/// One rank passes the whole tensor. The other ranks pass any array of the same element type, such
/// as an empty View, which Talweg never accesses.
struct OwnedBy {
  int rank;  ///< the owner's rank in the optimizer's communicator
};

/// How a tensor is spread over ranks.
using Distribution = std::variant<Replicated, Box, Indexed, OwnedBy>;

}  // namespace talweg
