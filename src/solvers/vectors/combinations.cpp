// Sums and dot products of whole Vectors, for work that needs no pass of its own.

#include "solvers/vectors/entries.hpp"

namespace talweg::detail {
namespace {

struct CombineVectors {
  int to, count;
  int vectors[4];
  double coefficients[4];

  template <class Entries>
  KOKKOS_FORCEINLINE_FUNCTION void operator()(const Entries& entries) const {
    auto sum = entries.all(0);
    for (int k = 0; k < count; ++k) {
      const auto term = entries.read(vectors[k]);
      for (int i = 0; i < entries.size; ++i) sum[i] += coefficients[k] * term[i];
    }
    entries.write(to, sum);
  }
};

struct MultiplyVectors {
  int count;
  int first[4], second[4];

  template <class Entries>
  KOKKOS_FORCEINLINE_FUNCTION void operator()(const Entries& entries) const {
    for (int k = 0; k < count; ++k) {
      const auto a = entries.read(first[k]);
      const auto b = entries.read(second[k]);
      entries.add(k, [&](int i) { return a[i] * b[i]; });
    }
  }
};

}  // namespace

void Vectors::combine(std::int64_t to, std::initializer_list<Term> terms) {
  static const std::string label = "talweg::vectors::combine";
  CombineVectors pass{static_cast<int>(to), 0, {}, {}};
  for (const Term& term : terms) {
    pass.vectors[pass.count] = static_cast<int>(term.vector);
    pass.coefficients[pass.count++] = term.coefficient;
  }
  run(label, pass);
}

void Vectors::queue_dot(std::int64_t first, std::int64_t second, double& result) {
  dots_.push_back({first, second, &result});
}

double Vectors::dot(std::int64_t first, std::int64_t second) {
  static const std::string label = "talweg::vectors::dots";
  double result = 0;
  queue_dot(first, second, result);
  MultiplyVectors pass{};
  for (const QueuedDot& queued : dots_) {
    pass.first[pass.count] = static_cast<int>(queued.first);
    pass.second[pass.count++] = static_cast<int>(queued.second);
  }
  run(label, pass, pass.count);
  for (int k = 0; k < pass.count; ++k) *dots_[k].result = sum(k);
  dots_.clear();
  return result;
}

}  // namespace talweg::detail
