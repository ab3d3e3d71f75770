#pragma once

#include <Kokkos_Macros.hpp>

#include <cstdint>
#include <cstring>
#include <string_view>

// Checkpoints store these hashes (docs/checkpoint-format.md), so their definitions are frozen.

namespace talweg::detail {

/// SplitMix64's output function: a bijection in which every input bit affects every output bit.
KOKKOS_INLINE_FUNCTION constexpr std::uint64_t mix(std::uint64_t z) {
  z = (z ^ (z >> 30U)) * 0xbf58476d1ce4e5b9ULL;
  z = (z ^ (z >> 27U)) * 0x94d049bb133111ebULL;
  return z ^ (z >> 31U);
}

/// One element's term in the checksum of an array. The checksum is the sum of the terms modulo
/// 2⁶⁴, so pieces can be summed in any order, on any ranks.
KOKKOS_INLINE_FUNCTION constexpr std::uint64_t checksum_term(std::uint64_t bits,
                                                             std::int64_t index) {
  return mix(bits + 0x9e3779b97f4a7c15ULL * static_cast<std::uint64_t>(index + 1));
}

/// A hash of a sequence of 64-bit words. It detects accidental changes, and is not cryptographic.
class Hash {
 public:
  Hash& word(std::uint64_t bits) {
    state_ = checksum_term(state_ ^ bits, 0);
    return *this;
  }

  Hash& integer(std::int64_t value) { return word(static_cast<std::uint64_t>(value)); }

  Hash& real(double value) {
    std::uint64_t bits = 0;
    std::memcpy(&bits, &value, sizeof bits);
    return word(bits);
  }

  Hash& text(std::string_view characters) {
    word(characters.size());
    for (const char c : characters) word(static_cast<unsigned char>(c));
    return *this;
  }

  std::uint64_t value() const { return state_; }

 private:
  std::uint64_t state_ = 0;
};

}  // namespace talweg::detail
