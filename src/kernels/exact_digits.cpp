#include "kernels/exact_digits.hpp"

#include <cmath>
#include <limits>

namespace talweg::detail {

ExactSum& ExactSum::operator+=(const ExactSum& other) {
  for (int i = 0; i < size; ++i) digits[i] += other.digits[i];
  return *this;
}

void ExactSum::carry() {
  constexpr std::int64_t base = std::int64_t{1} << 32;
  for (int i = 0; i + 1 < places; ++i) {
    const std::int64_t kept = digits[i] & (base - 1);
    digits[i + 1] += (digits[i] - kept) / base;
    digits[i] = kept;
  }
}

double ExactSum::rounded() const {
  using Limits = std::numeric_limits<double>;
  const bool up = digits[infinities] > 0;
  const bool down = digits[negative_infinities] > 0;
  if (digits[nans] > 0 || (up && down)) return Limits::quiet_NaN();
  if (up || down) return up ? Limits::infinity() : -Limits::infinity();

  ExactSum magnitude = *this;
  magnitude.carry();
  const bool negative = magnitude.digits[places - 1] < 0;
  if (negative) {
    for (std::int64_t& digit : magnitude.digits) digit = -digit;
    magnitude.carry();
  }
  // Keep the leading 63 bits, and set the lowest of them if any dropped bit is set (a sticky bit).
  // The one conversion to double then rounds correctly.
  std::uint64_t leading = 0;
  int exponent = 32 * places - 1074;
  for (int i = places - 1; i >= 0; --i) {
    const auto digit = static_cast<std::uint64_t>(magnitude.digits[i]);
    unsigned room = leading >> 62U == 0 ? 32 : 0;
    while (room > 0 && leading >> (63 - room) != 0) --room;
    const bool dropped = (digit << room & 0xffffffffU) != 0;
    leading = leading << room | digit >> (32 - room) | (dropped ? 1 : 0);
    exponent -= static_cast<int>(room);
  }
  const double size_of_sum = std::ldexp(static_cast<double>(leading), exponent);
  return negative ? -size_of_sum : size_of_sum;
}

}  // namespace talweg::detail
