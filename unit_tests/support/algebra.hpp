#pragma once

// Plain sequential linear algebra in double, to check the library against.

#include <cmath>

#include "support/field.hpp"

namespace test {

struct Matrix {
  std::int64_t rows, columns;
  Values values;

  Matrix(std::int64_t m, std::int64_t n, Values given = {})
      : rows(m), columns(n), values(std::move(given)) {
    values.resize(m * n);
  }

  static Matrix random(std::int64_t m, std::int64_t n, std::uint64_t seed) {
    return {m, n, random_values(m * n, seed)};
  }

  static Matrix diagonal(const Values& entries) {
    const auto n = static_cast<std::int64_t>(entries.size());
    Matrix made(n, n);
    for (std::int64_t i = 0; i < n; ++i) made(i, i) = entries[i];
    return made;
  }

  static Matrix identity(std::int64_t n) { return diagonal(Values(n, 1)); }

  /// A product of three reflections.
  static Matrix orthogonal(std::int64_t n, std::uint64_t seed) {
    Matrix q = identity(n);
    for (std::uint64_t k = 0; k < 3; ++k) {
      const Matrix v = random(n, 1, seed * 3 + k);
      q = q + (q * v) * v.t() * (-2 / (v.t() * v)(0, 0));
    }
    return q;
  }

  /// With these eigenvalues, and eigenvectors that depend only on the seed.
  static Matrix symmetric(const Values& spectrum, std::uint64_t seed) {
    const Matrix q = orthogonal(static_cast<std::int64_t>(spectrum.size()), seed);
    return q * diagonal(spectrum) * q.t();
  }

  double& operator()(std::int64_t r, std::int64_t c) { return values[r * columns + c]; }
  double operator()(std::int64_t r, std::int64_t c) const { return values[r * columns + c]; }

  Matrix t() const {
    Matrix made(columns, rows);
    for (std::int64_t i = 0; i < rows * columns; ++i) made(i % columns, i / columns) = values[i];
    return made;
  }

  Matrix lower() const {
    Matrix made = *this;
    for (std::int64_t i = 0; i < rows * columns; ++i)
      made.values[i] = i % columns > i / columns ? 0 : values[i];
    return made;
  }

  Matrix operator*(const Matrix& right) const {
    Matrix made(rows, right.columns);
    for (std::int64_t i = 0; i < rows * columns; ++i) {
      for (std::int64_t c = 0; c < right.columns; ++c)
        made(i / columns, c) += values[i] * right(i % columns, c);
    }
    return made;
  }

  Matrix operator*(double factor) const {
    Matrix made = *this;
    for (double& value : made.values) value *= factor;
    return made;
  }

  Matrix operator+(Matrix other) const {
    for (std::size_t i = 0; i < values.size(); ++i) other.values[i] += values[i];
    return other;
  }
};

inline Values mapped(Values values, const std::function<double(double)>& function) {
  for (double& value : values) value = function(value);
  return values;
}

}  // namespace test
