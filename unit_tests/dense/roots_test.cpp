#include "dense/roots.hpp"

#include "dense/bench.hpp"

namespace test {
namespace {

using namespace talweg::detail;

constexpr RootMethod root_methods[] = {RootMethod::eigen, RootMethod::coupled_newton,
                                       RootMethod::denman_beavers};

TEST(Roots, InversePthRootsOfASmallMatrix) {
  on_every_bench([](auto& bench, auto zero) {
    const Matrix a(2, 2, {2, 1, 1, 2});
    for (const RootMethod method : root_methods) {
      for (int p = 1; p <= 8; ++p) {
        const Factors<decltype(zero)> factors{
            bench.put({a.lower()}), bench.put({Matrix(2, 2)}), {}};
        Outcome outcome = Outcome::failed;
        refresh(bench.worker, factors, {method, 1, 1e-30, 1.0 / p}, &outcome);
        Matrix product = a;
        for (int k = 0; k < p; ++k) product = bench.get(factors.roots) * product;
        EXPECT_EQ(outcome, Outcome::computed);
        EXPECT_THAT(product.values, near({1, 0, 0, 1}, 40 * bench.epsilon)) << p;
      }
    }
  });
}

TEST(Roots, AnyFractionOfAnIllConditionedMatrixAtAnyScale) {
  Bench<double> bench(false);
  const Values spectrum{0, 1e-6, 1e-3, 0.5, 0.5, 1};
  for (const RootMethod method : root_methods) {
    for (const double exponent : {0.25, 1.0 / 6, 0.375, 1.5}) {
      for (const double scale : {1e-40, 1.0, 1e40}) {
        const Factors<double> factors{
            bench.put({Matrix::symmetric(spectrum, 1)}), bench.put({Matrix(6, 6)}), {}};
        Outcome outcome = Outcome::failed;
        refresh(bench.worker, factors, {method, scale, 1e-6 * scale, exponent}, &outcome);
        const Values powers =
            mapped(spectrum, [&](double x) { return std::pow(1e6 * x + 1, -exponent); });
        EXPECT_THAT((bench.get(factors.roots) * std::pow(1e-6 * scale, exponent)).values,
                    near(Matrix::symmetric(powers, 1).values, 1e-9));
      }
    }
  }
}

TEST(Roots, OneBadFactorKeepsItsRootAndSparesItsBatch) {
  on_every_bench([](auto& bench, auto zero) {
    const Matrix old(2, 2, {7, 7, 7, 7});
    for (const RootMethod method : root_methods) {
      const Factors<decltype(zero)> factors{
          bench.put({Matrix(2, 2, {1, 0, nan, 1}), Matrix::diagonal({4, 16}),
                     Matrix::diagonal({inf, 1})}),
          bench.put({old, old, old}),
          {}};
      std::vector<Outcome> outcomes(3);
      refresh(bench.worker, factors, {method, 1, 1e-30, 0.5}, outcomes.data());
      EXPECT_THAT(outcomes,
                  testing::ElementsAre(Outcome::failed, Outcome::computed, Outcome::failed));
      EXPECT_EQ(bench.get(factors.roots, 0).values, old.values);
      EXPECT_THAT(bench.get(factors.roots, 1).values, near({0.5, 0, 0, 0.25}, 1e-5));
      EXPECT_EQ(bench.get(factors.roots, 2).values, old.values);
    }
  });
}

TEST(Roots, AFactorsResultDoesNotDependOnItsBatch) {
  // The first and the last are indefinite by a rounding error, so the iterations retry them.
  const std::vector<Matrix> all{
      Matrix::symmetric({-1e-6, 0.5, 1}, 1), Matrix::symmetric({1, 2, 3}, 2),
      Matrix::symmetric({1e-5, 1e-2, 1}, 3), Matrix::symmetric({-1e-4, 0.5, 1}, 4)};
  for (const RootMethod method : root_methods) {
    Bench<float> bench(true);
    const auto root_of = [&](const std::vector<Matrix>& batch) {
      const Factors<float> factors{
          bench.put(batch), bench.put(std::vector(batch.size(), Matrix(3, 3))), {}};
      std::vector<Outcome> outcomes(batch.size());
      refresh(bench.worker, factors, {method, 1, 1e-12, 0.25}, outcomes.data());
      EXPECT_THAT(outcomes, testing::Each(Outcome::computed));
      return factors.roots;
    };
    const auto together = root_of(all);
    for (std::int64_t b = 0; b < 4; ++b)
      EXPECT_EQ(bench.get(together, b).values, bench.get(root_of({all[b]})).values) << b;
  }
}

TEST(Roots, AnIterationFailsOnAnIndefiniteMatrix) {
  Bench<double> bench(false);
  for (const RootMethod method : {RootMethod::coupled_newton, RootMethod::denman_beavers}) {
    const Factors<double> factors{
        bench.put({Matrix::symmetric({-1, 2, 3}, 1)}), bench.put({Matrix(3, 3)}), {}};
    Outcome outcome = Outcome::computed;
    refresh(bench.worker, factors, {method, 1, 1e-9, 0.25}, &outcome);
    EXPECT_EQ(outcome, Outcome::failed);
  }
}

TEST(Roots, ABasisThatStillFitsIsKept) {
  on_every_bench([](auto& bench, auto zero) {
    const Matrix basis = Matrix::orthogonal(3, 1).t();
    const Factors<decltype(zero)> factors{
        bench.put({Matrix::symmetric({16, 4, 1}, 1), Matrix::symmetric({16, 4, 1}, 2)}),
        bench.put({Matrix(3, 3), Matrix(3, 3)}), bench.put({basis, basis})};
    const Matrix before = bench.get(factors.bases);
    std::vector<Outcome> outcomes(2);
    refresh(bench.worker, factors, {RootMethod::eigen, 1, 1e-30, 0.5, 0.01}, outcomes.data());
    EXPECT_THAT(outcomes, testing::ElementsAre(Outcome::skipped, Outcome::computed));
    EXPECT_EQ(bench.get(factors.bases).values, before.values);
    for (int b = 0; b < 2; ++b) {
      EXPECT_THAT(bench.get(factors.roots, b).values,
                  near(Matrix::symmetric({0.25, 0.5, 1}, b + 1).values, 100 * bench.epsilon));
    }
  });
}

}  // namespace
}  // namespace test
