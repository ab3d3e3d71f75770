#include <cmath>

#include "support/fitting.hpp"
#include "support/problems.hpp"
#include "support/spy.hpp"

namespace test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
constexpr auto converged = talweg::Status::converged;

Values fitted(const RowProblem& problem, const Fitting::Setup& setup) {
  Fitting fit(problem, setup);
  EXPECT_EQ(fit.run().status, converged) << setup.options << fit.report.text();
  EXPECT_TRUE(setup.alone || same_everywhere(fit.point()));
  for (const Field& field : fit.values) EXPECT_TRUE(field.gaps_untouched());
  return fit.point();
}

/// a + b·t, for t = 0, 1, 2, …
RowProblem line_through(const Values& y) {
  const auto row = [y](const Values& x, std::int64_t r, Values& d) {
    d[0] = 1;
    d[1] = static_cast<double>(r);
    return x[0] + x[1] * d[1] - y[r];
  };
  return {row, static_cast<std::int64_t>(y.size()), {1, 1}};
}

/// A polynomial with all coefficients 1, in the basis of powers on [0, 1].
RowProblem polynomial_rows(std::int64_t terms, std::int64_t more_unknowns) {
  const auto row = [=](const Values& x, std::int64_t r, Values& d) {
    if (r >= 50) return d[terms + r - 50] = 1, x[terms + r - 50] - 1;
    double residual = 0;
    for (int k = 0; k < terms; ++k)
      residual += (d[k] = std::pow(static_cast<double>(r) / 49, k)) * (x[k] - 1);
    return residual;
  };
  return {row, 50 + more_unknowns, Values(terms + more_unknowns)};
}

TEST(RanksGaussNewton, EveryFormLayoutAndWayOfPassingRowsFindsTheSameFit) {
  RowProblem problem = linear_rows(30, 8);
  problem.lower = Values(8, -0.1);
  for (int r = 0; r < 30; ++r) problem.weights.push_back(r % 4);
  const Values expected = fitted(problem, {"", true});
  EXPECT_THAT(expected, testing::Contains(-0.1));
  for (const Layout layout : layouts) {
    EXPECT_THAT(fitted(problem, {"", false, ScalarType::float64, layout}), near(expected, 1e-8));
    EXPECT_THAT(fitted(problem, {"", false, ScalarType::float32, layout}), near(expected, 1e-4));
  }
  for (const std::string options :
       {"factorization=cholesky", "max_corrections=0", "derivatives=always",
        "derivatives=forward_differences", "derivatives=central_differences", "scale=2",
        "dense_library=portable"})
    EXPECT_THAT(fitted(problem, {options}), near(expected, 1e-6)) << options;
  for (const std::string options : {"factorization=cholesky", "derivatives=always"}) {
    EXPECT_THAT(fitted(problem, {options, false, ScalarType::float64, Layout::left, 4}),
                near(expected, 1e-8));
  }
}

TEST(RanksGaussNewton, FewerRowsThanUnknownsTakeTheSameStepsInEitherForm) {
  RowProblem problem = linear_rows(7, 40);
  problem.row = [inner = problem.row](const Values& x, std::int64_t r, Values& d) {
    const double linear = inner(x, r, d) + 3;
    d = times(d, 1 + linear * linear);
    return linear + std::pow(linear, 3) / 3 - 5;
  };
  problem.upper = Values(40, 0.01);
  for (const std::string options : {"", "factorization=qr"}) {
    Fitting by_rows(problem, {options});
    Fitting by_parameters(problem, {options + " form=parameters"});
    by_rows.run(8);
    by_parameters.run(8);
    EXPECT_THAT(by_rows.point(), near(by_parameters.point(), 1e-7));
    EXPECT_EQ(by_rows.run().status, converged);
    EXPECT_LT(by_rows.report.objective, 1e-14);
  }
}

TEST(RanksGaussNewton, ChangesToQrWhereTheNormalEquationsLoseTheAnswer) {
  const RowProblem problem = polynomial_rows(12, 28);  // its condition number is 1e8
  for (const std::int64_t chunk : {0, 20}) {
    for (const std::string options : {"", "max_corrections=0"}) {
      EXPECT_THAT(fitted(problem, {options, false, ScalarType::float64, Layout::right, chunk}),
                  near(Values(40, 1), 1e-6));
    }
  }
}

