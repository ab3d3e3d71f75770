// The test of an ending, on functions of one entry whose size is 1.

#include "solvers/convergence/check.hpp"

#include <cfloat>
#include <cmath>
#include <functional>

#include "support/field.hpp"

namespace test {
namespace {

namespace detail = talweg::detail;
using Shape1d = std::function<double(double)>;
using Action = detail::Check::Next::Action;

/// A run that has fallen by 1 to the point 0, and claims to have converged there.
class Claim final : public detail::ProbeLine {
 public:
  Claim(Shape1d value, Shape1d slope) : value_(std::move(value)), slope_(std::move(slope)) {
    const Values here{value_(0)};
    const Values weight{1};
    judge.prepare(options_, DBL_EPSILON);
    judge.noise.reserve(1);
    judge.noise.rounding[0] = 1e-13 * here[0];
    judge.begin(here[0] + 1, 1);
    judge.arrive({here[0], 1, 1});
    detail::Check check;
    check.reserve(1);
    const detail::Check::Subject subject{judge, *this, here, weight};
    next = check.begin(subject, talweg::Ending::step_tolerance, talweg::Cause::none);
    for (; check.is_open(); ++probes) {
      const Values there{value_(x)};
      next = check.take(subject,
                        {{std::abs(x), there[0] - here[0], slope_(0) * x, slope_(x) * x}, there});
    }
  }

  Aim aim(Entries which) override {
    return {which == Entries::unbalanced || which == Entries::all, false, false,
            -std::abs(slope_(0))};
  }
  void place(double distance) override { x = slope_(0) > 0 ? -distance : distance; }

  bool is_confirmed() const {
    return next.action == Action::end && next.verdict.ending == talweg::Ending::step_tolerance;
  }

  detail::Judge judge;
  detail::Check::Next next{};
  double x = 0;
  int probes = 0;

 private:
  Shape1d value_, slope_;
  detail::SolverOptions options_{nullptr};
};

Claim beside(double minimum, double curvature = 1) {
  return {[=](double x) { return 1 + curvature * (x - minimum) * (x - minimum); },
          [=](double x) { return 2 * curvature * (x - minimum); }};
}

TEST(Check, ConfirmsAMinimumWithOneProbe) {
  for (const double minimum : {0.0, 1e-9, -1e-12}) {
    const Claim claim = beside(minimum);
    EXPECT_TRUE(claim.is_confirmed());
    EXPECT_EQ(claim.probes, 1);
  }
}

TEST(Check, RefutesAnyOtherPointWithALowerOne) {
  for (const double minimum : {1e-4, -0.3, 1e3}) {
    for (const double curvature : {1e-2, 1.0, 1e6}) {
      const Claim claim = beside(minimum, curvature);
      EXPECT_EQ(claim.next.action, Action::go_on_from_probe) << minimum << " " << curvature;
      EXPECT_LT(std::abs(claim.x - minimum), std::abs(minimum));
    }
  }
  const Claim summit([](double x) { return std::cos(x); }, [](double x) { return -std::sin(x); });
  EXPECT_EQ(summit.next.action, Action::go_on_from_probe);
}

TEST(Check, NamesAWrongGradientAndAPlateau) {
  const Claim wrong([](double x) { return 1 + x; }, [](double) { return 0.0; });
  EXPECT_EQ(wrong.next.verdict.cause, talweg::Cause::wrong_gradient);
  const Claim plateau([](double x) { return 1 + std::exp(-40 - 9 * x); },
                      [](double x) { return -9 * std::exp(-40 - 9 * x); });
  EXPECT_EQ(plateau.next.verdict.cause, talweg::Cause::no_effect);
}

TEST(Check, MeasuresTheNoiseBeforeItBlamesTheGradient) {
  const Claim noisy([](double x) { return 1 + x * x + 1e-6 * std::sin(1e15 * x); },
                    [](double x) { return 2 * x; });
  EXPECT_EQ(noisy.next.action, Action::go_on_with_new_noise);
  EXPECT_GT(noisy.judge.noise(0), 1e-6);
  EXPECT_LT(noisy.judge.noise(0), 1e-5);
}

}  // namespace
}  // namespace test
