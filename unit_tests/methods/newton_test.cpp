#include <cmath>

#include "bindings/handle.hpp"
#include "support/problems.hpp"

namespace test {
namespace {

using talweg::Request;
using talweg::Status;

/// ∫ ½·u′² + ¼·u⁴ − 30·u on the unit interval, with u = 0 at both ends, and maybe below a ceiling.
Problem stiff_string(int nodes, double ceiling = inf) {
  const double h = 1.0 / (nodes + 1);
  const auto bend = [=](const Values& u, int i) {
    return (2 * u[i] - (i > 0 ? u[i - 1] : 0) - (i + 1 < nodes ? u[i + 1] : 0)) / h;
  };
  const Objective objective = [=](const Values& u, Values& gradient) {
    double total = 0;
    for (int i = 0; i < nodes; ++i) {
      gradient[i] = bend(u, i) + h * (std::pow(u[i], 3) - 30);
      total += u[i] * bend(u, i) / 2 + h * (std::pow(u[i], 4) / 4 - 30 * u[i]);
    }
    return total;
  };
  const HessianProduct hessian = [=](const Values& u, const Values& d) {
    Values product(nodes);
    for (int i = 0; i < nodes; ++i) product[i] = bend(d, i) + 3 * h * u[i] * u[i] * d[i];
    return product;
  };
  return {objective, Values(nodes), {}, Values(nodes, ceiling), Values(nodes, h), hessian};
}

/// Solves with the string's second derivative, by Thomas's algorithm.
Values unbend(Values r) {
  const std::size_t n = r.size();
  const auto pivot = [](std::size_t i) {
    return static_cast<double>(i + 2) / static_cast<double>(i + 1);
  };
  for (std::size_t i = 1; i < n; ++i) r[i] += r[i - 1] / pivot(i - 1);
  for (std::size_t i = n; i-- > 0;) r[i] = (r[i] + (i + 1 < n ? r[i + 1] : 0)) / pivot(i);
  return r;
}

talweg::StepReport solved_by_newton(const Problem& problem, const std::string& options = "") {
  Minimization run(problem, {"method=newton " + options, {Kind::box}, 1, true});
  run.give_functions();
  EXPECT_EQ(run.run().status, Status::converged) << run.report.text();
  return run.report;
}

TEST(Newton, IterationsStayLevelAsTheMeshIsRefined) {
  for (const double ceiling : {inf, 1.5}) {
    const std::int64_t coarse =
        solved_by_newton(stiff_string(24, ceiling), "gradient_share=1e-8").iterations;
    EXPECT_LE(solved_by_newton(stiff_string(192, ceiling), "gradient_share=1e-8").iterations,
              coarse + 3)
        << ceiling;
  }
}

TEST(Newton, APreconditionerKeepsTheProductsLevelToo) {
  const auto products = [](int nodes) {
    Problem problem = stiff_string(nodes);
    problem.preconditioner = unbend;
    return solved_by_newton(problem, "gradient_share=1e-8").products;
  };
  EXPECT_LE(products(1000), products(20) + 5);
  EXPECT_LT(products(1000), 30);
}

TEST(Newton, LeavesASaddleAlongNegativeCurvature) {
  Problem wells{[](const Values& x, Values& gradient) {
                  gradient = {2 * x[0], x[1] * x[1] * x[1] - x[1]};
                  return x[0] * x[0] + std::pow(x[1], 4) / 4 - x[1] * x[1] / 2;
                },
                {1, 1e-3}};
  wells.hessian = [](const Values& x, const Values& d) {
    return Values{2 * d[0], (3 * x[1] * x[1] - 1) * d[1]};
  };
  EXPECT_NEAR(solved_by_newton(wells).objective, -0.25, 1e-14);
}

TEST(Newton, AsksForProductsOnlyWhereItHasJustEvaluated) {
  Values evaluated;
  Problem problem = in_units(valley(6), 1, 1, 1);
  problem.objective = [&, inner = problem.objective](const Values& x, Values& gradient) {
    return inner(evaluated = x, gradient);
  };
  problem.hessian = [&, inner = problem.hessian](const Values& x, const Values& d) {
    EXPECT_EQ(x, evaluated);
    return inner(x, d);
  };
  for (const char* options : {"", "curvature_condition=0.01", "gradient_tolerance=0"})
    solved_by_newton(problem, options);
}

TEST(Newton, CopesWithFailedAndInexactProducts) {
  for (const double factor : {nan, inf, -1.0, 0.0}) {
    int calls = 0;
    Problem problem = speeds();
    problem.hessian = [&, inner = problem.hessian](const Values& x, const Values& d) {
      return times(inner(x, d), ++calls % 7 == 1 && calls < 20 ? factor : 1);
    };
    EXPECT_LT(solved_by_newton(problem).objective, 1e-18) << factor;
  }
  for (const double factor : {0.3, 3.0}) {
    Problem problem = speeds();
    problem.hessian = [=, inner = problem.hessian](const Values& x, const Values& d) {
      return times(inner(x, d), factor);
    };
    EXPECT_LT(solved_by_newton(problem).objective, 1e-18) << factor;
  }
}

// Each rank has its own shots, with its own share of the curvature.
TEST(RanksNewton, ReducesProductsAsItDoesGradients) {
  for (const std::string options : {"gradient_reduction=sum", "gradient_reduction=mean",
                                    "gradient_reduction=mean shard_state=true"}) {
    const Values target = random_values(9, 4);
    const Problem own =
        squares(sequence(9, [](double i) { return 1 + i * rank(); }), target, Values(9, 1));
    const Field x = Field::of(own.start);
    const Field g({9});
    Optimizer optimizer(
        Space(), world(),
        "method=newton first_step=10 max_forcing=1e-12 gradient_share=1e-9 " + options);
    optimizer.add("x", x, g);
    optimizer.sample_weight(rank() + 1);
    optimizer.curvature_product([&](const auto& arrays) {
      const Field d({9});
      talweg::copy(Space(), d, arrays.at("x").direction);
      talweg::copy(Space(), arrays.at("x").product, d.set(own.hessian({}, d.get())));
    });
    Values gradient(9);
    const double value = own.objective(x.get(), gradient);
    g.set(gradient);
    optimizer.step(value);
    EXPECT_THAT(x.get(), near(target, 1e-10)) << options;  // one exact Newton step
  }
}

TEST(RanksNewton, MistakesAreNamedAndLoseNothing) {
  Minimization run(valley(4), {"method=newton"});
  EXPECT_FAILS(run.optimizer.request_arrays(), invalid_argument, "no product");
  EXPECT_EQ(run.step().request, Request::product);
  EXPECT_FAILS(run.optimizer.step(run.evaluate()), invalid_argument, "curvature_product",
               "without an objective");
  const double best = run.run(12).best_objective;
  run.optimizer.restore_best();
  EXPECT_EQ(run.optimizer.request(), Request::evaluation);
  run.optimizer.curvature_product([](const auto&) {
    if (rank() == ranks() - 1) throw std::runtime_error("no adjoint");
  });
  EXPECT_FAILS(run.step(), internal, "curvature product failed", "no adjoint");
  EXPECT_EQ(run.evaluate(), best);
  run.give_functions();
  EXPECT_EQ(run.run().status, Status::converged);
}

TEST(RanksNewton, WorksFromC) {
  const auto multiply = [](void* x, const talweg_product* product) {
    const void* direction = nullptr;
    void* result = nullptr;
    const int code = talweg_product_arrays(product, "x", &direction, &result);
    *static_cast<double*>(result) =
        std::exp(*static_cast<double*>(x)) * *static_cast<const double*>(direction);
    return code;
  };
  for (const bool by_function : {false, true}) {
    double x = 3;
    double slope = 0;
    const Handle optimizer = create_on_world("method=newton");
    EXPECT_OK(talweg_add(optimizer.get(), "x", TALWEG_FLOAT64, 0, nullptr, &x, &slope));
    if (by_function) {
      EXPECT_OK(talweg_set_curvature_product(optimizer.get(), multiply, &x));
    }
    for (int request = TALWEG_REQUEST_EVALUATION; request != TALWEG_REQUEST_NONE;) {
      const double value = std::exp(x) - 2 * x;
      slope = std::exp(x) - 2;
      if (request == TALWEG_REQUEST_PRODUCT) {
        const talweg_product* product = nullptr;
        ASSERT_FALSE(by_function);
        ASSERT_EQ(talweg_request_arrays(optimizer.get(), &product), 0);
        EXPECT_OK(multiply(&x, product));
      }
      ASSERT_EQ(talweg_step(optimizer.get(), request == TALWEG_REQUEST_PRODUCT ? nullptr : &value,
                            nullptr),
                0);
      ASSERT_EQ(talweg_request(optimizer.get(), &request), 0);
    }
    double products = 0;
    EXPECT_OK(talweg_report(optimizer.get(), "products", &products));
    EXPECT_GT(products, 2);
    EXPECT_NEAR(x, std::log(2), 1e-8);
  }
}

}  // namespace
}  // namespace test
