#pragma once

// Moving the parts of a message between their tensors and one dense buffer.

#include <vector>

#include "comm/messages.hpp"
#include "kernels/copy.hpp"

namespace talweg::detail {

enum class Direction { into_buffer, out_of_buffer };

/// Whether a tensor is present. An absent tensor keeps its place in the messages: it has a shape
/// and a type, but no data.
inline bool has_data(const Tensor& tensor) { return tensor.data != nullptr; }

/// Returns a Copier that copies each part to or from its offset in `buffer`. Part i is the Copier's
/// owner i, so each part can have its own Scaling. An absent tensor is not read, and its parts must
/// be given a factor of 0.
Copier make_packer(const Executor& executor, const std::vector<Part>& parts,
                   const std::vector<Tensor>& tensors, ScalarType type, void* buffer,
                   Direction direction);

/// If the message is one contiguous part of a tensor, and so needs no packing, returns the address
/// of that part. Otherwise returns null.
void* in_place(const Message& message, const std::vector<Tensor>& tensors);

/// The size in bytes of the longest message.
std::int64_t longest_bytes(const std::vector<Message>& messages);

}  // namespace talweg::detail
