#pragma once

#include <cstdint>
#include <map>

#include <talweg/tensor.hpp>

namespace talweg::detail {

/// Whether two checked tensors share a byte. Interleaved ones, such as two columns, do not.
bool overlap(const Tensor& a, const Tensor& b);

/// A set of tensors that can be searched by address. They must stay put while they are in it.
class Footprints {
 public:
  void insert(const Tensor& tensor);
  void erase(const Tensor& tensor);

  /// A member that shares a byte with `tensor` and that `counts` accepts, or null.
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
  using Members = std::multimap<std::int64_t, const Tensor*>;

  Members& members_like(Span span);

  /// Keyed by a power of two that bounds the members' spans, so a search looks only nearby.
  std::map<std::int64_t, Members> by_length_;
};

}  // namespace talweg::detail
