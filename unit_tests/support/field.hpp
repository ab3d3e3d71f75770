#pragma once

#include <gmock/gmock.h>

#include <cstdint>
#include <limits>
#include <vector>

#include "support/world.hpp"

namespace test {

using Values = std::vector<double>;
using talweg::ErrorCode;
using talweg::Optimizer;
using talweg::ScalarType;
using talweg::Shape;

inline constexpr double nan = std::numeric_limits<double>::quiet_NaN();
inline constexpr double inf = std::numeric_limits<double>::infinity();
inline constexpr ScalarType real_types[] = {ScalarType::float32, ScalarType::float64};

enum class Layout {
  right,
  left,
  ghosted,   ///< row-major, inside a halo
  gapped,    ///< column-major, taking every other element
  reversed,  ///< with negative strides
};
inline constexpr Layout layouts[] = {Layout::right, Layout::left, Layout::ghosted, Layout::gapped,
                                     Layout::reversed};

/// An array in the default execution space, read and written in logical, row-major order. Whatever
/// lies between its elements is filled with a NaN.
class Field {
 public:
  explicit Field(const Shape& shape, ScalarType type = ScalarType::float64,
                 Layout layout = Layout::right);

  /// A vector of doubles.
  static Field of(const Values& values);

  const Field& set(const Values& values) const;
  const Field& fill(double value) const { return set(Values(offsets_.size(), value)); }
  Values get() const;
  bool gaps_untouched() const;

  std::int64_t size() const { return tensor_.size(); }
  const talweg::Tensor& tensor() const { return tensor_; }
  operator const talweg::Tensor&() const { return tensor_; }

 private:
  std::vector<std::uint32_t> download() const;
  void upload(const std::vector<std::uint32_t>& words) const;

  std::int64_t word_count_;
  std::vector<std::int64_t> offsets_;
  talweg::Tensor tensor_;
};

/// Multiples of 2⁻¹⁰ in [−2, 2], which floats hold, and sum over a few ranks, exactly.
Values random_values(std::int64_t count, std::uint64_t seed);

inline auto near(const Values& expected, double tolerance) {
  return testing::Pointwise(testing::DoubleNear(tolerance), expected);
}

/// Whether `work` throws a talweg::Error with this code, whose text holds each of `words`.
testing::AssertionResult fails(const std::function<void()>& work, ErrorCode code,
                               const std::vector<std::string>& words = {});

}  // namespace test

#define EXPECT_FAILS(statement, code, ...) \
  EXPECT_TRUE(test::fails([&] { statement; }, talweg::ErrorCode::code, {__VA_ARGS__}))
