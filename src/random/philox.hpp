#pragma once

#include <Kokkos_Macros.hpp>

#include <cstdint>

namespace talweg::detail {

/// A block of 128 bits: the counter or the output of Philox.
struct Words {
  std::uint32_t word[4];
};

/// Philox4x32-10 (Salmon et al. 2011, "Parallel random numbers: as easy as 1, 2, 3").
KOKKOS_INLINE_FUNCTION Words philox(Words counter, std::uint32_t key0, std::uint32_t key1) {
  for (int round = 0; round < 10; ++round, key0 += 0x9e3779b9U, key1 += 0xbb67ae85U) {
    const std::uint64_t a = std::uint64_t{0xd2511f53U} * counter.word[0];
    const std::uint64_t b = std::uint64_t{0xcd9e8d57U} * counter.word[2];
    counter = {{static_cast<std::uint32_t>(b >> 32U) ^ counter.word[1] ^ key0,
                static_cast<std::uint32_t>(b),
                static_cast<std::uint32_t>(a >> 32U) ^ counter.word[3] ^ key1,
                static_cast<std::uint32_t>(a)}};
  }
  return counter;
}

/// The sequence of random blocks for one seed. TensorFlow's stateless operations draw the same
/// sequence.
class Stream {
 public:
  Stream(std::int64_t seed0, std::int64_t seed1)
      : mixed_(philox(counter(static_cast<std::uint64_t>(seed0), static_cast<std::uint64_t>(seed1)),
                      0x3ec8f720U, 0x02461e29U)) {}

  /// Returns the block at position group·2^shift + within. The position is computed in 128 bits.
  KOKKOS_FUNCTION Words at(std::uint64_t group, unsigned shift = 0,
                           std::uint64_t within = 0) const {
    const std::uint64_t high = mixed_.word[2] | std::uint64_t{mixed_.word[3]} << 32U;
    return philox(
        counter((group << shift) + within, high + (shift > 0 ? group >> (64 - shift) : 0)),
        mixed_.word[0], mixed_.word[1]);
  }

  /// The stream for element indices that have wrapped around 2⁶⁴ `lap` times.
  KOKKOS_FUNCTION Stream on_lap(std::uint64_t lap) const {
    Stream later = *this;
    later.mixed_.word[3] += static_cast<std::uint32_t>(lap);
    return later;
  }

 private:
  KOKKOS_FUNCTION static Words counter(std::uint64_t low, std::uint64_t high) {
    return {{static_cast<std::uint32_t>(low), static_cast<std::uint32_t>(low >> 32U),
             static_cast<std::uint32_t>(high), static_cast<std::uint32_t>(high >> 32U)}};
  }

  Words mixed_;
};

}  // namespace talweg::detail
