#include "dense/orthonormalize.hpp"

#include "core/launch.hpp"
#include "core/tensors.hpp"
#include "kernels/strided.hpp"

namespace talweg::detail {
namespace {

template <class To, class From>
struct Convert {
  DevicePointer<To> to;
  DevicePointer<From> from;
  double factor;

  KOKKOS_FUNCTION void operator()(std::int64_t i) const {
    to[i] = static_cast<To>(factor * from[i]);
  }
};

/// One step of modified Gram-Schmidt. It subtracts from each later row its component along row
/// `pivot`, and normalises row pivot + 1, which is then final. One thread takes a whole row.
struct Eliminate {
  DevicePointer<double> matrix;
  std::int64_t columns, pivot;

  KOKKOS_FUNCTION double dot(const double* a, const double* b) const {
    constexpr int lanes = 8;
    double lane[lanes] = {};
    std::int64_t j = 0;
    for (; j + lanes <= columns; j += lanes) {
      for (int k = 0; k < lanes; ++k) lane[k] += a[j + k] * b[j + k];
    }
    double sum = 0;
    for (; j < columns; ++j) sum += a[j] * b[j];
    for (const double part : lane) sum += part;
    return sum;
  }

  KOKKOS_FUNCTION void operator()(std::int64_t later) const {
    double* row = &matrix[(pivot + 1 + later) * columns];
    if (pivot >= 0) {
      const double* unit = &matrix[pivot * columns];
      const double component = dot(unit, row);
      for (std::int64_t j = 0; j < columns; ++j) row[j] -= component * unit[j];
    }
    if (later > 0) return;
    const double norm = sqrt(dot(row, row));
    for (std::int64_t j = 0; j < columns && norm > 0; ++j) row[j] /= norm;
  }
};

}  // namespace

void orthonormalize_rows(const Executor& executor, const Tensor& matrix, double gain) {
  const std::string label = "talweg::orthonormalize";
  const Tensor work = executor.allocate(label, ScalarType::float64, matrix.shape);
  const auto doubles = elements_of<double>(work);
  const std::int64_t rows = matrix.shape[0];
  with_real_type(matrix.type, [&](auto zero) {
    using T = decltype(zero);
    launch(executor, label, matrix.size(), Convert<double, T>{doubles, elements_of<T>(matrix), 1});
    // The second pass removes the rounding errors of the first, however ill-conditioned the rows
    // are.
    for (int pass = 0; pass < 2; ++pass) {
      for (std::int64_t pivot = -1; pivot + 1 < rows; ++pivot) {
        launch(executor, label, pivot < 0 ? 1 : rows - pivot - 1,
               Eliminate{doubles, matrix.shape[1], pivot});
      }
    }
    launch(executor, label, matrix.size(),
           Convert<T, double>{elements_of<T>(matrix), doubles, gain});
  });
  executor.fence();
}

}  // namespace talweg::detail
