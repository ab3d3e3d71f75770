#include "dense/bench.hpp"
#include "dense/roots.hpp"
#include "dense/rounding.hpp"
#include "support/model.hpp"

namespace test {
namespace {

using namespace talweg::detail;

double rounded(double value, ProductPrecision precision) {
  return reinterpret_bits<float>(rounded_bits(static_cast<float>(value), precision));
}

double distance(const Values& a, const Values& b) {
  double sum = 0;
  for (std::size_t i = 0; i < a.size(); ++i) sum += (a[i] - b[i]) * (a[i] - b[i]);
  return std::sqrt(sum);
}

TEST(ReducedProducts, RoundToNearestEven) {
  for (const auto& [precision, spacing] :
       {std::pair{ProductPrecision::tf32, 0x1p-10}, std::pair{ProductPrecision::bf16, 0x1p-7}}) {
    EXPECT_EQ(rounded(1 + spacing, precision), 1 + spacing);
    EXPECT_EQ(rounded(1 + spacing / 2, precision), 1);
    EXPECT_EQ(rounded(1 + spacing / 2 + 0x1p-23, precision), 1 + spacing);
    EXPECT_EQ(rounded(-1 - 1.5 * spacing, precision), -1 - 2 * spacing);
    EXPECT_EQ(rounded(0x1p100 * (2 - spacing / 4), precision), 0x1p101);
    EXPECT_EQ(rounded(-inf, precision), -inf);
    EXPECT_TRUE(std::isnan(rounded(nan, precision)));
  }
}

// A library may use more bits than it was asked to, so only the portable routines must match the
// rounded operands.
TEST(ReducedProducts, AreThoseOfTheRoundedOperands) {
  const Matrix a = Matrix::random(24, 40, 1) * (1 / 3.0);
  const Matrix b = Matrix::random(16, 40, 2) * (1 / 7.0);
  for (const auto& [precision, unit] :
       {std::pair{ProductPrecision::tf32, 0x1p-11}, std::pair{ProductPrecision::bf16, 0x1p-8}}) {
    const auto round = [to = precision](const Matrix& x) {
      return Matrix(x.rows, x.columns, mapped(x.values, [&](double v) { return rounded(v, to); }));
    };
    for (const bool portable : {false, true}) {
      Bench<float> bench(portable);
      const Worker::PrecisionScope scope(bench.worker, precision);
      const double tolerance = portable ? 5e-6 : 10 * unit;
      const auto left = bench.put({a * 2, a});
      const auto c = bench.put({Matrix(24, 16), Matrix(24, 16)});
      multiply(bench.worker, c, left, bench.put({b, b}).t());
      EXPECT_THAT(bench.get(c, 1).values, near((round(a) * round(b).t()).values, tolerance));
      const auto square = bench.put({Matrix(24, 24), Matrix(24, 24)});
      gram(bench.worker, square, left);
      EXPECT_THAT(bench.get(square, 1).lower().values,
                  near((round(a) * round(a).t()).lower().values, tolerance));
    }
  }
}

TEST(ReducedProducts, LeaveRootsAndDoublesAlone) {
  on_every_bench([](auto& bench, auto zero) {
    const Worker::PrecisionScope scope(bench.worker, ProductPrecision::bf16);
    const Factors<decltype(zero)> factors{
        bench.put({Matrix::symmetric({1, 4, 16}, 1)}), bench.put({Matrix(3, 3)}), {}};
    Outcome outcome = Outcome::failed;
    refresh(bench.worker, factors, {RootMethod::coupled_newton, 1, 1e-30, 0.5}, &outcome);
    EXPECT_THAT(bench.get(factors.roots).values,
                near(Matrix::symmetric({1, 0.5, 0.25}, 1).values, 100 * bench.epsilon));
  });
  EXPECT_EQ(Model("method=muon product_precision=bf16").run(2).flat(),
            Model("method=muon ns_steps=5").run(2).flat());
}

TEST(ReducedProducts, ChangeEachMatrixMethodsPathByAFewOfTheirRoundingErrors) {
  for (const std::string method :
       {"shampoo", "kl_shampoo", "soap", "muon ns_steps=5",
        "lingvo_shampoo start_preconditioning_steps=5", "kfac burn_in_steps=0 damping=0.1"}) {
    const auto path = [&](const std::string& precision, int steps) {
      Model model("method=" + method + " product_precision=" + precision, {}, {{8, 8}, {8, 8}},
                  ScalarType::float32);
      return model.run(steps).flat();
    };
    const Values full = path("full", 25);
    const double length = distance(full, path("full", 0));
    const double tf32 = distance(path("tf32", 25), full) / length;
    const double bf16 = distance(path("bf16", 25), full) / length;
    EXPECT_LT(tf32, 20 * 0x1p-11) << method;
    EXPECT_LT(bf16, 20 * 0x1p-8) << method;
    if (std::is_same_v<Space, Kokkos::DefaultHostExecutionSpace>) {
      EXPECT_GT(bf16, tf32) << method;
    }
  }
  EXPECT_FAILS(Model("method=soap product_precision=fp8"), invalid_option, "tf32");
  EXPECT_FAILS(Model("method=adam product_precision=tf32"), invalid_option, "product_precision");
}

}  // namespace
}  // namespace test
