#include "bindings/handle.hpp"
#include "support/scenario.hpp"

namespace test {
namespace {

/// Two shots on 2 and 4 ranks, and one for each rank otherwise.
class RanksEnsemble : public testing::Test {
 protected:
  RanksEnsemble() { MPI_Comm_split(MPI_COMM_WORLD, part_, -rank(), &ensemble_); }
  ~RanksEnsemble() override { MPI_Comm_free(&ensemble_); }

  const int shots_ = ranks() % 2 == 0 ? 2 : ranks();
  const int parts_ = ranks() / shots_;
  const int shot_ = rank() / parts_;
  const int part_ = rank() % parts_;
  MPI_Comm ensemble_ = MPI_COMM_NULL;
};

TEST_F(RanksEnsemble, AConstraintIsAveragedOverTheShots) {
  // The least Σ x² for which the shots' weighted mean of (shot + 1)·Σ x is at least 35.
  const Piece piece(Kind::box, {5, 7}, part_, parts_, 3);
  const Field x = Field(piece.shape).fill(3);
  const Field g(piece.shape);
  const Field of_sum = Field(piece.shape).fill(shot_ + 1);
  Optimizer optimizer(Space(), world(), ensemble_, "method=sqp");
  optimizer.add("k", x, g, piece.distribution);
  optimizer.sample_weight(shot_ + 1);
  talweg::Constraint sum = optimizer.add_constraint("sum", 35, inf).gradient("k", of_sum);
  for (talweg::StepReport report; report.running();) {
    Values own = x.get();
    Values sums(2);
    for (double& value : own) {
      sums = {sums[0] + value * value / shots_, sums[1] + value / shots_};
      value *= 2;
    }
    g.set(own);
    sums = sum_over_ranks(sums);
    sum.value((shot_ + 1) * sums[1]);
    report = optimizer.step(sums[0]);
    ASSERT_NE(report.status, talweg::Status::stopped);
  }
  EXPECT_THAT(x.get(), near(Values(x.size(), 3.0 / (2 * shots_ + 1)), 1e-9));
}

TEST_F(RanksEnsemble, ShotsAreAveragedAndEachEntryCountsOnce) {
  const Folder folder;
  const double total = shots_ * (shots_ + 1) / 2.0;
  const std::string lamb = "method=lamb ";
  const std::string shampoo = "method=shampoo block_size=3 precondition_frequency=1 eps=0.01 ";
  for (const auto& [kind, method] :
       std::vector<std::pair<Kind, std::string>>{{Kind::box, lamb},
                                                 {Kind::indexed, lamb},
                                                 {Kind::owned, lamb},
                                                 {Kind::replicated, lamb},
                                                 {Kind::box, shampoo},
                                                 {Kind::owned, shampoo},
                                                 {Kind::box, "method=muon "}}) {
    const std::string options = method + "lr=0.1 clip_norm=1 bucket_bytes=56";
    const Piece piece(kind, {5, 7}, part_, parts_, 3);
    const Field x = Field(piece.shape, ScalarType::float64, Layout::ghosted)
                        .set(piece.of(random_values(35, 1)));
    const Field g(piece.shape);
    Optimizer optimizer(Space(), world(), ensemble_, options);
    optimizer.add("k", x, g, piece.distribution);
    optimizer.sample_weight(shot_ + 1);
    const Field y = Field({5, 7}).set(random_values(35, 1));
    const Field h({5, 7});
    Optimizer alone(Space(), options);
    alone.add("k", y, h);
    for (int step = 0; step < 3; ++step) {
      Values mean(35);
      double objective = 0;
      for (int shot = 0; shot < shots_; ++shot) {
        const Values gradient = random_values(35, 10 * step + shot);
        for (int k = 0; k < 35; ++k) mean[k] += gradient[k] * (shot + 1) / total;
        objective += shot * (shot + 1) / total;
        if (shot == shot_) g.set(piece.of(gradient));
      }
      h.set(mean);
      if (step > 0) optimizer.parameter("k").gradient_ready();
      const talweg::StepReport report = optimizer.step(shot_);
      EXPECT_NEAR(report.objective, objective, 1e-15);
      EXPECT_NEAR(report.gradient_norm, alone.step().gradient_norm, 1e-14);
    }
    EXPECT_THAT(x.get(), near(piece.of(y.get()), 1e-14));
#ifdef TALWEG_ENABLE_HDF5
    const Values before = x.get();
    optimizer.save(folder / "k");
    x.fill(0);
    optimizer.load(folder / "k");
    EXPECT_EQ(x.get(), before);
#endif
  }
}

TEST_F(RanksEnsemble, SubdomainsOfOneShotMustPassTheSameObjective) {
  if (parts_ == 1) GTEST_SKIP() << "one subdomain cannot disagree";
  Optimizer optimizer(Space(), world(), ensemble_, "method=sgd");
  optimizer.add("k", Field({1}), Field({1}), talweg::Box{{parts_}, {part_}});
  const bool is_last_shot = shot_ == shots_ - 1;
  EXPECT_FAILS(optimizer.step(is_last_shot ? 1 + part_ : 1), ranks_disagree,
               "objective_reduction=sum");
  EXPECT_EQ(optimizer.step(1).objective, 1);
}

TEST_F(RanksEnsemble, EarlyMessagesAreDroppedThoughSubdomainsHaveUnequallyMany) {
  const Field x({part_ == 0 ? 4 : 0});
  Optimizer optimizer(Space(), world(), ensemble_, "method=sgd lr=1 bucket_bytes=8");
  talweg::Parameter parameter =
      optimizer.add("k", x, Field({x.size()}).fill(1), talweg::Box{{4}, {0}});
  for (const double weight : {1, 1, 2}) {
    parameter.gradient_ready();
    optimizer.sample_weight(weight);
    optimizer.step();
  }
  EXPECT_THAT(x.get(), near(Values(x.size(), -3), 1e-15));
}

TEST_F(RanksEnsemble, PartnersMustBeAlike) {
  if (ranks() == 1) GTEST_SKIP() << "one rank cannot disagree";
  const auto step_with = [&](double id, double value) {
    Optimizer optimizer(Space(), world(), ensemble_, "");
    optimizer.add("k", Field::of({value}), Field({1}),
                  talweg::Indexed{Field({1}, ScalarType::int32).fill(id)});
    optimizer.step();
  };
  EXPECT_FAILS(step_with(rank(), 0), ranks_disagree, "\"k\"", "ensemble");
  EXPECT_FAILS(step_with(part_, shot_), ranks_disagree, "\"k\"", "other values");
  EXPECT_FAILS(Optimizer(Space(), MPI_COMM_SELF, ensemble_, ""), invalid_argument, "ensemble");
  EXPECT_FAILS(Optimizer(Space(), world(), rank() == 0 ? MPI_COMM_SELF : MPI_COMM_WORLD, ""),
               ranks_disagree, "equally large");
}

TEST_F(RanksEnsemble, AndEveryDistributionFromC) {
  talweg_optimizer* opt = nullptr;
  EXPECT_OK(talweg_create_ensemble("method=sgd lr=1", MPI_Comm_c2f(MPI_COMM_WORLD),
                                   MPI_Comm_c2f(ensemble_), &opt));
  const Handle handle(opt, talweg_destroy);
  const std::int64_t one = 1;
  const std::int64_t global = parts_;
  const std::int64_t place = part_;
  const std::vector<talweg_part> parts{{TALWEG_BOX, 0, &global, &place, nullptr},
                                       {TALWEG_INDEXED, 0, nullptr, nullptr, &place},
                                       {TALWEG_OWNED, 0, nullptr, nullptr, nullptr}};
  Values x(3);
  double g = shot_;
  for (int k = 0; k < 3; ++k) {
    const talweg_array values{&x[k], TALWEG_FLOAT64, 1, &one, nullptr};
    const talweg_array gradient{&g, TALWEG_FLOAT64, 1, &one, nullptr};
    EXPECT_OK(talweg_add_array(opt, std::to_string(k).c_str(), &values, &gradient, &parts[k]));
  }
  EXPECT_OK(talweg_gradient_ready(opt, "0"));
  EXPECT_OK(talweg_step(opt, nullptr, nullptr));
  const double step = -(shots_ - 1) / 2.0;
  EXPECT_THAT(x, near({step, step, part_ == 0 ? step : 0}, 1e-15));
}

}  // namespace
}  // namespace test
