#include <nlohmann/json.hpp>

#include "bindings/handle.hpp"
#include "support/faulty_lapack.hpp"
#include "support/spy.hpp"
#include "support/tiny_network.hpp"

namespace test {
namespace {

using nlohmann::json;
using talweg::StepReport;

std::vector<json> cases() {
  return json::parse(read_file(TALWEG_SOURCE_DIR "/unit_tests/reference/kfac.json"))["cases"];
}

class KfacReference : public testing::TestWithParam<int> {};

TEST_P(KfacReference, MatchesKfacJax) {
  const json one = cases().at(GetParam());
  SCOPED_TRACE(one["options"].get<std::string>());
  TinyNetwork network(one["network"], one["loss"], one["options"].get<std::string>(), world(),
                      one["curvature"]);
  network.set(one["initial"]);
  StepReport report;
  int rejected = 0;
  for (int step = 0; step < one["steps"]; ++step) {
    report =
        network.optimizer.step(network.evaluate(one["inputs"][step % 3], one["targets"][step % 3]));
    rejected += report.rejected ? 1 : 0;
  }
  EXPECT_THAT(network.get(), near(one["final"], 1e-8));
  EXPECT_NEAR(report.damping, one["damping"], 1e-12);
  EXPECT_EQ(rejected, one["rejected"]);
  EXPECT_TRUE(same_everywhere(network.get()));
}

INSTANTIATE_TEST_SUITE_P(Ranks, KfacReference, testing::Range(0, static_cast<int>(cases().size())));

/// One dense layer without a bias, whose gradient and statistics a test sets.
struct OneLayer {
  OneLayer(const talweg::Options& options, const Shape& shape,
           const std::string& layer_options = "", ScalarType type = ScalarType::float64)
      : x(shape, type),
        g(shape, type),
        optimizer(Space(), world(),
                  talweg::Options("method=kfac burn_in_steps=0 lr=1 momentum=0 norm_constraint=0")
                      .update(options)) {
    optimizer.add("w", x, g.set(random_values(g.size(), 1)));
    optimizer.add_layer("layer", "w", "", layer_options);
  }

  void record(const Matrix& inputs, const Matrix& cotangents, int term = 0) {
    const ScalarType type = x.tensor().type;
    optimizer.layer("layer").record(
        Field({inputs.rows, inputs.columns}, type).set(inputs.values),
        Field({cotangents.rows, cotangents.columns}, type).set(cotangents.values), {0, term});
  }

