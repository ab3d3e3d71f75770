#include "command/formats/encoding.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "core/narrowing.hpp"

namespace talweg::command {
namespace {

template <class T>
T load(const std::byte* bytes, std::int64_t index) {
  T value;
  std::memcpy(&value, bytes + index * sizeof(T), sizeof(T));
  return value;
}

/// A number of 16 bits, with a sign, an exponent, and that many bits of fraction.
double widen(std::uint16_t bits, int fraction_bits) {
  const int largest = (1 << (15 - fraction_bits)) - 1;
  const int exponent = (bits >> fraction_bits) & largest;
  const int fraction = bits & ((1 << fraction_bits) - 1);
  double size = std::ldexp(fraction + (exponent > 0 ? 1 << fraction_bits : 0),
                           std::max(exponent, 1) - largest / 2 - fraction_bits);
  if (exponent == largest) size = fraction == 0 ? HUGE_VAL : std::nan("");
  return bits >> 15 != 0 ? -size : size;
}

double decode(Precision precision, const std::byte* bytes, std::int64_t index) {
  if (precision == Precision::float64) return load<double>(bytes, index);
  if (precision == Precision::float32) return load<float>(bytes, index);
  return widen(load<std::uint16_t>(bytes, index), precision == Precision::float16 ? 10 : 7);
}

void swap_bytes(std::vector<std::byte>& bytes, std::int64_t element) {
  for (auto at = bytes.begin(); at != bytes.end(); at += element) std::reverse(at, at + element);
}

}  // namespace

Encoding Encoding::of(ScalarType type, const Shape& shape) {
  return {size_of(type) == 4 ? Precision::float32 : Precision::float64, false, false, shape};
}

std::int64_t Encoding::element_bytes() const {
  return precision == Precision::float64 ? 8 : precision == Precision::float32 ? 4 : 2;
}

Interval EncodedArray::place_of(Interval run) const {
  return {run.begin * encoding_.element_bytes(), run.end * encoding_.element_bytes()};
}

bool EncodedArray::is_swapped() const {
  return encoding_.is_big_endian != (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__);
}

void EncodedArray::read(Interval run, void* elements) {
  const Interval place = place_of(run);
  if (!is_swapped() && encoding_.element_bytes() == size_of(type_))
    return get(place, static_cast<std::byte*>(elements));
  buffer_.resize(place.size());
  get(place, buffer_.data());
  if (is_swapped()) swap_bytes(buffer_, encoding_.element_bytes());
  with_real_type(type_, [&](auto zero) {
    using T = decltype(zero);
    for (std::int64_t i = 0; i < run.size(); ++i)
      static_cast<T*>(elements)[i] = narrowed<T>(decode(encoding_.precision, buffer_.data(), i));
  });
}

void EncodedArray::write(Interval run, const void* elements) {
  const Interval place = place_of(run);
  const auto* bytes = static_cast<const std::byte*>(elements);
  if (!is_swapped()) return put(place, bytes);
  buffer_.assign(bytes, bytes + place.size());
  swap_bytes(buffer_, encoding_.element_bytes());
  put(place, buffer_.data());
}

}  // namespace talweg::command