TEST(GaussNewton, CorrectionsSaveJacobiansInACurvedValley) {
  RowProblem narrow = valley_rows(2);
  narrow.weights = {1e4, 1, 1};
  Fitting plain(narrow, {"max_corrections=0", true});
  Fitting bent(narrow, {"", true});
  EXPECT_EQ(plain.run().status, converged);
  EXPECT_EQ(bent.run().status, converged);
  EXPECT_LT(2 * bent.jacobians, plain.jacobians);
}

TEST(GaussNewton, DifferencesFindTheirWidthsInAnyUnits) {
  RowProblem problem = decay_rows(0.05);
  problem.start = {1, 1, 0};
  const Values expected = fitted(problem, {"", true});
  for (const double unit : {1e-15, 1.0, 1e15}) {
    for (const std::string kind : {"forward", "central"}) {
      Fitting fit(rows_in_units(problem, 1e3, {1 / unit, 7, unit}),
                  {"derivatives=" + kind + "_differences", true});
      EXPECT_EQ(fit.optimizer.request(), talweg::Request::residuals);
      EXPECT_EQ(fit.run().status, converged) << unit << kind;
      EXPECT_EQ(fit.jacobians, 0);
      const Values x = fit.point();
      EXPECT_THAT((Values{x[0] * unit, x[1] / 7, x[2] / unit}), near(expected, 1e-6));
    }
  }
}

TEST(RanksGaussNewton, RobustLossesBalanceThePullsOfTheirRows) {
  const Values y{0.1, 1.9, 4.2, 60, 7.9, 10.1, 11.8, -40, 16.1};
  for (const std::string loss : {"huber", "cauchy"}) {
    Fitting fit(line_through(y), {"loss_scale=0.5 loss=" + loss});
    EXPECT_EQ(fit.run().status, converged);
    const Values x = fit.point();
    EXPECT_THAT(x, near({0, 2}, 0.2));
    Values gradient(2);
    double objective = 0;
    for (int t = 0; t < 9; ++t) {
      const double r = x[0] + x[1] * t - y[t];
      const double pull = loss == "huber" ? std::clamp(r, -0.5, 0.5) : r / (1 + 4 * r * r);
      objective += loss == "huber" ? pull * (r - pull / 2) : std::log1p(4 * r * r) / 8;
      gradient = {gradient[0] + pull, gradient[1] + pull * t};
    }
    EXPECT_THAT(gradient, near({0, 0}, 1e-5));
    EXPECT_NEAR(fit.report.objective, objective, 1e-12);
  }
}

TEST(RanksGaussNewton, StandardErrorsAreThoseOfTheTextbookForALine) {
  RowProblem problem = line_through({1, 3, 2, 5, 4, nan});
  problem.weights = {1, 1, 1, 1, 1, 0};
  for (const std::string options :
       {"", "factorization=cholesky", "derivatives=central_differences"}) {
    Fitting fit(problem, {options});
    fit.run();
    EXPECT_THAT(fit.point(), near({1.4, 0.8}, 1e-8));
    const talweg::Uncertainty found = fit.optimizer.uncertainty();
    EXPECT_EQ(found.degrees_of_freedom, 3);
    EXPECT_NEAR(found.variance, 1.2, 1e-12);
    EXPECT_THAT(found.covariance, near({0.72, -0.24, -0.24, 0.12}, 1e-9));
    EXPECT_THAT(found.standard_errors.at("b"), near({std::sqrt(0.12)}, 1e-9));
    EXPECT_THAT(found.undetermined, testing::IsEmpty());
  }
}

TEST(GaussNewton, WideDifferencesForNoiseStillGiveStandardErrors) {
  Fitting exact(decay_rows(0.01), {"", true});
  Fitting noisy(decay_rows(0.01), {"derivatives=forward_differences noise=1e-5", true});
  exact.run();
  EXPECT_EQ(noisy.run().status, converged);
  EXPECT_THAT(noisy.optimizer.uncertainty().standard_errors.at("b"),
              near(exact.optimizer.uncertainty().standard_errors.at("b"), 1e-4));
}