  Field x, g;
  Optimizer optimizer;
};

TEST(RanksKfac, TakesNewtonsStepOnALinearLayer) {
  for (const char* curvature : {"kronecker", "full"}) {
    TinyNetwork network("linear", "normal", "burn_in_steps=0 lr=1 damping=1e-24", world(),
                        curvature);
    const Values inputs = random_values(18, 1);
    const Matrix truth = Matrix::random(2, 3, 2);
    const Matrix targets = Matrix(6, 3, inputs) * truth.t() + Matrix(6, 2, Values(12, 0.5));
    network.optimizer.step(network.evaluate(inputs, targets.values));
    Values expected = truth.values;
    expected.insert(expected.end(), {0.5, 0.5});
    EXPECT_THAT(network.get(), near(expected, 1e-10));
  }
}

TEST(RanksKfac, InvertsASumOfTwoKroneckerProducts) {
  OneLayer one("damping_form=even damping=1e-4", {3, 4}, "terms=2");
  const std::vector<Matrix> x{Matrix::random(9, 4, 1), Matrix::random(2, 4, 2)};
  const std::vector<Matrix> dy{Matrix::random(9, 3, 3), Matrix::random(2, 3, 4)};
  for (int term = 0; term < 2; ++term) one.record(x[term], dy[term], term);
  one.optimizer.step();
  const auto damped = [](const Matrix& m) {
    return m.t() * m * (1.0 / static_cast<double>(m.rows)) + Matrix::identity(m.columns) * 0.01;
  };
  const Matrix v = Matrix(3, 4, one.x.get()) * -1;
  EXPECT_THAT((damped(dy[0]) * v * damped(x[0]) + damped(dy[1]) * v * damped(x[1])).values,
              near(one.g.get(), 1e-10));
}

TEST(RanksKfac, TwoHalfPowersMakeAnInverse) {
  const auto preconditioned = [](const std::string& power, const Values& gradient) {
    OneLayer one("damping=0.1 power=" + power, {3, 4});
    one.g.set(gradient);
    one.record(Matrix::random(5, 4, 1), Matrix::random(5, 3, 2));
    one.optimizer.step();
    return mapped(one.x.get(), [](double x) { return -x; });
  };
  const Values g = random_values(12, 7);
  EXPECT_THAT(preconditioned("-0.5", preconditioned("-0.5", g)),
              near(preconditioned("-1", g), 1e-12));
}

TEST(RanksKfac, AGenericLayerTakesEachExamplesGradient) {
  const Matrix own = Matrix::random(7, 4, 3);
  for (const std::string curvature : {"diagonal", "full"}) {
    OneLayer one("damping=0.5", {2, 1, 2}, "kind=generic curvature=" + curvature);
    one.optimizer.layer("layer").record(
        {}, Field({7, 2, 1, 2}, ScalarType::float64, Layout::left).set(own.values));
    one.optimizer.step();
    Matrix block = own.t() * own * (1.0 / 7) + Matrix::identity(4) * 0.5;
    if (curvature == "diagonal")
      block = Matrix::diagonal({block(0, 0), block(1, 1), block(2, 2), block(3, 3)});
    EXPECT_THAT((block * Matrix(4, 1, one.x.get()) * -1).values, near(one.g.get(), 1e-13));
  }
}

TEST(RanksKfac, SingularStatisticsGiveAFiniteStepOrANamedError) {
  const Matrix twins = Matrix::random(8, 2, 1) * Matrix(2, 4, {1, 1, 0, 0, 0, 0, 1, 1});
  for (const ScalarType type : real_types) {
    for (const std::string form : {"pi", "even", "exact"}) {
      OneLayer one("damping=1e-20 damping_form=" + form, {3, 4}, "", type);
      one.record(twins, Matrix::random(8, 3, 2));
      one.optimizer.step();
      for (const double value : one.x.get()) EXPECT_TRUE(std::isfinite(value)) << form;
    }
  }
  OneLayer hopeless("damping=1e-30", {3, 4}, "", ScalarType::float32);
  hopeless.g.fill(1e15);
  hopeless.record(Matrix(2, 4), Matrix(2, 3));
  EXPECT_FAILS(hopeless.optimizer.step(), factorization_failed, "not finite", "damping");
  EXPECT_EQ(hopeless.x.get(), Values(12));
}

TEST(Kfac, AFailedInverseKeepsThePreviousOneForAWhile) {
  if (!uses_lapack() || ranks() > 1) GTEST_SKIP() << "the fault is planted in one rank's LAPACK";
  OneLayer one("damping_form=exact inverse_period=1 curvature_period=9 max_root_failures=1",
               {3, 4});
  one.record(Matrix::random(5, 4, 1), Matrix::random(5, 3, 2));
  one.optimizer.step();
  const Values first = one.x.get();
  one.x.fill(0);
  constexpr auto fault = FaultyEigensolver::Fault::reports_failure;
  const FaultyEigensolver broken(fault, fault);
  EXPECT_EQ(one.optimizer.step().roots_failed, 1);
  EXPECT_FAILS(one.optimizer.step(), factorization_failed, "each of the last 2 refreshes",
               "layer \"layer\"");
  EXPECT_EQ(one.x.get(), first);
}

TEST(RanksKfac, DampingDoesNotPileUp) {
  OneLayer one("inverse_period=1 curvature_period=100", {3, 4});
  one.record(Matrix::random(5, 4, 1), Matrix::random(5, 3, 2));
  one.optimizer.step();
  const Values first = one.x.get();
  one.x.fill(0);
  EXPECT_FALSE(one.optimizer.wants_statistics());
  one.optimizer.step();
  EXPECT_EQ(one.x.get(), first);
}

TEST(RanksKfac, RandomEstimatorsIgnoreTheRankCount) {
  for (const char* estimator : {"sampled", "probe", "empirical"}) {
    TinyNetwork together("conv", "categorical", "burn_in_steps=1 damping=0.1", world());
    TinyNetwork alone("conv", "categorical", "burn_in_steps=1 damping=0.1", {});
    for (TinyNetwork* network : {&together, &alone}) {
      network->estimator = estimator;
      for (int step = 0; step < 3; ++step) network->step();
    }
    EXPECT_THAT(together.get(), near(alone.get(), 1e-13));
  }
}

TEST(RanksKfac, OnlyAStepThatRaisesTheLossIsRejectedOrShortened) {
  for (const std::string rule : {"step_rejection", "line_search"}) {
    TinyNetwork network("linear", "normal",
                        "burn_in_steps=0 momentum=0 damping=1e-9 lr=6 " + rule + "=true", world());
    const Values start = network.get();
    const StepReport first = network.step();
    EXPECT_EQ(first.rejected, rule == "step_rejection");
    EXPECT_EQ(first.lr, first.rejected ? 6 : 0.75);
    EXPECT_EQ(network.get() == start, first.rejected);
    network.optimizer.set("lr", 1e-3);
    EXPECT_FALSE(network.step().rejected);
  }
}

/// One weight w with the loss ½(2w − 6)², whose curvature is 4.
struct Parabola : OneLayer {
  explicit Parabola(const std::string& options)
      : OneLayer(talweg::Options("damping=1e-12").update(options), {1, 1}) {
    optimizer.loss_function([this] { return loss(); });
    optimizer.curvature_product([this](const auto& arrays) {
      const Field direction({1, 1}, ScalarType::float64);
      talweg::copy(Space(), direction, arrays.at("w").direction);
      talweg::copy(Space(), arrays.at("w").product, direction.fill(4 * scale * direction.get()[0]));
    });
  }

