#include <numeric>

#include "support/algebra.hpp"
#include "support/device.hpp"
#include "support/faulty_lapack.hpp"
#include "support/methods.hpp"
#include "support/model.hpp"
#include "support/spy.hpp"

namespace test {
namespace {

using Fault = FaultyEigensolver::Fault;

/// What one step from zero does to a parameter, over minus the learning rate.
Values direction(const std::string& options, const Matrix& gradient,
                 ScalarType type = ScalarType::float64) {
  const Field x({gradient.rows, gradient.columns}, type);
  Optimizer optimizer(Space(), options + " lr=1");
  optimizer.add("x", x, Field(x.tensor().shape, type).set(gradient.values));
  optimizer.step();
  return mapped(x.get(), [](double value) { return -value; });
}

/// With these singular values, and singular vectors that depend only on the shape.
Matrix with_singular_values(std::int64_t rows, std::int64_t columns, const Values& values) {
  Matrix middle(rows, columns);
  for (std::int64_t i = 0; i < std::min(rows, columns); ++i) middle(i, i) = values[i];
  return Matrix::orthogonal(rows, 1) * middle * Matrix::orthogonal(columns, 2);
}

TEST(Muon, AppliesItsPolynomialToTheSingularValues) {
  const Values given{6, 3, 2};  // their norm is 7
  const Values expected = mapped(given, [](double s) {
    s /= 7;
    for (int k = 0; k < 5; ++k) s = 3.4445 * s - 4.775 * std::pow(s, 3) + 2.0315 * std::pow(s, 5);
    return s;
  });
  for (const auto& [m, n] : std::vector<std::pair<int, int>>{{3, 3}, {3, 8}, {12, 3}}) {
    const Matrix gradient = with_singular_values(m, n, given);
    const Matrix result = with_singular_values(m, n, expected) * (m > n ? 2 : 1);
    EXPECT_THAT(direction("method=muon halley_steps=0", gradient), near(result.values, 1e-13));
    for (const std::string named : {"ns_steps=5", "ns_a=3.4445", "ns_b=-4.775", "ns_c=2.0315"}) {
      EXPECT_THAT(direction("method=muon " + named, gradient, ScalarType::float32),
                  near(result.values, 2e-5));
    }
    EXPECT_THAT(direction("method=muon ns_a=1.5 ns_b=-0.5 ns_c=0 ns_steps=12", gradient),
                near((with_singular_values(m, n, {1, 1, 1}) * (m > n ? 2 : 1)).values, 1e-13));
  }
}

TEST(Muon, HalleysStepsBringSingularValuesNearOneAndKeepTheVectors) {
  struct Promise {
    std::string steps;
    double least, deviation;
  };
  for (const auto& [steps, least, deviation] :
       {Promise{"1", 1e-3, 0.32}, Promise{"2", 3e-5, 0.17}}) {
    for (const auto& [m, n] : std::vector<std::pair<int, int>>{{9, 9}, {9, 30}, {36, 9}}) {
      Values given(9);
      for (int k = 0; k < 9; ++k) given[k] = std::pow(1.05 * least, k / 8.0);
      Matrix found(m, n);
      found.values =
          direction("method=muon halley_steps=" + steps, with_singular_values(m, n, given));
      Matrix middle = Matrix::orthogonal(m, 1).t() * found * Matrix::orthogonal(n, 2).t();
      for (int k = 0; k < 9; ++k)
        EXPECT_NEAR(std::exchange(middle(k, k), 0) / (m > n ? 2 : 1), 1, deviation)
            << steps << " " << k;
      EXPECT_THAT(middle.values, near(Matrix(m, n).values, 1e-7));
    }
  }
}

TEST(Muon, HalleysStepsTakeAGradientOfRankOneOrZeroInFloat) {
  for (const std::string options : {"method=muon halley_steps=1", "method=muon halley_steps=2"}) {
    for (const auto& [m, n] :
         std::vector<std::pair<int, int>>{{1, 1}, {2, 3}, {40, 40}, {8, 20000}}) {
      const Matrix gradient = Matrix::random(m, 1, 1) * Matrix::random(1, n, 2);
      const Values found = direction(options, gradient, ScalarType::float32);
      const auto dot = [](const Values& a, const Values& b) {
        return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
      };
      const double length = std::sqrt(dot(found, found));
      EXPECT_NEAR(length, 1, 0.32) << options << " " << n;
      EXPECT_GT(dot(found, gradient.values) / std::sqrt(dot(gradient.values, gradient.values)),
                0.99 * length);
      EXPECT_EQ(direction(options, Matrix(m, n), ScalarType::float32), Matrix(m, n).values);
    }
  }
}

TEST(Muon, NamedHalleyStepsOutrankTheOptionsOfTheOtherIteration) {
  const Matrix gradient = Matrix::random(3, 5, 1);
  EXPECT_EQ(direction("method=muon halley_steps=1 ns_steps=5 product_precision=bf16", gradient,
                      ScalarType::float32),
            direction("method=muon halley_steps=1", gradient, ScalarType::float32));
}

TEST(Muon, IgnoresTheGradientsScale) {
  const Matrix gradient = Matrix::random(3, 5, 1);
  const Values expected = direction("method=muon", gradient, ScalarType::float32);
  for (const double scale : {0x1p-80, 0x1p80})
    EXPECT_EQ(direction("method=muon", gradient * scale, ScalarType::float32), expected);
}

TEST(Muon, FlattensTensorsAndLeavesVectorsToItsCompanion) {
  EXPECT_EQ(Model("method=muon", {}, {{4, 2, 3}}).run(3).flat(),
            Model("method=muon", {}, {{4, 6}}).run(3).flat());
  const std::vector<Shape> shapes{{}, {5}};
  EXPECT_EQ(Model("method=muon lr=0.5", {}, shapes).run(3).flat(),
            Model("method=adamw lr=0.5 weight_decay=0.1", {}, shapes).run(3).flat());
  Model model("method=muon companion=rprop companion_lr_factor=0.25 maximize=true", {}, shapes);
  model.optimizer.set("lr", 2);
  EXPECT_EQ(model.run(3).flat(),
            Model("method=rprop lr=0.5 maximize=true", {}, shapes).run(3).flat());
}

TEST(Shampoo, OneStepGivesThePolarFactorOneSidedOrNot) {
  const Matrix gradient = with_singular_values(3, 5, {6, 3, 2});
  const std::string options =
      "method=shampoo graft=none precondition_frequency=1 eps=1e-9 precondition_axes=";
  for (const char* axes : {"all", "first", "last", "shortest", "longest"})
    EXPECT_THAT(direction(options + axes, gradient),
                near(with_singular_values(3, 5, {1, 1, 1}).values, 1e-8));
  EXPECT_THAT(direction(options + "all exponent_multiplier=2", gradient),
              near(with_singular_values(3, 5, {1.0 / 6, 1.0 / 3, 0.5}).values, 1e-6));
}

TEST(Shampoo, DoubleFactorsBringFloatParametersToRounding) {
  const std::string options = "method=shampoo lr=0.1 precondition_frequency=1 eps=1e-7 ";
  const std::vector<Shape> shapes{{9}, {6, 2}};
  const Values exact = Model(options, {}, shapes).run(4).flat();
  Model widened(options + "factor_precision=double", {}, shapes, ScalarType::float32);
  EXPECT_THAT(widened.run(4).flat(), near(exact, 5e-7));
  EXPECT_EQ(widened.optimizer.state_bytes(), 8 * (2 * (9 + 12) + 2 * (81 + 36 + 4)));
}

TEST(Shampoo, SkipsFactorsThatTheOldBasisFits) {
  for (const char* method : {"method=shampoo", "method=soap", "method=soap precondition_delay=1"}) {
    Model model(std::string(method) + " precondition_frequency=1 refresh_tolerance=1e-3", {},
                {{4, 4}});
    model.fill_gradients();
    for (int step = 0; step < 60; ++step) model.optimizer.step();
    const talweg::StepReport report = model.optimizer.step();
    EXPECT_EQ(report.roots_skipped, 2) << method;
    EXPECT_EQ(model.run(2).optimizer.step().roots_computed, 2) << method;
  }
}

TEST(Shampoo, AFactorThatSkipsStepsWeighsAGradientForAllOfThem) {
  for (const std::string method :
       {"shampoo", "shampoo beta2=1", "kl_shampoo precondition_axes=first"}) {
    const std::string options =
        "method=" + method +
        " graft=none eps=1e-3 precondition_frequency=5 start_preconditioning_step=3 ";
    Model every(options, {}, {{4, 4}});
    Model some(options + "factor_frequency=3", {}, {{4, 4}});
    for (Model* model : {&every, &some}) {
      model->fill_gradients();
      for (int step = 0; step < 22; ++step) model->optimizer.step();
    }
    EXPECT_THAT(some.flat(), near(every.flat(), 1e-12)) << method;
    EXPECT_THAT(some.run(5).flat(), testing::Not(near(every.run(5).flat(), 1e-6))) << method;
  }
}

TEST(Soap, QrStepsKeepTheEigenvectorsOfAnIllConditionedFactor) {
  const Matrix gradient = with_singular_values(4, 4, {1, 0.2, 0.04, 0.008});
  const auto after_refreshes = [&](const std::string& basis) {
    const Field x({4, 4});
    Optimizer optimizer(Space(), "method=soap precondition_frequency=1 eps=1e-6 basis=" + basis);
    optimizer.add("x", x, Field({4, 4}).set(gradient.values));
    for (int step = 0; step < 30; ++step) optimizer.step();
    return x.get();
  };
  EXPECT_THAT(after_refreshes("qr"), near(after_refreshes("eigen"), 1e-7));
}

TEST(Shampoo, DelayedRootsArriveAtTheirStep) {
  const std::string options = "method=shampoo graft=none beta1=0 beta2=1 lr=1 eps=1e-30 ";
  for (const auto& [start, period, delay] :
       std::vector<std::array<int, 3>>{{1, 1, 3}, {3, 4, 2}, {2, 2, 2}, {5, 3, 7}}) {
    const Field x({1});
    Optimizer optimizer(Space(), talweg::Options(options)
                                     .set("start_preconditioning_step", start)
                                     .set("precondition_frequency", period)
                                     .set("precondition_delay", delay));
    const Field g = Field::of({1});
    optimizer.add("x", x, g);
    double root = 1;  // the factor is t at step t
    for (int t = 1; t <= 25; ++t) {
      const int begun = t - delay;
      const bool arrives = begun == start || (begun > start && begun % period == 0);
      if (arrives) root = 1 / std::sqrt(begun);
      x.fill(0);
      if (t % 7 == 0) optimizer.rebind("x", x, g);
      EXPECT_EQ(optimizer.step().roots_computed, arrives ? 1 : 0) << t;
      EXPECT_NEAR(x.get()[0], -root, 1e-15) << t;
    }
  }
}

TEST(Shampoo, AFailedEigensolverIsRetriedInDoubleAndThenKeepsTheOldRoot) {
  if (!uses_lapack()) GTEST_SKIP() << "this run does not use the host's LAPACK";
  for (const std::string method : {"method=shampoo ", "method=soap "}) {
    for (const Fault fault : {Fault::reports_failure, Fault::returns_nonsense}) {
      const std::string options = method + "start_preconditioning_step=2 precondition_frequency=";
      Model failing(options + "3", {}, {{3, 3}}, ScalarType::float32);
      Model steady(options + "99", {}, {{3, 3}}, ScalarType::float32);
      failing.run(2).fill_gradients();
      {
        const FaultyEigensolver broken(fault, fault);
        EXPECT_EQ(failing.optimizer.step().roots_failed, 2);
      }
      // SOAP rotates its momentum anew, which rounds.
      EXPECT_THAT(failing.run(2).flat(), near(steady.run(5).flat(), 2.4e-7));
      const FaultyEigensolver broken(fault, Fault::none);
      EXPECT_EQ(failing.optimizer.step().roots_computed, 2);
    }
  }
}

TEST(RanksShampoo, RepeatedFailureRefusesTheStep) {
  Model model(
      "method=shampoo graft=sgd precondition_frequency=1 max_root_failures=1 nonfinite=ignore",
      world(), {{2, 2}, {3}}, ScalarType::float32);
  model.run(1).gradients[1].fill(1e25);  // its factor overflows
  EXPECT_EQ(model.optimizer.step().roots_failed, 1);
  model.run(1);
  const Values before = model.flat();
  EXPECT_FAILS(model.optimizer.step(), factorization_failed, "step 4 refused", "\"p1\"",
               "max_root_failures");
#ifdef TALWEG_ENABLE_HDF5
  const Folder folder;
  model.optimizer.save(folder / "failing");
  model.optimizer.load(folder / "failing");
  EXPECT_FAILS(model.optimizer.step(), factorization_failed, "last 2 refreshes");
#endif
  EXPECT_EQ(model.flat(), before);
  model.optimizer.set("max_root_failures", 9);
  EXPECT_EQ(model.optimizer.step().roots_computed, 2);
}

TEST(MatrixMethods, TakeFiniteStepsOnDegenerateGradients) {
  const Matrix column = Matrix::random(6, 1, 1);
  for (const std::string options :
       {"method=muon", "method=lingvo_shampoo start_preconditioning_steps=0", "method=shampoo",
        "method=shampoo root_method=coupled_newton", "method=shampoo root_method=denman_beavers",
        "method=kl_shampoo", "method=soap", "method=soap basis=qr"}) {
    for (const Matrix& gradient : {Matrix(6, 6), column * column.t(), Matrix::identity(6)}) {
      for (const ScalarType type : real_types) {
        Model model(options, {}, {{6, 6}}, type);
        model.gradients[0].set(gradient.values);
        for (int step = 0; step < 31; ++step)
          EXPECT_EQ(model.optimizer.step().roots_failed, 0) << options;
        EXPECT_THAT(model.flat(), near(Values(36), 4)) << options;
      }
    }
  }
}

TEST(Shampoo, IterationsOutlastTheDriftOfASingularFloatFactor) {
  Model model("method=shampoo root_method=coupled_newton precondition_frequency=50", {}, {{24}},
              ScalarType::float32);
  model.fill_gradients();
  for (int step = 0; step < 1500; ++step) ASSERT_EQ(model.optimizer.step().roots_failed, 0) << step;
}

TEST(Shampoo, ResolvesAxesOfVeryDifferentScale) {
  for (const char* options :
       {"method=lingvo_shampoo start_preconditioning_steps=0 matrix_epsilon=1e-12",
        "method=shampoo precondition_frequency=1",
        "method=shampoo precondition_frequency=1 root_method=coupled_newton"}) {
    for (const ScalarType type : real_types)
      EXPECT_THAT(direction(options, Matrix::diagonal({1e4, 1e-2}), type), near({1, 0, 0, 1}, 1e-5))
          << options;
  }
}

TEST(Shampoo, ADirectionThatOverflowsIsNotTaken) {
  for (const std::string graft : {"adam", "none"}) {
    Model model("method=shampoo exponent=1 graft=" + graft, {}, {{4, 3, 3, 3}},
                ScalarType::float32);
    for (int step = 0; step < 13; ++step) model.optimizer.step();  // roots of 1e12, from eps alone
    const Values start = model.flat();
    EXPECT_EQ(model.run(2).flat(), start);
    EXPECT_EQ(model.step().blocks_overflowed, 1);
    EXPECT_NE(model.run(5).flat(), start);
    EXPECT_EQ(model.step().blocks_overflowed, 0);
  }
}

TEST(RanksShampoo, ADirectionThatKeepsOverflowingIsRefused) {
  Model model("method=shampoo exponent=1.5 precondition_frequency=2 max_root_failures=2", world(),
              {{4, 3, 2, 2}, {3, 3, 2, 2}}, ScalarType::float32);
  for (const Field& gradient : model.gradients) gradient.fill(1e-6);
  model.step();
  for (int step = 2; step <= 6; ++step) EXPECT_EQ(model.step().blocks_overflowed, 2) << step;
  EXPECT_FAILS(model.step(), factorization_failed, "step 7 refused", "overflow");
}

TEST(MatrixMethods, BothLibrariesAgreeAndARefreshAllocatesNothing) {
  for (const auto& [method, more] : matrix_methods) {
    const std::vector<Shape> shapes{{9, 9}, {4, 4}, {4, 4}};
    talweg::Options options(exercising(method));
    if (method == "soap") options.set("start_preconditioning_step", 6);  // at full rank
    Model vendor(options, {}, shapes);
    EXPECT_THAT(Model(options.set("dense_library", "portable"), {}, shapes).run(8).flat(),
                near(vendor.run(8).flat(), 1e-10))
        << method;
    const auto steps = [&] {
      for (int step = 0; step < 4; ++step) vendor.optimizer.step();
    };
    EXPECT_THAT(kokkos_calls(steps).allocations, testing::IsEmpty());
    if (uses_lapack()) {
      EXPECT_EQ(heap_allocations(steps), 0) << method;
    }
  }
}

TEST(MatrixMethods, ARefreshOfEqualBlocksIsOneBatchThatStaysOnTheDevice) {
  SKIP_ON_THE_HOST();
  for (const auto& [options, most_waits] :
       std::map<std::string, int>{{"method=shampoo", 3},
                                  {"method=shampoo precondition_delay=1", 5},
                                  {"method=shampoo root_method=coupled_newton", 7},
                                  {"method=shampoo root_method=denman_beavers", 11},
                                  {"method=soap", 3},
                                  {"method=soap basis=qr", 3}}) {
    const auto counts = [&, &own = options](std::int64_t blocks) {
      Model model(own + " precondition_frequency=1 block_size=40", {}, {{40 * blocks, 40}});
      model.run(4).fill_gradients();
      return DeviceCounts::of([&] { model.step(); });
    };
    const DeviceCounts few = counts(2);
    const DeviceCounts many = counts(6);
    EXPECT_LE(many.waits, most_waits) << options;
    EXPECT_LT(many.bytes_down, 1000) << options;
    if (options.find("root_method") != std::string::npos) continue;
    EXPECT_EQ(many.launches, few.launches) << options;
    EXPECT_LT(many.launches, 100) << options;
  }
}

TEST(MatrixMethods, ThreadsSharingALargeBlockAgreeWithThreadsSideBySide) {
  if (!uses_lapack()) GTEST_SKIP() << "only the host has both ways, and the portable ones are slow";
  for (const std::string options :
       {"method=shampoo precondition_frequency=1 eps=1e-3", "method=muon"}) {
    const Values shared = Model(options, {}, {{270, 260}}).run(2).flat();
    Model apart(options, {}, {{270, 260}, {270, 260}});
    EXPECT_THAT(apart.run(2).values[0].get(), near(shared, 1e-10));
  }
}

TEST(RanksMatrixMethods, EstimateTheirMemoryBeforeTheyAllocateIt) {
  for (const auto& [method, more] : matrix_methods) {
    Model model("method=" + method, world(), {{100, 80}, {100, 80}, {100, 80}, {100, 80}, {90}},
                ScalarType::float32);
    talweg::MemoryEstimate estimate;
    EXPECT_THAT(kokkos_calls([&] { estimate = model.optimizer.estimate_memory(); }).allocations,
                testing::IsEmpty());
    std::map<std::string, std::int64_t> bytes = kokkos_calls([&] { model.optimizer.step(); }).bytes;
    EXPECT_EQ(estimate.state_bytes, model.optimizer.state_bytes());
    const std::int64_t scratch =
        bytes["talweg::dense::scratch"] + bytes["talweg::blocks::directions"];
    EXPECT_NEAR(estimate.scratch_bytes, scratch, 0.25 * scratch) << method;
  }
}

TEST(RanksMatrixMethods, RefuseWhatTheyCannotDo) {
  Model huge("method=soap block_size=100000", world(), {{9000}});
  EXPECT_FAILS(huge.optimizer.estimate_memory(), invalid_option, "\"p0\"", "9000x9000", "0.65 GB",
               "smaller block_size");
  EXPECT_FAILS(huge.run(1), invalid_option, "max_factor_dim");
  huge.optimizer.set("block_size", 9);
  EXPECT_EQ(huge.run(1).optimizer.step_count(), 1);
  EXPECT_FAILS(huge.optimizer.set("block_size", 10);
               huge.run(1), invalid_option, "\"block_size\"", "first update");
  EXPECT_FAILS(Model("method=muon max_factor_dim=2", world()).run(1), invalid_option, "3x3");
  EXPECT_FAILS(Model("method=shampoo exponent=0.123 root_method=coupled_newton", world()),
               invalid_option, "fraction");
  EXPECT_FAILS(Model("method=shampoo refresh_tolerance=0.1 root_method=coupled_newton", world()),
               invalid_option, "basis");
  EXPECT_FAILS(Model("method=soap start_preconditioning_step=0", world()), invalid_option,
               "count from 1");
  EXPECT_FAILS(talweg::functional::state_names("method=soap"), invalid_option,
               "no functional form");

  Model delayed("method=shampoo precondition_delay=2", world());
  EXPECT_FAILS(delayed.run(1).optimizer.set("precondition_frequency", 1);
               delayed.run(1), invalid_option, "precondition_frequency=10");
  EXPECT_FAILS(delayed.optimizer.set("refresh_tolerance", 0.1);
               delayed.run(1), invalid_option, "refresh_tolerance above 0");
#ifdef TALWEG_ENABLE_HDF5
  const Folder folder;
  delayed.optimizer.save(folder / "delayed");
  EXPECT_FAILS(Model("method=shampoo precondition_delay=2 precondition_frequency=1", world())
                   .optimizer.load(folder / "delayed"),
               checkpoint_mismatch, "precondition_frequency=10");
#endif
}

TEST(Muon, IgnoresTheScaleOfDoublesWhoseSquaresOverflowOrVanish) {
  const Matrix gradient = Matrix::random(3, 5, 1);
  for (const double scale : {1e160, 1e-170, 1e307})
    EXPECT_THAT(direction("method=muon", gradient * scale),
                near(direction("method=muon", gradient), 1e-13));
}

// A diagonal gradient's bases are permutations, so SOAP is Adam with its entries in another order.
TEST(Soap, TakesAdamsStepsWhileItsBasesChangeOrder) {
  const auto run = [](const std::string& options, bool swaps, double small = 1e-3) {
    const Field x({2, 2});
    const Field g({2, 2});
    Optimizer optimizer(Space(), options + " beta2=0.9");
    optimizer.add("x", x, g);
    for (int step = 0; step < 60; ++step) {
      g.set(swaps && step >= 25 ? Values{std::min(10 * small, 1.0), 0, 0, 3}
                                : Values{1, 0, 0, small});
      optimizer.step();
    }
    return x.get();
  };
  for (const bool swaps : {false, true}) {
    const Values adams = run("method=adam", swaps);
    for (const std::string more : {"", "precondition_delay=3"})
      EXPECT_THAT(run("method=soap " + more, swaps), near(adams, 1e-10)) << more;
    // Each QR step magnifies rounding by the ratio of the eigenvalues, so that ratio is mild here.
    EXPECT_THAT(run("method=soap basis=qr", swaps, 0.7),
                near(run("method=adam", swaps, 0.7), 1e-9));
    EXPECT_THAT(run("method=soap rotate_second_moment=false", swaps),
                testing::Not(near(adams, 1e-3)));
  }
}

}  // namespace
}  // namespace test
