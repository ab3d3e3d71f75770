#include <cmath>

#include "support/algebra.hpp"
#include "support/fitting.hpp"
#include "support/problems.hpp"

namespace test {
namespace {

/// Solves A·x = b by Gauss-Jordan elimination, for a positive definite A.
Values solved(Matrix a, Values b) {
  for (std::int64_t k = 0; k < a.rows; ++k) {
    for (std::int64_t r = 0; r < a.rows; ++r) {
      const double factor = r == k ? 0 : a(r, k) / a(k, k);
      for (std::int64_t c = 0; c < a.columns; ++c) a(r, c) -= factor * a(k, c);
      b[r] -= factor * b[k];
    }
  }
  for (std::int64_t k = 0; k < a.rows; ++k) b[k] /= a(k, k);
  return b;
}

/// The samples' [O E], centred and weighted.
Matrix centred(Matrix rows, const Values& weights) {
  double total = 0;
  for (const double weight : weights) total += weight;
  for (std::int64_t c = 0; c < rows.columns; ++c) {
    double mean = 0;
    for (std::int64_t r = 0; r < rows.rows; ++r) mean += weights[r] * rows(r, c) / total;
    for (std::int64_t r = 0; r < rows.rows; ++r)
      rows(r, c) = (rows(r, c) - mean) * std::sqrt(weights[r] / total);
  }
  return rows;
}

/// φ = (OᵀO + λ·I)⁻¹·(2·OᵀE + λ·kept), from the products of the columns of [O E].
Values natural_gradient(const Matrix& products, double damping, const Values& kept) {
  const std::int64_t n = products.rows - 1;
  Matrix s = Matrix::identity(n) * damping;
  Values force(n);
  for (std::int64_t r = 0; r < n; ++r) {
    for (std::int64_t c = 0; c < n; ++c) s(r, c) += products(r, c);
    force[r] = 2 * products(r, n) + damping * kept[r];
  }
  return solved(s, force);
}

Matrix samples_at(const RowProblem& problem, const Values& x) {
  Values all;
  for (std::int64_t r = 0; r < problem.rows; ++r) {
    Values derivatives(x.size());
    const double energy = problem.row(x, r, derivatives);
    all.insert(all.end(), derivatives.begin(), derivatives.end());
    all.push_back(energy);
  }
  return {problem.rows, static_cast<std::int64_t>(x.size()) + 1, all};
}

TEST(RanksSr, EveryFormTakesTheStepsOfTheFormulaWithWeightsAndMomentum) {
  for (RowProblem problem : {linear_rows(30, 8), linear_rows(9, 24)}) {
    for (int r = 0; r < problem.rows; ++r) problem.weights.push_back(r % 3);
    for (const std::string form : {"auto", "parameters", "rows", "cg", "auto max_factor_dim=4"}) {
      Fitting fit(problem,
                  {"method=sr lr=0.1 damping=0.05 momentum=0.8 cg_tolerance=1e-12 form=" + form,
                   false, ScalarType::float64, Layout::gapped});
      Values x = problem.start;
      Values direction(x.size());
      for (int step = 0; step < 3; ++step) {
        const Matrix rows = centred(samples_at(problem, x), problem.weights);
        const Matrix products = rows.t() * rows;
        direction = natural_gradient(products, 0.05, times(direction, 0.8));
        for (std::size_t i = 0; i < x.size(); ++i) x[i] -= 0.1 * direction[i];
        EXPECT_NEAR(fit.step().variance, products.values.back(), 1e-10);
        EXPECT_THAT(fit.point(), near(x, 1e-10)) << form;
        EXPECT_EQ(fit.report.products > 0, form == "cg" || form.size() > 10);
        EXPECT_TRUE(same_everywhere(fit.point()));
      }
    }
  }
}

TEST(RanksSr, ComplexSamplesUseTheRealPartOfTheProducts) {
  constexpr std::int64_t each = 4;
  const Matrix real = Matrix::random(each * ranks(), 6, 1);
  const Matrix imaginary = Matrix::random(each * ranks(), 6, 2);
  const Values weights(real.rows, 1);
  const Matrix a = centred(real, weights);
  const Matrix b = centred(imaginary, weights);
  Values energies;
  Values derivatives;
  for (std::int64_t r = each * rank(); r < each * (rank() + 1); ++r) {
    for (const Matrix* part : {&real, &imaginary}) {
      for (int c = 0; c < 6; ++c) (c < 5 ? derivatives : energies).push_back((*part)(r, c));
    }
  }
  double mean = 0;
  for (std::int64_t r = 0; r < real.rows; ++r) mean += real(r, 5) / static_cast<double>(real.rows);
  for (const std::string form : {"parameters", "rows"}) {
    const Field x = Field({5}).fill(0);
    Optimizer optimizer(Space(), world(), "method=sr lr=1 damping=0.01 form=" + form);
    optimizer.add("x", x).jacobian(
        Field({each, 2, 5}, ScalarType::float32, Layout::left).set(derivatives));
    optimizer.residuals(Field({each, 2}).set(energies));
    EXPECT_NEAR(optimizer.step().objective, mean, 1e-14);
    EXPECT_THAT(times(x.get(), -1),
                near(natural_gradient(a.t() * a + b.t() * b, 0.01, Values(5)), 1e-10));
  }
}

TEST(RanksSr, LimitsShortenTheWholeStepAndBoundsClipIt) {
  const auto step_with = [](const std::string& options, double lower = -inf) {
    Fitting fit(linear_rows(20, 4), {"method=sr lr=1 " + options});
    fit.optimizer.parameter("a").bounds(lower, -lower);
    fit.step();
    return fit.point();
  };
  const Values free = step_with("");
  const double norm = std::hypot(std::hypot(free[0], free[1]), std::hypot(free[2], free[3]));
  EXPECT_THAT(step_with("max_step_norm=0.01"), near(times(free, 0.01 / norm), 1e-15));
  EXPECT_EQ(step_with("max_step_norm=100"), free);
  EXPECT_THAT(step_with("max_step=0.01"),
              near(times(free, 0.01 / longest_move(Values(4), free, 0, 4)), 1e-15));
  EXPECT_EQ(step_with("maximize=true"), times(free, -1));
  EXPECT_EQ(std::abs(step_with("", -1e-6)[0]), 1e-6);
}

TEST(RanksSr, ADampingBelowRoundingStillGivesAStep) {
  Fitting tiny(linear_rows(6, 10), {"method=sr damping=1e-18"});
  Fitting small(linear_rows(6, 10), {"method=sr damping=1e-9"});
  tiny.step();
  small.step();
  EXPECT_THAT(tiny.point(), near(small.point(), 1e-6));
}

TEST(RanksSr, ABadSampleIsNamedOrSkipped) {
  RowProblem problem = linear_rows(12, 4);
  problem.row = [inner = problem.row](const Values& x, std::int64_t r, Values& d) {
    const double energy = inner(x, r, d);
    return d[3] = r == 0 ? nan : d[3], energy;
  };
  for (const std::string form : {"parameters", "rows", "cg"}) {
    Fitting fit(problem, {"method=sr form=" + form});
    EXPECT_FAILS(fit.step(), nonfinite_gradient, "row 0 of the Jacobian of \"b\" holds NaN");
    fit.optimizer.options("nonfinite=skip");
    EXPECT_TRUE(fit.step().skipped);
    EXPECT_EQ(fit.point(), problem.start);
    EXPECT_EQ(fit.optimizer.step_count(), 0);
  }
  EXPECT_FAILS(Fitting(problem, {"method=sr form=rows max_factor_dim=8"}).step(), invalid_option,
               "form=parameters, whose side is 4", "form=cg");
}

#ifdef TALWEG_ENABLE_HDF5
TEST(RanksSr, ResumesWithItsMomentumOnAnyRanks) {
  const Folder folder;
  const std::string options = "method=sr momentum=0.9 damping=1";
  Fitting straight(linear_rows(10, 12), {options});
  straight.run(3);
  straight.optimizer.save(folder / "sr.h5");
  straight.run(6);
  for (const bool alone : {false, true}) {
    Fitting resumed(linear_rows(10, 12), {options, alone});
    resumed.optimizer.load(folder / "sr.h5");
    resumed.run(6);
    EXPECT_THAT(resumed.point(), near(straight.point(), alone ? 1e-13 : 0));
  }
}
#endif

}  // namespace
}  // namespace test