  double w() const { return x.get()[0]; }

  double loss() {
    record(Matrix(1, 1, {input}), Matrix(1, 1, {1}));
    return std::pow(2 * w() - 6, 2) / 2;
  }

  StepReport step() {
    g.fill(scale * (4 * w() - 12));
    return optimizer.step(loss());
  }

  double scale = 1, input = 2;
};

TEST(RanksKfac, ALayerThatSatOutCatchesUp) {
  Parabola late("lr=0.5 curvature_period=2 inverse_period=4");
  std::int64_t inversions = 0;
  for (int step = 0; step < 8; ++step) {
    late.optimizer.parameter("w").gradient_present(step % 2 == 1);
    inversions += late.step().roots_computed;
  }
  EXPECT_NEAR(late.w(), 3 - 3.0 / 16, 1e-10);
  EXPECT_EQ(inversions, 2);
}

TEST(RanksKfac, RejectionsNeitherLastNorMoveTheCompanion) {
  Parabola swinging("lr=0.1 momentum=0.9 step_rejection=true");
  const Field other({2}, ScalarType::float64);
  const Field slope({2}, ScalarType::float64);
  swinging.optimizer.add("other", other, slope.fill(1));
  int rejected = 0;
  for (int step = 0; step < 200; ++step) {
    const Values before = other.get();
    const bool is_rejected = swinging.step().rejected;
    EXPECT_EQ(other.get() == before, is_rejected);
    rejected += is_rejected ? 1 : 0;
  }
  EXPECT_GT(rejected, 0);
  EXPECT_NEAR(swinging.w(), 3, 1e-6);
}

TEST(RanksKfac, IgnoresRecordsInMidStepAndOnRanksOfNoWeight) {
  Parabola one("lr=0.5 inverse_period=1 step_rejection=true");
  if (rank() > 0) one.input = nan;
  one.optimizer.sample_weight(rank() == 0 ? 1 : 0);
  for (int step = 0; step < 3; ++step) one.step();
  EXPECT_NEAR(one.w(), 3 - 3.0 / 8, 1e-10);
}

TEST(RanksKfac, ProductsAreReducedAndScaledAsGradientsAre) {
  const std::map<std::string, double> scales{
      {"gradient_reduction=sum objective_reduction=none", 1.0 / ranks()},
      {"objective_reduction=sum", 1},
      {"gradient_reduction=none", 1},
      {"gradient_scale=0.125", 8}};
  for (const auto& [options, scale] : scales) {
    Parabola one("adaptive_lr=true " + options);
    one.scale = scale;
    one.step();
    EXPECT_NEAR(one.w(), 3, 1e-10) << options;
  }
  EXPECT_FAILS(Parabola("adaptive_damping=true clip_norm=1").step(), invalid_option, "exclude");
}

TEST(RanksKfac, AnOwnRateKeepsToTheNormConstraint) {
  Parabola one("lr=0.01 norm_constraint=1e-4");
  one.optimizer.parameter("w").set("lr", 1);
  one.step();
  EXPECT_NEAR(4 * one.w() * one.w(), 1e-4, 1e-14);
  one.optimizer.set("lr", 0);
  one.optimizer.parameter("w").set("lr", 1);
  EXPECT_FAILS(one.step(), invalid_option, "own \"lr\"");
}

TEST(RanksKfac, DampingDecaysGeometrically) {
  Parabola one("damping=1 min_damping=1e-4 damping_decay_steps=2");
  for (const double expected : {1.0, 1e-2, 1e-4, 1e-4})
    EXPECT_NEAR(one.step().damping, expected, 1e-15);
}

TEST(RanksKfac, ADilatedKernelSeesTheDilatedInputs) {
  const auto stepped = [](const std::string& geometry, const Shape& shape, const Values& inputs) {
    OneLayer one("damping=0.1", {2, 1, 2, 2}, "kind=conv2d " + geometry);
    one.optimizer.layer("layer").record(Field(shape, ScalarType::float64).set(inputs),
                                        Field({1, 2, 1, 1}, ScalarType::float64).set({1, -2}));
    one.optimizer.step();
    return one.x.get();
  };
  EXPECT_EQ(
      stepped("dilation_h=2 dilation_w=3", {1, 1, 3, 4}, {1, 9, 9, 2, 9, 9, 9, 9, 3, 9, 9, 4}),
      stepped("", {1, 1, 2, 2}, {1, 2, 3, 4}));
}

TEST(RanksKfac, ARefusedStepCommitsNothing) {
  const std::string options =
      "burn_in_steps=1 inverse_period=1 adaptive_lr=true step_rejection=true damping=0.1";
  TinyNetwork network("dense", "normal", options, world());
  TinyNetwork twin("dense", "normal", options, world());
  for (int step = 0; step < 3; ++step) {
    EXPECT_FAILS(network.optimizer.step(1), invalid_argument, "no rank has recorded",
                 "for layer \"");
    for (const std::string policy : {"skip", "error"}) {
      network.optimizer.set("nonfinite", policy);
      if (rank() == ranks() - 1)
        network.optimizer.layer("1").record(Field({1, 4}).fill(nan), Field({1, 3}));
      if (policy == "skip") {
        EXPECT_TRUE(network.step().skipped);
      } else {
        EXPECT_FAILS(network.step(), nonfinite_gradient, "layer \"1\"",
                     "rank " + std::to_string(ranks() - 1));
      }
    }
    network.step();
    twin.step();
  }
  EXPECT_EQ(network.get(), twin.get());
  network.optimizer.loss_function(
      [] { return rank() == 0 ? throw std::runtime_error("no mesh") : 1.0; });
  EXPECT_FAILS(network.step(), internal, "step 4 refused", "no mesh");
  EXPECT_EQ(network.get(), twin.get());
  network.optimizer.loss_function(nullptr);
  EXPECT_FAILS(network.step(), invalid_argument, "step_rejection=true needs", "loss_function");
  network.optimizer.curvature_product(nullptr);
  EXPECT_FAILS(network.step(), invalid_argument, "adaptive_lr=true needs", "curvature_product");
  EXPECT_FAILS(twin.optimizer.step(), invalid_argument, "step(objective)");
}

TEST(RanksKfac, RecordingChangesNoArgumentAndAllocatesNothing) {
  OneLayer one("inverse_period=2 burn_in_steps=1", {3, 4});
  const Field x = Field({5, 4}).set(random_values(20, 1));
  const Field y = Field({5, 3}).set(random_values(15, 2));
  const Field dy({5, 3});
  const talweg::Seed seed{4, 5};
  talweg::fill_cotangents(Space(), dy, y, "loss=bernoulli", seed);
  const Values before = dy.get();
  const talweg::Layer layer = one.optimizer.layer("layer");
  const auto steps = [&] {
    for (int step = 0; step < 4; ++step) {
      layer.record(x, dy);
      one.optimizer.step();
    }
  };
  steps();
  EXPECT_THAT(kokkos_calls(steps).allocations, testing::IsEmpty());
  EXPECT_EQ(x.get(), random_values(20, 1));
  EXPECT_EQ(y.get(), random_values(15, 2));
  EXPECT_EQ(dy.get(), before);
  talweg::fill_cotangents(Space(), dy, y, "loss=bernoulli", seed);
  EXPECT_EQ(dy.get(), before);
}

TEST(RanksKfac, MistakesAreNamed) {
  const auto with = [](const std::string& options, const Shape& shape,
                       const std::string& layer = "") {
    OneLayer(options, shape, layer).optimizer.step();
  };
  EXPECT_FAILS(with("", {2, 2, 2}), invalid_argument, "\"layer\"", "kind=generic");
  EXPECT_FAILS(with("", {2}, "curvature=kronecker"), invalid_option, "diagonal or full");
  EXPECT_FAILS(with("", {200, 200}, "curvature=full"), invalid_option, "40000x40000");
  EXPECT_FAILS(with("shard_state=true", {2, 2}), invalid_argument, "replicated");
  EXPECT_FAILS(with("damping_form=exact", {2, 2}, "terms=2"), invalid_option, "terms=2");
  EXPECT_FAILS(with("adaptive_lr=true norm_constraint=1", {2, 2}), invalid_option, "exclude");
  OneLayer one("", {3, 4});
  EXPECT_FAILS(one.record(Matrix(5, 3), Matrix(5, 3));
               one.optimizer.step(), invalid_argument, "5x3", "3x4");
  EXPECT_FAILS(one.optimizer.add_layer("other", "w");
               one.optimizer.step(), invalid_argument, "in a layer already");
  EXPECT_FAILS(one.optimizer.parameter("w").set("damping", 1);
               one.optimizer.step(), invalid_option, "shared by all layers");
  OneLayer restarted("", {3, 4});
  restarted.optimizer.restart("method=kfac line_search=true");
  EXPECT_FAILS(restarted.optimizer.step(1), invalid_option, "restart", "add_layer");
}

#ifdef TALWEG_ENABLE_HDF5
TEST(RanksKfac, ResumesFromEveryStepOnAnyRanks) {
  const Folder folder;
  const std::string options =
      "burn_in_steps=2 inverse_period=3 damping=0.1 adaptive_damping=true damping_period=2 "
      "adaptive_momentum=true";
  TinyNetwork straight("conv", "normal", options, world());
  for (int step = 0; step < 7; ++step) {
    straight.optimizer.save(folder / std::to_string(step));
    straight.step();
  }
  for (int step = 0; step < 7; ++step) {
    TinyNetwork same("conv", "normal", "", world());
    TinyNetwork alone("conv", "normal", "", {});
    TinyNetwork back("conv", "normal", "", world());
    alone.optimizer.load(folder / std::to_string(step));
    if (rank() == 0) alone.optimizer.save(folder / "alone");
    same.optimizer.load(folder / std::to_string(step));
    back.step();
    back.optimizer.load(folder / "alone");
    for (TinyNetwork* network : {&same, &alone, &back}) {
      while (network->optimizer.step_count() < 7) network->step();
      EXPECT_THAT(network->get(), near(straight.get(), network == &same ? 0 : 1e-12)) << step;
    }
  }
  TinyNetwork other("conv", "normal", "", world(), "diagonal");
  EXPECT_FAILS(other.optimizer.load(folder / "3"), checkpoint_mismatch, "layer \"0\"",
               "curvature=diagonal");
}
#endif

TEST(Cotangents, HaveTheLossesHessianAsTheirSecondMoment) {
  const Values logits{0.5, -1, 2};
  const double partition = std::exp(0.5) + std::exp(-1) + std::exp(2);
  const Matrix p(3, 1, mapped(logits, [&](double y) { return std::exp(y) / partition; }));
  const std::map<std::string, Matrix> hessians{
      {"normal variance=4", Matrix::identity(3) * 0.25},
      {"bernoulli",
       Matrix::diagonal(mapped(logits, [](double y) { return 0.5 / (1 + std::cosh(y)); }))},
      {"categorical", Matrix::diagonal(p.values) + p * p.t() * -1}};
  constexpr std::int64_t n = 10000;
  const Field y = Field({n, 3}).set((Matrix(n, 1, Values(n, 1)) * Matrix(1, 3, logits)).values);
  const Field c({n, 3}, ScalarType::float64, Layout::left);
  for (const auto& [loss, hessian] : hessians) {
    for (const std::string estimator : {"exact", "sampled samples=2", "probe samples=2"}) {
      Matrix moment(3, 3);
      for (int pass = 0, passes = 1; pass < passes; ++pass) {
        passes = talweg::fill_cotangents(
            Space(), c, y,
            talweg::Options("loss=" + loss + " estimator=" + estimator).set("pass", pass));
        moment = moment + Matrix(n, 3, c.get()).t() * Matrix(n, 3, c.get()) * (1.0 / n);
      }
      // Four standard errors of 20,000 draws.
      EXPECT_THAT(moment.values, near(hessian.values, estimator == "exact" ? 1e-12 : 0.01))
          << loss << estimator;
    }
  }
  const Field one({1, 3});
  const auto empirical = [&](double label) {
    talweg::fill_cotangents(Space(), one, Field({1, 3}).set(logits),
                            "loss=categorical estimator=empirical", {}, 0,
                            Field({1}, ScalarType::int32).set({label}));
  };
  empirical(1);
  EXPECT_THAT(one.get(), near({p(0, 0), p(1, 0) - 1, p(2, 0)}, 1e-15));
  EXPECT_FAILS(empirical(3), invalid_argument, "class 3");
  EXPECT_FAILS(talweg::fill_cotangents(Space(), one, one, ""), invalid_argument, "overlap");
}

TEST(RanksKfac, WorksFromC) {
  // One weight w with the loss ½(2w − 6)², whose curvature is 4.
  double w = 0;
  const double g = -12;
  double x = 2;
  double y = 0;
  double dy = 0;
  const std::int64_t shape[2] = {1, 1};
  const auto array = [&](double& value) {
    return talweg_array{&value, TALWEG_FLOAT64, 2, shape, nullptr};
  };
  const talweg_array inputs = array(x);
  const talweg_array predictions = array(y);
  const talweg_array cotangents = array(dy);
  const Handle optimizer = create_on_world(
      "method=kfac burn_in_steps=0 damping=1e-12 adaptive_lr=true step_rejection=true");
  const auto loss = [](void* weight, double* value) {
    *value = std::pow(2 * *static_cast<double*>(weight) - 6, 2) / 2;
    return 0;
  };
  const auto product = [](void*, const talweg_product* arrays) {
    const void* direction = nullptr;
    void* result = nullptr;
    const int code = talweg_product_arrays(arrays, "w", &direction, &result);
    if (code == 0) *static_cast<double*>(result) = 4 * *static_cast<const double*>(direction);
    return code;
  };
  int wants = 0;
  const double objective = 18;
  EXPECT_OK(talweg_add(optimizer.get(), "w", TALWEG_FLOAT64, 2, shape, &w, &g));
  EXPECT_OK(talweg_add_layer(optimizer.get(), "only", "w", nullptr, nullptr));
  EXPECT_OK(talweg_set_loss_function(optimizer.get(), loss, &w));
  EXPECT_OK(talweg_set_curvature_product(optimizer.get(), product, nullptr));
  EXPECT_OK(talweg_wants_statistics(optimizer.get(), &wants));
  EXPECT_OK(talweg_fill_cotangents("estimator=probe", &cotangents, &predictions, nullptr, rank(),
                                   nullptr, nullptr));
  EXPECT_OK(talweg_record(optimizer.get(), "only", &inputs, &cotangents, 0, 0));
  EXPECT_OK(talweg_step(optimizer.get(), &objective, nullptr));
  EXPECT_EQ(wants, 1);
  EXPECT_NEAR(w, 3, 1e-11);
}

TEST(Kfac, TheCompanionChangesOnlyBeforeTheFirstStep) {
  const auto run = [](const std::string& first, const std::string& name) {
    OneLayer one(first, {1, 1});
    const Field free = Field::of({1});
    one.optimizer.add(name, free, Field::of({5}));
    one.optimizer.restore_best();  // plans the step
    one.optimizer.options("companion=radam");
    const Field example = Field({1, 1}).fill(1);
    one.optimizer.layer("layer").record(example, example);
    one.optimizer.step();
    return free.get();
  };
  EXPECT_EQ(run("companion=adam", "a"), run("companion=radam", "a"));

  for (const char* name : {"a", "z"}) {
    OneLayer one("burn_in_steps=1", {1, 1});
    one.optimizer.add(name, Field::of({1}), Field::of({5}));
    const Field example = Field({1, 1}).fill(1);
    one.optimizer.layer("layer").record(example, example);
    one.optimizer.step();
    EXPECT_FAILS(one.optimizer.options("companion=radam"), invalid_option, "\"companion\"");
  }
}

TEST(Kfac, SaysWhatItCannotDo) {
  EXPECT_FAILS(talweg::functional::state_names("method=kfac"), invalid_option, "not element-wise");
  EXPECT_FAILS(OneLayer("", Shape::filled(7, 1), "kind=generic"), invalid_argument,
               "at most 6 axes");
}

}  // namespace
}  // namespace test