TEST(RanksGaussNewton, NamesWhatTheDataDoNotDetermineAndWhatBoundsHold) {
  // Only the product of the first and the third entry matters, and the last two have no effect.
  RowProblem problem = line_through({1, 3, 2, 5, 4});
  problem.row = [inner = problem.row](const Values& x, std::int64_t r, Values& d) {
    const double residual = inner({x[0] * x[2], x[1]}, r, d);
    return d = {x[2], d[1], x[0], 0, 0}, residual;
  };
  problem.start = {3, 1, 0.7, 0, 2};
  problem.lower = {-inf, -inf, -inf, -inf, 2};
  problem.upper = {inf, inf, inf, inf, 2};
  for (const std::string options : {"", "derivatives=forward_differences"}) {
    SCOPED_TRACE(options);
    Fitting fit(problem, {options});
    EXPECT_EQ(fit.run().status, converged);
    const talweg::Uncertainty found = fit.optimizer.uncertainty();
    EXPECT_THAT(found.undetermined, ElementsAre("a[0]", "b[0]", "b[1]"));
    EXPECT_THAT(found.at_bounds, ElementsAre("b[2]"));
    EXPECT_THAT(found.standard_errors.at("a"),
                ElementsAre(inf, testing::DoubleNear(std::sqrt(0.12), 1e-4)));
    EXPECT_THAT(found.standard_errors.at("b"), ElementsAre(inf, inf, 0));
    EXPECT_THAT(found.text(), HasSubstr("do not determine a[0], b[0] and b[1]"));
  }
  Fitting exact(line_through({1, 3}), {});
  EXPECT_FAILS(exact.optimizer.uncertainty(), invalid_argument, "take a step first");
  exact.run();
  EXPECT_THAT(exact.optimizer.uncertainty().standard_errors.at("a"), ElementsAre(inf));
}

TEST(RanksGaussNewton, BadRowsAreNamedOnAllRanksAndChangeNothing) {
  Fitting straight(decay_rows(0.1), {"nonfinite=error"});
  Fitting fit(decay_rows(0.1), {"nonfinite=error"});
  const bool is_culprit = rank() == ranks() - 1;
  const auto after = [&](const std::function<void()>& mistake) {
    fit.evaluate(true);
    if (is_culprit) mistake();
    fit.optimizer.step();
  };
  const auto with_row = [&](double residual, double derivative) {
    fit.optimizer.residuals(Field::of({1, residual}));
    fit.optimizer.parameter("a").jacobian(Field({2, 1}).fill(1));
    fit.optimizer.parameter("b").jacobian(Field({2, 2}).set({1, 1, 1, derivative}));
  };
  while (straight.report.running()) {
    EXPECT_FAILS(after([&] { with_row(nan, 1); }), nonfinite_gradient,
                 "row 1 of the residuals holds NaN", "Nothing was changed");
    if (fit.optimizer.wants_derivatives()) {
      EXPECT_FAILS(after([&] { with_row(1, inf); }), nonfinite_gradient,
                   "row 1 of the Jacobian of \"b\" holds Inf");
      EXPECT_FAILS(after([&] { with_row(1, 1e200); }), nonfinite_gradient, "b[1]", "overflow");
      EXPECT_FAILS(after([&] { fit.optimizer.parameter("a").jacobian({}); }), invalid_argument,
                   "\"a\" has no Jacobian");
      EXPECT_FAILS(after([&] {
                     fit.optimizer.parameter("b").jacobian(Field({2, 7}));
                   }),
                   invalid_argument, "Jacobian of \"b\" is 2x7");
    }
    EXPECT_FAILS(after([&] {
                   with_row(1, 1), fit.optimizer.row_weights(Field::of({1, -1}));
                 }),
                 invalid_argument, "not negative");
    EXPECT_FAILS(after([] {}), invalid_argument, "2 weights");
    fit.optimizer.row_weights({});
    EXPECT_EQ(fit.step().ending, straight.step().ending);
    ASSERT_EQ(fit.point(), straight.point());
  }
  Fitting by_default(line_through({1, nan, 2}), {"", false, ScalarType::float64, Layout::right, 2});
  EXPECT_FAILS(by_default.step(), nonfinite_gradient, "in some chunk, the residuals hold NaN");
}

