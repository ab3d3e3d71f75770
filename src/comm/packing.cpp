#include "comm/packing.hpp"

namespace talweg::detail {

Copier make_packer(const Executor& executor, const std::vector<Part>& parts,
                   const std::vector<Tensor>& tensors, ScalarType type, void* buffer,
                   Direction direction) {
  const bool packs = direction == Direction::into_buffer;
  Sweep::Builder segments;
  for (std::int64_t i = 0; i < length(parts); ++i) {
    const Tensor& tensor = tensors[parts[i].item];
    for (const auto& [region, dense] :
         dense_patches(tensor, parts[i].interval(), advance(buffer, type, parts[i].offset))) {
      const Tensor own = has_data(tensor) ? slice(tensor, region) : dense;
      segments.add(i, {packs ? dense : own, packs ? own : dense});
    }
  }
  return {executor, packs ? "talweg::pack" : "talweg::unpack", type, std::move(segments),
          length(parts)};
}

void* in_place(const Message& message, const std::vector<Tensor>& tensors) {
  const Tensor& tensor = tensors[message.parts[0].item];
  if (message.parts.size() > 1 || !has_data(tensor) || !is_row_major(tensor)) return nullptr;
  return advance(tensor.data, message.type, message.parts[0].begin);
}

std::int64_t longest_bytes(const std::vector<Message>& messages) {
  std::int64_t longest = 0;
  for (const Message& message : messages)
    longest = std::max(longest, message.count * size_of(message.type));
  return longest;
}

}  // namespace talweg::detail
