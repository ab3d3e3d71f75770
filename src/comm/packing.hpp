#pragma once

// Moving the parts of a message between their tensors and one dense buffer.

#include <vector>

#include "comm/messages.hpp"
#include "kernels/copy.hpp"

namespace talweg::detail {

enum class Direction { into_buffer, out_of_buffer };

/// A tensor that messages have parts of. An absent one has a shape and type, but no data.
inline bool has_data(const Tensor& tensor) { return tensor.data != nullptr; }

/// Copies part i, as owner i, to or from its offset in `buffer`. An absent tensor is not read, and
/// needs a factor of 0.
Copier make_packer(const Executor& executor, const std::vector<Part>& parts,
                   const std::vector<Tensor>& tensors, ScalarType type, void* buffer,
                   Direction direction);

/// Where the message already lies in its tensor as it would in a buffer, or null.
void* in_place(const Message& message, const std::vector<Tensor>& tensors);

/// The bytes of the longest message.
std::int64_t longest_bytes(const std::vector<Message>& messages);

}  // namespace talweg::detail
