#include "core/footprints.hpp"

#include <algorithm>
#include <cstdlib>
#include <functional>
#include <numeric>
#include <vector>

#include "core/tensors.hpp"

namespace talweg::detail {
namespace {

/// The multiples 0, step, …, last·step.
struct Multiples {
  std::int64_t step;
  std::int64_t last;
};

/// Whether `target` can be written as a sum of one multiple from each of terms[first…]. The terms
/// must be sorted by decreasing step.
bool is_sum(const std::vector<Multiples>& terms, std::size_t first, std::int64_t target) {
  if (first == terms.size()) return target == 0;
  std::int64_t rest = 0;
  std::int64_t divisor = terms[first].step;
  for (std::size_t i = first + 1; i < terms.size(); ++i) {
    rest += terms[i].step * terms[i].last;
    divisor = std::gcd(divisor, terms[i].step);
  }
  if (target % divisor != 0) return false;
  const auto [step, last] = terms[first];
  for (std::int64_t k = std::min(last, target / step); k >= 0 && target - k * step <= rest; --k) {
    if (is_sum(terms, first + 1, target - k * step)) return true;
  }
  return false;
}

}  // namespace

// Measure addresses in words, the smaller of the two element sizes. Take the offset of a word of
// `a` up from a's lowest word, and the offset of a word of `b` down from b's highest. The two words
// are the same exactly when those offsets add up to the distance from a's lowest word to b's
// highest. Each offset is a sum of multiples of strides, so is_sum decides the question.
bool overlap(const Tensor& a, const Tensor& b) {
  if (a.size() == 0 || b.size() == 0) return false;
  const Footprints::Span span_a = Footprints::span_of(a);
  const Footprints::Span span_b = Footprints::span_of(b);
  if (span_a.end <= span_b.begin || span_b.end <= span_a.begin) return false;

  const std::int64_t word = std::min(size_of(a.type), size_of(b.type));
  std::map<std::int64_t, std::int64_t, std::greater<>> last_by_step;
  for (const Tensor* tensor : {&a, &b}) {
    const std::int64_t words = size_of(tensor->type) / word;
    last_by_step[1] += words - 1;
    for (int axis = 0; axis < tensor->rank(); ++axis) {
      last_by_step[std::abs(tensor->strides[axis]) * words] += tensor->shape[axis] - 1;
    }
  }
  std::vector<Multiples> terms;
  for (const auto& [step, last] : last_by_step) {
    if (step > 0 && last > 0) terms.push_back({step, last});
  }
  return is_sum(terms, 0, (span_b.end - span_a.begin) / word - 1);
}

Footprints::Span Footprints::span_of(const Tensor& tensor) {
  const auto address = static_cast<std::int64_t>(reinterpret_cast<std::intptr_t>(tensor.data));
  Span span{address, address + size_of(tensor.type)};
  for (int axis = 0; axis < tensor.rank(); ++axis) {
    const std::int64_t reach = tensor.strides[axis] * (tensor.shape[axis] - 1);
    (reach < 0 ? span.begin : span.end) += reach * size_of(tensor.type);
  }
  return span;
}

Footprints::Members& Footprints::size_class_of(Span span) {
  std::int64_t longest = 1;
  while (longest < span.end - span.begin) longest *= 2;
  return by_length_[longest];
}

void Footprints::insert(const Tensor& tensor) {
  if (!tensor || tensor.size() == 0) return;
  const Span span = span_of(tensor);
  size_class_of(span).emplace(span.begin, &tensor);
}

void Footprints::erase(const Tensor& tensor) {
  if (!tensor || tensor.size() == 0) return;
  const Span span = span_of(tensor);
  Members& members = size_class_of(span);
  const auto [first, last] = members.equal_range(span.begin);
  const auto found =
      std::find_if(first, last, [&](auto member) { return member.second == &tensor; });
  if (found != last) members.erase(found);
}

}  // namespace talweg::detail
