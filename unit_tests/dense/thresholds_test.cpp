// Every library changes its algorithm at some sizes, and for a batch. These tests go to both sides
// of each such threshold. They check products with a few vectors, which takes n² work.

#include "dense/bench.hpp"
#include "dense/jacobi.hpp"
#include "dense/substitution.hpp"
#include "dense/vendor.hpp"

namespace test {
namespace {

using namespace talweg::detail;

class DenseThresholds : public testing::TestWithParam<std::int64_t> {
 protected:
  /// Calls `check(bench, routines, matrices)` for a single matrix, and for a batch.
  template <class Check>
  static void on_one_and_on_two(const Check& check) {
    on_every_bench([&](auto& bench, auto zero) {
      auto& routines = bench.worker.template routines<decltype(zero)>();
      check(bench, routines, std::vector{positive_definite(1)});
      check(bench, routines, std::vector{positive_definite(2), positive_definite(3)});
    });
  }

  /// The eigenvalues are between about 1 and 3.
  static Matrix positive_definite(std::uint64_t seed) {
    const std::int64_t n = GetParam();
    const Matrix noise = Matrix::random(n, n, seed);
    return (noise + noise.t()) * (0.3 / std::sqrt(n)) + Matrix::identity(n) * 2;
  }

  static Matrix probes() { return Matrix::random(2, GetParam(), 9); }

  static auto near_to(const Matrix& expected, double epsilon) {
    return near(expected.values, 30 * static_cast<double>(GetParam()) * epsilon);
  }
};

TEST_P(DenseThresholds, Eigenvectors) {
  on_one_and_on_two([](auto& bench, auto& routines, const std::vector<Matrix>& inputs) {
    const auto vectors = bench.put(inputs);
    const auto values = bench.put(std::vector(inputs.size(), Matrix(1, GetParam())));
    routines.eigen(bench.worker, vectors, values);
    const Matrix u = bench.get(vectors, vectors.count - 1);
    const Values spectrum = bench.get(values, vectors.count - 1).values;
    EXPECT_TRUE(std::is_sorted(spectrum.begin(), spectrum.end()));
    EXPECT_THAT((probes() * u * u.t()).values, near_to(probes(), bench.epsilon));
    EXPECT_THAT((probes() * u * inputs.back()).values,
                near_to(probes() * Matrix::diagonal(spectrum) * u, bench.epsilon));
  });
}

TEST_P(DenseThresholds, Qr) {
  on_one_and_on_two([](auto& bench, auto& routines, const std::vector<Matrix>& inputs) {
    const auto batch = bench.put(inputs);
    routines.orthonormalize(bench.worker, batch);
    const Matrix q = bench.get(batch, batch.count - 1);
    EXPECT_THAT((probes() * q * q.t()).values, near_to(probes(), bench.epsilon));
    // A mix of A's first rows has no component along Q's later rows.
    for (const std::int64_t first_rows : {GetParam() / 2, GetParam() - 1}) {
      Matrix mix = Matrix::random(1, GetParam(), 4);
      std::fill(mix.values.begin() + first_rows, mix.values.end(), 0);
      const Values components = (mix * inputs.back() * q.t()).values;
      EXPECT_THAT(Values(components.begin() + first_rows, components.end()),
                  near_to(Matrix(1, GetParam() - first_rows), bench.epsilon));
    }
  });
}

TEST_P(DenseThresholds, InverseByCholesky) {
  on_one_and_on_two([](auto& bench, auto& routines, const std::vector<Matrix>& inputs) {
    const auto batch = bench.put(inputs);
    routines.cholesky(bench.worker, batch);
    routines.invert_cholesky(bench.worker, batch);
    Matrix half = bench.get(batch, batch.count - 1).lower();
    for (std::int64_t i = 0; i < half.rows; ++i) half(i, i) /= 2;
    EXPECT_THAT((probes() * (half + half.t()) * inputs.back()).values,
                near_to(probes(), bench.epsilon));
  });
}

TEST_P(DenseThresholds, Substitution) {
  on_one_and_on_two([](auto& bench, auto& routines, const std::vector<Matrix>& inputs) {
    const auto batch = bench.put(inputs);
    if constexpr (std::is_same_v<decltype(batch), const Matrices<double>>) {
      const Matrix right = Matrix::random(1, GetParam(), 5);
      const auto rows = bench.put(std::vector(inputs.size(), right));
      routines.cholesky(bench.worker, batch);
      solve_with_factor(bench.worker, batch, rows);
      EXPECT_THAT((bench.get(rows, rows.count - 1) * inputs.back()).values,
                  near_to(right, bench.epsilon));
    }
  });
}

TEST(Dense, ABatchIsSplitUntilTheLibraryTakesItAndItsWorkspaceFits) {
  const auto each_needs = [](Index bytes, Index most) {
    return [=](Index count) { return count <= most ? std::optional(count * bytes) : std::nullopt; };
  };
  EXPECT_EQ(vendor::matrices_per_call(300, each_needs(1, 300)), 300);
  EXPECT_EQ(vendor::matrices_per_call(32768, each_needs(1, 20000)), 16384);
  EXPECT_EQ(vendor::matrices_per_call(32768, each_needs(library_workspace / 300, 20000)), 256);
  EXPECT_EQ(vendor::matrices_per_call(7, each_needs(2 * library_workspace, 7)), 1);
}

// The thresholds are the Householder panel and cuSOLVER's small Jacobi kernel at 32, its batched
// routines at 128, and the Jacobi crews.
INSTANTIATE_TEST_SUITE_P(Sides, DenseThresholds,
                         testing::Values(32, 33, 128, 129, jacobi_crew_side, jacobi_crew_side + 1),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace test
