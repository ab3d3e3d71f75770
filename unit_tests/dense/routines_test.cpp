#include "dense/basics.hpp"
#include "dense/bench.hpp"
#include "support/faulty_lapack.hpp"
#include "support/spy.hpp"

#ifdef TALWEG_ENABLE_KOKKOS_KERNELS
#include <KokkosKernels_config.h>
#endif

namespace test {
namespace {

using namespace talweg::detail;

TEST(Dense, ProductsMatchPlainLoops) {
  on_every_bench([](auto& bench, auto) {
    for (const auto& [m, n, k] :
         std::vector<std::array<int, 3>>{{1, 1, 1}, {4, 1, 3}, {1, 5, 2}, {3, 4, 1}, {17, 9, 33}}) {
      for (int flags = 0; flags < 4; ++flags) {
        const Matrix a = Matrix::random(m, k, 1);
        const Matrix b = Matrix::random(k, n, 2);
        const Matrix c = Matrix::random(m, n, 3);
        const auto operand = [&](const Matrix& x, bool flipped) {
          return bench.put({(flipped ? x.t() : x) * 2, flipped ? x.t() : x}).t(flipped);
        };
        const auto left = operand(a, flags % 2 == 1);
        const auto sum = bench.put({c, c});
        multiply(bench.worker, sum, left, operand(b, flags > 1), 0.5, -2);
        EXPECT_THAT(bench.get(sum, 1).values,
                    near((a * b * 0.5 + c * -2).values, 200 * bench.epsilon));
        const auto square = bench.put({Matrix(m, m, Values(m * m, nan)), Matrix(m, m)});
        gram(bench.worker, square, left, 0.25, 0);
        EXPECT_THAT(bench.get(square).lower().values,
                    near((a * a.t()).lower().values, 400 * bench.epsilon));
      }
    }
  });
}

TEST(Dense, ALargeGramMatrixIsMirrored) {
  Bench<double> bench(false);
  const Matrix a = Matrix::random(263, 2, 1);
  const auto c = bench.put({Matrix(263, 263)});
  full_gram(bench.worker, c, bench.put({a}));
  EXPECT_EQ(bench.get(c).values, (a * a.t()).values);
}

TEST(Dense, EigenvectorsOfKnownSpectra) {
  on_every_bench([](auto& bench, auto zero) {
    for (const Values& spectrum : std::vector<Values>{
             {3}, {0, 0, 0}, {-1, 2}, {0, 0, 0, 0, 1}, {1e-9, 1e-6, 1e-3, 0.5, 0.5, 1, 2}}) {
      const auto n = static_cast<std::int64_t>(spectrum.size());
      const Matrix a = Matrix::symmetric(spectrum, 4);
      const auto vectors = bench.put({Matrix::identity(n), a});
      const auto values = bench.put({Matrix(1, n), Matrix(1, n)});
      bench.worker.template routines<decltype(zero)>().eigen(bench.worker, vectors, values);
      const Matrix u = bench.get(vectors, 1);
      EXPECT_THAT(bench.get(values, 1).values, near(spectrum, 30 * bench.epsilon));
      EXPECT_THAT((u * u.t()).values, near(Matrix::identity(n).values, 30 * bench.epsilon));
      EXPECT_THAT((u.t() * Matrix::diagonal(spectrum) * u).values,
                  near(a.values, 30 * bench.epsilon));
    }
  });
}

TEST(Dense, QrGivesOrthonormalRowsAtAnyRank) {
  on_every_bench([](auto& bench, auto zero) {
    const Matrix thin = Matrix::random(9, 2, 1);
    const std::vector<Matrix> inputs{Matrix::random(9, 9, 5), thin * thin.t(), Matrix(9, 9)};
    const auto batch = bench.put(inputs);
    bench.worker.template routines<decltype(zero)>().orthonormalize(bench.worker, batch);
    for (int b = 0; b < 3; ++b) {
      const Matrix q = bench.get(batch, b);
      const Matrix l = inputs[b] * q.t();
      EXPECT_THAT((q * q.t()).values, near(Matrix::identity(9).values, 30 * bench.epsilon));
      EXPECT_THAT(l.values, near(l.lower().values, 200 * bench.epsilon));
    }
  });
}

TEST(Dense, CholeskyFactorsOrSaysThatItCannot) {
  on_every_bench([](auto& bench, auto zero) {
    const Matrix a = Matrix::symmetric({0.1, 1, 2, 3, 4}, 2);
    const auto batch = bench.put({Matrix::symmetric({-1, 1, 2, 3, 4}, 2), a});
    bench.worker.template routines<decltype(zero)>().cholesky(bench.worker, batch);
    const Matrix l = bench.get(batch, 1).lower();
    EXPECT_TRUE(std::isnan(bench.get(batch, 0)(4, 4)));
    EXPECT_THAT((l * l.t()).values, near(a.values, 30 * bench.epsilon));
  });
}

#ifdef KOKKOSKERNELS_ENABLE_TPL_BLAS
TEST(Dense, LargeBlocksReachTheBlasThroughKokkosKernels) {
  if (!uses_lapack()) GTEST_SKIP() << "this run does not use the host's BLAS";
  for (const ScalarType type : real_types) {
    const auto regions = [&](const std::string& library) {
      Optimizer optimizer(Space(), "method=shampoo graft=none dense_library=" + library);
      optimizer.add("w", Field({256, 250}, type), Field({256, 250}, type));
      return kokkos_calls([&] { optimizer.step(); }).regions;
    };
    const auto is_vendor_call = testing::StartsWith("KokkosBlas::gemm[TPL_BLAS");
    EXPECT_THAT(regions("vendor"), testing::IsSupersetOf({is_vendor_call, is_vendor_call}));
    EXPECT_THAT(regions("portable"), testing::Each(testing::StartsWith("talweg::")));
  }
}
#endif

}  // namespace
}  // namespace test
