#pragma once

// How a GPU team walks its share of a Sweep. Neighbouring threads take neighbouring elements.

#include <cstdint>
#include <type_traits>
#include <utility>

#include "core/launch.hpp"
#include "kernels/sweep.hpp"

namespace talweg::detail {

/// The elements that one thread loads or stores with one instruction. A GPU reaches its bandwidth
/// only with enough bytes in flight, and 16 are the most that an instruction moves.
template <class T>
struct alignas(16) Pack {
  static constexpr int size = 16 / sizeof(T);
  T element[size];
};

/// Whether `Op` takes its operand number `Which` by reference, and so may write it.
template <class Op, std::size_t Which, class Each = std::make_index_sequence<Op::operands>>
struct Writes;

template <class Op, std::size_t Which, std::size_t... K>
struct Writes<Op, Which, std::index_sequence<K...>> {
  using T = typename Op::Scalar;
  static constexpr bool value =
      !std::is_invocable_v<const Op&, std::conditional_t<K == Which, T, T&>...>;
};

/// Calls `body` on element `index` of a segment in any layout.
template <class Op, class Body, std::size_t... K>
KOKKOS_FORCEINLINE_FUNCTION auto apply_at(Body& body, const SweepView& sweep, std::int64_t segment,
                                          std::int64_t index, std::index_sequence<K...>) {
  const auto run = sweep.run_at<typename Op::Scalar, Op::operands>(segment, index, index + 1);
  return body(*run.first[K]...);
}

template <class Op, std::size_t K, class T>
KOKKOS_FORCEINLINE_FUNCTION void store_if_written(T* to, const Pack<T>& pack) {
  if constexpr (Writes<Op, K>::value) *reinterpret_cast<Pack<T>*>(to) = pack;
}

/// Calls `body` on `count` consecutive elements, from `first` on. It takes them a Pack at a time
/// wherever all the operands reach a boundary of 16 bytes together.
template <class Op, class T, class Body, std::size_t... K>
KOKKOS_FORCEINLINE_FUNCTION void loop_over_dense(const Team& team, T* const (&first)[Op::operands],
                                                 int count, Body& body, std::index_sequence<K...>) {
  constexpr int width = Pack<T>::size;
  const auto lead = reinterpret_cast<std::uintptr_t>(first[0]);
  const bool in_step = ((lead ^ reinterpret_cast<std::uintptr_t>(first[K])) | ...) % 16 == 0;
  const int head = static_cast<int>((16 - lead % 16) % 16 / sizeof(T));
  const int packed = in_step && count > head ? (count - head) / width * width : 0;
  const int rank = team.team_rank();
  const int threads = team.team_size();
  for (int i = head + rank * width; i < head + packed; i += threads * width) {
    Pack<T> packs[] = {*reinterpret_cast<const Pack<T>*>(first[K] + i)...};
    for (int j = 0; j < width; ++j) body(packs[K].element[j]...);
    (store_if_written<Op, K>(first[K] + i, packs[K]), ...);
  }
  for (int rest = rank; rest < count - packed; rest += threads) {
    const int i = rest < head ? rest : rest + packed;
    body(first[K][i]...);
  }
}

/// Calls `body`, which has the operands of `Op`, on each element of a share.
template <class Op, class Body, std::size_t... K>
KOKKOS_FORCEINLINE_FUNCTION void loop_over_share(const Team& team, const SweepView& sweep,
                                                 const SweepView::Share& share, Body& body,
                                                 std::index_sequence<K...> each) {
  using T = typename Op::Scalar;
  const int count = static_cast<int>(share.to - share.from);
  if (sweep.segments[share.segment].geometry < 0) {
    T* const first[] = {static_cast<T*>(sweep.operands[share.segment * Op::operands + K]) +
                        share.from...};
    loop_over_dense<Op>(team, first, count, body, each);
    return;
  }
  for (int i = team.team_rank(); i < count; i += team.team_size())
    apply_at<Op>(body, sweep, share.segment, share.from + i, each);
}

}  // namespace talweg::detail
