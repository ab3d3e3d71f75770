// A network with an optimizer, on any number of ranks.

#include "network/samples.hpp"
#include "support/device.hpp"
#include "support/spy.hpp"

namespace test {
namespace {

struct Training {
  Network network;
  Optimizer optimizer;

  explicit Training(const std::string& options, const talweg::Communicator& comm = world(),
                    const std::string& own = "precision=double")
      : network(Space(), {3, 8, 6, 2}, own), optimizer(Space(), comm, options) {
    optimizer.add_network("closure", network);
  }

  void run(const Samples& samples, int steps) {
    samples.standardize(network);
    for (int k = 0; k < steps; ++k) optimizer.step(samples.backpropagate(network));
  }

  Values weights() const { return entries_of(network.weights()); }
};

class RanksNetwork : public testing::TestWithParam<std::string> {};

TEST_P(RanksNetwork, TheMethodIsOnlyAnOption) {
  const bool is_slow = GetParam() != "gauss_newton" && GetParam() != "lbfgs";
  Training training("method=" + GetParam() + (is_slow ? " lr=0.02" : ""), world(), "");
  training.run(Samples::shared(150), is_slow ? 150 : 60);
  training.optimizer.restore_best();
  EXPECT_LT(Samples(200, 300).loss(training.network), 0.05) << "it starts near 1";
}

TEST_P(RanksNetwork, UnevenAndEmptyBatchesGiveTheStepsOfOneRank) {
  const std::string options =
      "method=" + GetParam() + (GetParam() == "kfac" ? " burn_in_steps=1" : "");
  Training alone(options, {});
  Training together(options);
  alone.run(Samples(0, 150), 5);
  together.run(Samples::shared(150), 5);
  // SOAP's basis is arbitrary where a factor is singular.
  if (GetParam() != "soap") {
    EXPECT_THAT(together.weights(), near(alone.weights(), 1e-6));
  }
  EXPECT_TRUE(same_everywhere(together.weights()));
}

TEST_P(RanksNetwork, ABadSampleIsNamedAndSpoilsNothing) {
  const Samples samples = Samples::shared(150);
  Training clean("method=" + GetParam());
  Training training("method=" + GetParam());
  clean.run(samples, 14);
  training.run(samples, 11);
  const Samples bad(0, 70);
  Values entries = bad.inputs.get();
  entries[3 * 66 + 1] = rank() + 1 == ranks() ? inf : 0;
  bad.inputs.set(entries);
  EXPECT_FAILS(training.run(bad, 1), nonfinite_gradient, "Inf in entry 1 of point 66");
  training.run(samples, 3);
  EXPECT_EQ(training.weights(), clean.weights());
}

#ifdef TALWEG_ENABLE_HDF5
TEST_P(RanksNetwork, AResumedRunIsTheSameRun) {
  const Folder folder;
  const Samples samples = Samples::shared(150);
  Training straight("method=" + GetParam());
  straight.run(samples, 12);
  straight.optimizer.save(folder / "run.h5");
  straight.run(samples, 4);
  Training resumed("method=" + GetParam(), world(), "precision=double seed=5");
  resumed.optimizer.load(folder / "run.h5");
  EXPECT_FALSE(Samples(500, 520).standardize(resumed.network));
  resumed.run(samples, 4);
  EXPECT_EQ(Samples(0, 9).predict(resumed.network), Samples(0, 9).predict(straight.network));
}
#endif

INSTANTIATE_TEST_SUITE_P(Ranks, RanksNetwork,
                         testing::Values("adam", "soap", "kfac", "lbfgs", "gauss_newton"),
                         [](const auto& named) { return named.param; });

TEST(RanksNetworks, TermsAddUpWhateverTheReduction) {
  const Samples first = Samples::shared(90);
  const Samples second(100 + 3 * rank(), 103 + 3 * rank());
  for (const char* options : {"method=sgd lr=1", "method=sgd lr=1 gradient_reduction=sum"}) {
    Training training(options);
    first.standardize(training.network);
    Values expected = training.weights();
    Network copy(Space(), {3, 8, 6, 2}, "precision=double");
    Samples(0, 90).standardize(copy);
    double loss = 0;
    for (const Samples& term : {Samples(0, 90), Samples(100, 100 + 3 * ranks())}) {
      loss += term.backpropagate(copy);
      const Values gradient = entries_of(copy.gradients());
      for (std::size_t i = 0; i < gradient.size(); ++i) expected[i] -= gradient[i];
    }
    Network& network = training.network;
    double own = network.backpropagate(first.inputs.tensor(), first.targets.tensor(), {0, 90});
    own += network.backpropagate(second.inputs.tensor(), second.targets.tensor(), {1, 3 * ranks()});
    EXPECT_NEAR(training.optimizer.step(own).objective, loss, 1e-9);
    EXPECT_THAT(training.weights(), near(expected, 1e-9));
  }
}

/// Random signs stand in for the outputs, so the factors of many points approach the exact ones.
TEST(Network, KroneckerFactorsOfSeveralOutputsAreThoseOfGaussNewton) {
  const Samples samples(0, 3000);
  Network network(Space(), {3, 2}, "precision=double");
  Optimizer optimizer(Space(),
                      "method=kfac lr=1 momentum=0 damping=1e-12 burn_in_steps=0 "
                      "norm_constraint=0");
  optimizer.add_network("linear", network);
  samples.standardize(network);
  const double first = optimizer.step(samples.backpropagate(network)).objective;
  const double after_one = samples.loss(network);
  for (int k = 0; k < 10; ++k) optimizer.step(samples.backpropagate(network));
  EXPECT_LT(after_one - samples.loss(network), 1e-2 * (first - after_one));
}

TEST(RanksNetworks, AStepRefusesALossThatItsGradientDoesNotHave) {
  Training training("method=adam");
  Network& network = training.network;
  Optimizer& optimizer = training.optimizer;
  const Samples first(rank(), rank() + 5);
  const Samples second(20, 27);
  training.run(first, 1);
  const double sum = first.backpropagate(network) + second.backpropagate(network);
  EXPECT_FAILS(optimizer.step(sum), invalid_argument, "more than once");
  first.backpropagate(network);
  optimizer.step(second.backpropagate(network));
  if (ranks() == 1) return;

  const auto with_own_count = [&] {
    return network.backpropagate(first.inputs.tensor(), first.targets.tensor(), {0, 5});
  };
  EXPECT_FAILS(optimizer.step(with_own_count()), invalid_argument, "all_points is not");
  Network other(Space(), {3, 2});
  optimizer.add_network("other", other);
  EXPECT_FAILS(optimizer.step(first.backpropagate(network) + second.backpropagate(other)),
               invalid_argument, "different numbers of points");
  Training summing("method=adam gradient_reduction=sum");
  EXPECT_FAILS(summing.run(first, 1), invalid_argument, "needs all_points");
}

TEST(RanksNetworks, StandardizingIsCollectiveAndComesAfterAdding) {
  Training training("method=adam");
  const Samples bad(0, 4);
  if (rank() == 0) bad.targets.fill(nan);
  EXPECT_FAILS(bad.standardize(training.network), nonfinite_gradient, "targets holds NaN");
  EXPECT_FAILS(Samples(0, 0).standardize(training.network), invalid_argument, "one point");
  EXPECT_TRUE(Samples::shared(40).standardize(training.network));
  EXPECT_TRUE(same_everywhere(Samples(0, 5).predict(training.network)));
  if (ranks() == 1) return;
  Network early(Space(), {3, 2});
  Samples(rank(), rank() + 5).standardize(early);
  training.optimizer.add_network("early", early);
  EXPECT_FAILS(training.optimizer.step(), invalid_argument, "add_network first");
}

TEST(Network, FollowsItsOptimizerThroughMovesRestartsAndItsEnd) {
  const Samples samples(0, 100);
  Network network(Space(), {3, 8, 6, 2});
  {
    Training training("method=adam", {});
    training.optimizer = Optimizer(Space(), "method=adam");
    training.optimizer.add_network("", network);
    EXPECT_EQ(training.optimizer.names().front(), "0.bias");
    EXPECT_FAILS(training.optimizer.add_network("again", network), invalid_argument, "already");
    Optimizer moved = std::move(training.optimizer);
    samples.standardize(network);
    for (const char* method : {"method=kfac", "method=kfac", "method=gauss_newton"}) {
      const double before = samples.loss(network);
      moved.restart(method);
      for (int k = 0; k < 20; ++k) moved.step(samples.backpropagate(network));
      moved.restore_best();
      EXPECT_LT(samples.loss(network), before) << method;
    }
    EXPECT_FAILS(network.backward(samples.inputs.tensor(), samples.targets.tensor()),
                 invalid_option, "least squares");
    moved.restart("method=gauss_newton");
    moved.add("other", Field({2}).fill(1));
    EXPECT_FAILS(samples.backpropagate(network), invalid_option, "no other parameter");
  }
  EXPECT_EQ(samples.backpropagate(network), samples.loss(network));
}

TEST(Network, FreshRowsTakeGaussNewtonBeyondOneBatch) {
  Training training("method=gauss_newton fresh_rows=true max_evaluations=400", {});
  Samples(0, 200).standardize(training.network);
  std::int64_t first = 0;
  talweg::StepReport report;
  while (report.running()) {
    first += training.optimizer.wants_derivatives() ? 150 : 0;
    const Samples batch(first, first + 120 + first % 7);
    report = training.optimizer.step(batch.backpropagate(training.network));
  }
  EXPECT_EQ(report.ending, talweg::Ending::max_evaluations);
  EXPECT_LT(Samples(-500, 0).loss(training.network), 1e-5);
  EXPECT_FAILS(Optimizer(Space(), "method=gauss_newton fresh_rows=true derivatives=always"),
               invalid_option, "on_request");
}

TEST(Network, ASteadyStepAllocatesNothingAndWaitsOnlyForItsLoss) {
  const Samples samples(0, 300);
  for (const std::string method : {"adam", "kfac burn_in_steps=0 inverse_period=100"}) {
    Training training("method=" + method, {});
    training.run(samples, 3);
    double loss = 0;
    const auto evaluate = [&] { loss = samples.backpropagate(training.network); };
    const auto step = [&] {
      evaluate();
      training.optimizer.step(loss);
    };
    if (copies_allocate_nothing()) {
      EXPECT_EQ(heap_allocations(step), 0);
    }
    EXPECT_THAT(kokkos_calls(step).allocations, testing::IsEmpty());
    EXPECT_EQ(DeviceCounts::of(evaluate).waits, on_device() ? 1 : 0);
  }
}

#ifdef TALWEG_ENABLE_HDF5
TEST(RanksNetworks, WeightsNeverLoadWithoutTheirUnitsOrUnderAnotherActivation) {
  const Folder folder;
  const Samples samples(0, 9);
  Training trained("method=adam");
  trained.run(Samples::shared(50), 3);
  trained.optimizer.save(folder / "trained.h5");
  Training warm("method=kfac");
  warm.optimizer.load_parameters(folder / "trained.h5");
  EXPECT_EQ(samples.predict(warm.network), samples.predict(trained.network));
  EXPECT_FAILS(warm.optimizer.load_parameters(folder / "trained.h5", {"closure.0.bias"}),
               invalid_argument, "as a whole");

  Training plain("method=adam", world(), "precision=double seed=3");
  Optimizer of_arrays(Space(), world(), "method=sgd");
  for (const auto& [name, array] : plain.network.weights()) of_arrays.add("closure." + name, array);
  of_arrays.save(folder / "plain.h5");
  warm.optimizer.load_parameters(folder / "plain.h5");
  EXPECT_THAT(samples.predict(warm.network), near(samples.predict(plain.network), 1e-8));
  EXPECT_FALSE(Samples::shared(50).standardize(warm.network)) << "it has kept its units";
  EXPECT_FAILS(of_arrays.load_parameters(folder / "trained.h5"), checkpoint_mismatch,
               "talweg export");
  Training carried_on("method=sgd");
  Samples::shared(50).standardize(carried_on.network);
  carried_on.optimizer.load(folder / "plain.h5");
  EXPECT_EQ(samples.predict(carried_on.network), samples.predict(plain.network));

  Training other("method=adam", world(), "precision=double activation=relu");
  const Values before = other.weights();
  EXPECT_FAILS(other.optimizer.load(folder / "trained.h5"), checkpoint_mismatch, "activation=tanh");
  EXPECT_FAILS(other.optimizer.load_parameters(folder / "trained.h5"), checkpoint_mismatch, "relu");
  EXPECT_EQ(other.weights(), before);
}
#endif

}  // namespace
}  // namespace test
