#pragma once

#include <cstdint>
#include <map>

#include <talweg/tensor.hpp>

namespace talweg::detail {

/// Whether two tensors share a byte. Interleaved tensors, such as two columns of one matrix, do
/// not. Both must have passed check_tensor.
bool overlap(const Tensor& a, const Tensor& b);

/// A set of tensors that can be searched for memory overlaps. It stores pointers, so a Tensor must
/// not move or change while it is in the set.
class Footprints {
 public:
  void insert(const Tensor& tensor);
  void erase(const Tensor& tensor);

  /// Returns a member that shares a byte with `tensor` and for which `counts(member)` is true, or
  /// null if there is none.
  template <class Predicate>
  const Tensor* find_overlap(const Tensor& tensor, Predicate counts) const {
    if (tensor.size() == 0) return nullptr;
    const Span span = span_of(tensor);
    for (const auto& [longest, members] : by_length_) {
      const auto last = members.lower_bound(span.end);
      for (auto at = members.upper_bound(span.begin - longest); at != last; ++at) {
        if (counts(*at->second) && overlap(*at->second, tensor)) return at->second;
      }
    }
    return nullptr;
  }

  /// The addresses from a tensor's lowest byte to one past its highest.
  struct Span {
    std::int64_t begin, end;
  };
  static Span span_of(const Tensor& tensor);

 private:
  /// Tensors, keyed by the address of their lowest byte.
  using Members = std::multimap<std::int64_t, const Tensor*>;

  Members& size_class_of(Span span);

  /// The members, grouped by the length of their span rounded up to a power of two. In each group,
  /// a search need only look that far below the start of the tensor it was given.
  std::map<std::int64_t, Members> by_length_;
};

}  // namespace talweg::detail