TEST(RanksGaussNewton, RefusesWhatItCannotTake) {
  for (const std::string option : {"clip_norm=1", "warmup_steps=3", "period=2", "maximize=true"})
    EXPECT_FAILS(Fitting(decay_rows(0), {option}), invalid_option, option.substr(0, 6));
  EXPECT_FAILS(Fitting(decay_rows(0), {}).optimizer.step(), invalid_argument, "bind the residuals");
  EXPECT_FAILS(Fitting(decay_rows(0), {"shard_state=true"}).step(), invalid_argument, "replicated");
  EXPECT_FAILS(Fitting(decay_rows(0), {"method=adam", true}).optimizer.add_rows(), invalid_argument,
               "method=gauss_newton");
  EXPECT_FAILS(
      Fitting(decay_rows(0), {"form=rows", true, ScalarType::float64, Layout::right, 5}).step(),
      invalid_option, "add_rows");
  Fitting large(linear_rows(50, 40), {"max_factor_dim=39"});
  large.evaluate(true);
  EXPECT_FAILS(large.optimizer.estimate_memory(), invalid_option, "side of 40", "form=rows");
  EXPECT_FAILS(large.step(), invalid_option, "max_factor_dim is 39", "form=rows, whose side is 50");
}

TEST(GaussNewton, KnowsItsMemoryBeforehandAndChunksNeedNoMoreForMoreRows) {
  const auto allocated = [](const RowProblem& problem, const Fitting::Setup& setup) {
    Fitting fit(problem, setup);
    fit.evaluate(true);
    const std::int64_t estimate = fit.optimizer.estimate_memory().scratch_bytes;
    Fitting fresh(problem, setup);
    const std::int64_t bytes = kokkos_calls([&] { fresh.run(3); }).bytes["talweg::rows"];
    if (bytes > 0) {  // the mock device does not allocate through Kokkos
      EXPECT_NEAR(static_cast<double>(estimate) / static_cast<double>(bytes), 1.1, 0.3)
          << setup.options;
    }
    return bytes;
  };
  for (const std::string options : {"", "max_corrections=0", "factorization=qr"})
    allocated(linear_rows(400, 100), {options, true});
  allocated(linear_rows(100, 400), {"", true});
  const Fitting::Setup chunks{"", true, ScalarType::float64, Layout::right, 50};
  EXPECT_EQ(allocated(linear_rows(200, 100), chunks), allocated(linear_rows(800, 100), chunks));
}

TEST(RanksJacobianCheck, PassesOnlyARightJacobianAndNamesAWrongEntry) {
  for (const ScalarType type : real_types) {
    for (const double unit : {1e-9, 1.0, 1e9}) {
      RowProblem problem = decay_rows(0.1);
      problem.start = {1, 1, 0};
      problem.upper = {1, inf, inf};
      double mistake = 1;
      problem.row = [&, inner = problem.row](const Values& x, std::int64_t r, Values& d) {
        EXPECT_LE(x[0], 1);
        const double residual = inner(x, r, d);
        return d[1] *= mistake, residual;
      };
      Fitting fit(rows_in_units(problem, 1, {1, 1 / unit, unit}), {"", false, type, Layout::left});
      const Values start = fit.point();
      const auto check = [&] {
        fit.evaluate(true);
        return fit.optimizer.check_jacobian([&] { fit.evaluate(false); });
      };
      const talweg::JacobianReport right = check();
      EXPECT_TRUE(right.passed) << unit << right.text();
      mistake = 1.1;
      const talweg::JacobianReport wrong = check();
      EXPECT_EQ(wrong.verdict, talweg::TaylorVerdict::failed);
      EXPECT_THAT(wrong.text(), HasSubstr("1 did not pass.\n  b[0] is off by 9."));
      EXPECT_EQ(fit.point(), start);
    }
  }
}

TEST(JacobianCheck, NoiseThatHidesTheDerivativesIsInconclusive) {
  RowProblem problem = decay_rows(0);
  std::uint64_t calls = 0;
  problem.row = [&, inner = problem.row](const Values& x, std::int64_t r, Values& d) {
    return inner(x, r, d) + 0.1 * random_values(1, ++calls)[0];
  };
  Fitting fit(problem, {"", true});
  fit.evaluate(true);
  EXPECT_EQ(fit.optimizer.check_jacobian([&] { fit.evaluate(false); }).verdict,
            talweg::TaylorVerdict::inconclusive);
}

}  // namespace
}  // namespace test
