#include "kernels/inspect.hpp"

#include <limits>

#include "core/hash.hpp"
#include "kernels/strided.hpp"
#include "kernels/sum_each.hpp"

namespace talweg::detail {
namespace {

template <class Word>
struct Checksum {
  DevicePointer<Word> words;
  Strided layout;

  KOKKOS_FUNCTION void operator()(std::int64_t index, std::uint64_t& sum) const {
    sum += checksum_term(words[layout.offset(index)], index);
  }
};

/// Sum 0 counts the NaNs, and sum 1 counts all values that are not finite.
template <class T>
struct CountNonFinite {
  using Scalar = T;
  static constexpr int operands = 1;
  static constexpr int sums = 2;
  T largest = std::numeric_limits<T>::max();

  KOKKOS_FUNCTION TermsToSquare<T, 2> operator()(T value) const {
    const T size = fabs(value);
    return {{size >= 0 ? T(0) : T(1), size <= largest ? T(0) : T(1)}};
  }
};

template <class T>
struct CountEmpty {
  using Scalar = T;
  static constexpr int operands = 2;
  static constexpr int sums = 1;
  T largest = std::numeric_limits<T>::max();

  KOKKOS_FUNCTION TermsToSquare<T, 1> operator()(T lower, T upper) const {
    return {{lower <= upper && lower <= largest && upper >= -largest ? T(0) : T(1)}};
  }
};

template <template <class> class Op>
Sums sum_once(const Executor& executor, const std::string& label,
              const std::vector<Tensor>& operands) {
  const Sweep sweep = Sweep::single(executor, operands);
  Sums sums(executor, sweep, 1, Op<float>::sums);
  with_real_type(operands.front().type, [&](auto zero) {
    const Operations<Op<decltype(zero)>> operations(executor, 1);
    sum_each(executor, label, sweep, operations, sums);
    sums.wait();
  });
  return sums;
}

}  // namespace

std::uint64_t checksum(const Executor& executor, const Tensor& tensor) {
  return with_word_type(tensor.type, [&](auto word) {
    using Word = decltype(word);
    return launch_sum(executor, "talweg::checksum", tensor.size(),
                      Checksum<Word>{elements_of<Word>(tensor), Strided(tensor)});
  });
}

Finiteness finiteness(const Executor& executor, const Tensor& tensor) {
  const Sums counts = sum_once<CountNonFinite>(executor, "talweg::count_nonfinite", {tensor});
  if (counts.of(0, 0) > 0) return Finiteness::has_nan;
  return counts.of(0, 1) > 0 ? Finiteness::has_inf : Finiteness::finite;
}

std::int64_t count_empty_intervals(const Executor& executor, const Tensor& lower,
                                   const Tensor& upper) {
  const Sums count = sum_once<CountEmpty>(executor, "talweg::check_bounds", {lower, upper});
  return static_cast<std::int64_t>(count.of(0));
}

}  // namespace talweg::detail
