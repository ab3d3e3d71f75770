#include <array>
#include <cmath>

#include "bindings/handle.hpp"

namespace test {
namespace {

/// The line a + b·t through five points.
struct Line {
  static constexpr std::array<double, 5> y{1, 3, 2, 5, 4};
  std::array<double, 2> p{1, 1};
  std::array<double, 5> residuals{};

  static int fill(void* context) {
    Line& line = *static_cast<Line*>(context);
    for (int t = 0; t < 5; ++t) line.residuals[t] = line.p[0] + line.p[1] * t - y[t];
    return 0;
  }
};

TEST(RanksRowsFromC, FitsInRoundsWithALogarithmAndAPrior) {
  const Handle handle =
      create_on_world("method=gauss_newton derivatives=central_differences batch=4");
  talweg_optimizer* opt = handle.get();
  Line line;
  const std::array<std::int64_t, 2> shape{5, 2};
  const std::array<double, 2> flags{0, 1};
  const std::array<double, 2> mean{0, 0.8};
  const std::array<double, 2> deviation{HUGE_VAL, 0.1};
  const talweg_array residuals{line.residuals.data(), TALWEG_FLOAT64, 1, shape.data(), nullptr};
  EXPECT_OK(talweg_add(opt, "p", TALWEG_FLOAT64, 1, &shape[1], line.p.data(), nullptr));
  EXPECT_OK(talweg_set_logarithms(opt, "p", flags.data()));
  EXPECT_OK(talweg_set_prior(opt, "p", mean.data(), deviation.data()));
  EXPECT_OK(talweg_set_residuals(opt, &residuals));
  for (int status = TALWEG_RUNNING; status == TALWEG_RUNNING;) {
    int count = 0;
    const std::int64_t* points = nullptr;
    EXPECT_OK(talweg_points(opt, &count, &points));
    for (int k = rank(); k < count; k += ranks()) {
      EXPECT_OK(talweg_show_point(opt, points[k]));
      Line::fill(&line);
      EXPECT_OK(talweg_answer(opt, points[k], nullptr));
    }
    ASSERT_EQ(talweg_step(opt, nullptr, &status), 0) << talweg_last_error();
  }
  EXPECT_NEAR(line.p[0], 1.4, 1e-7);
  EXPECT_NEAR(line.p[1], 0.8, 1e-7);
}

TEST(RanksRowsFromC, FitsALineWithErrorBars) {
  const Handle handle = create_on_world("method=gauss_newton");
  talweg_optimizer* opt = handle.get();
  Line line;
  std::array<double, 10> jacobian{1, 0, 1, 1, 1, 2, 1, 3, 1, 4};
  std::array<float, 5> weights{4, 4, 4, 4, 4};
  const std::array<std::int64_t, 2> shape{5, 2};
  EXPECT_OK(talweg_add(opt, "p", TALWEG_FLOAT64, 1, &shape[1], line.p.data(), nullptr));
  if (rank() == ranks() - 1) {  // the others bind nothing
    const talweg_array r{line.residuals.data(), TALWEG_FLOAT64, 1, shape.data(), nullptr};
    const talweg_array j{jacobian.data(), TALWEG_FLOAT64, 2, shape.data(), nullptr};
    const talweg_array w{weights.data(), TALWEG_FLOAT32, 1, shape.data(), nullptr};
    EXPECT_OK(talweg_set_residuals(opt, &r));
    EXPECT_OK(talweg_set_jacobian(opt, "p", &j));
    EXPECT_OK(talweg_set_row_weights(opt, &w));
  }
  Line::fill(&line);
  int verdict = TALWEG_TAYLOR_FAILED;
  const char* text = nullptr;
  EXPECT_OK(talweg_check_jacobian(opt, Line::fill, &line, nullptr, &verdict));
  EXPECT_EQ(verdict, TALWEG_TAYLOR_PASSED);
  EXPECT_OK(talweg_jacobian_text(opt, &text));
  EXPECT_THAT(text, testing::HasSubstr("all 2 columns"));

  int asked = 0;
  for (int status = TALWEG_RUNNING, wants = 0; status == TALWEG_RUNNING; asked += wants) {
    EXPECT_OK(talweg_wants_derivatives(opt, &wants));
    Line::fill(&line);
    EXPECT_OK(talweg_add_rows(opt));
    ASSERT_EQ(talweg_step(opt, nullptr, &status), TALWEG_SUCCESS);
  }
  double used = 0;
  EXPECT_OK(talweg_report(opt, "jacobians", &used));
  EXPECT_EQ(used, asked);

  Values errors(2);
  Values covariance(4);
  double variance = 0;
  EXPECT_OK(talweg_standard_errors(opt, "p", errors.data()));
  EXPECT_THAT(errors, near({std::sqrt(0.72), std::sqrt(0.12)}, 1e-12));
  EXPECT_OK(talweg_covariance(opt, 2, covariance.data(), &variance));
  EXPECT_THAT((Values{covariance[1], variance}), near({-0.24, 4.8}, 1e-12));
  EXPECT_OK(talweg_uncertainty_text(opt, &text));
  EXPECT_THAT(text, testing::HasSubstr("3 degrees of freedom"));
  EXPECT_EQ(talweg_covariance(opt, 3, covariance.data(), nullptr), TALWEG_INVALID_ARGUMENT);
  EXPECT_EQ(talweg_standard_errors(opt, "q", errors.data()), TALWEG_INVALID_ARGUMENT);
}

}  // namespace
}  // namespace test
