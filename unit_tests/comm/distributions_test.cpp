#include <numeric>
#include <random>

#include "comm/messages.hpp"
#include "comm/planner.hpp"
#include "core/hash.hpp"
#include "support/methods.hpp"
#include "support/model.hpp"
#include "support/scenario.hpp"
#include "support/spy.hpp"

namespace test {
namespace {

using talweg::Box;
using talweg::Indexed;
using talweg::OwnedBy;

const std::vector<Kind> mixed{Kind::box,   Kind::replicated, Kind::indexed,
                              Kind::owned, Kind::replicated, Kind::box};

/// Floats up to 4, whose norms were summed in another order.
constexpr double tolerance = 1e-6;

Field ids(const Values& values) {
  return Field({static_cast<std::int64_t>(values.size())}, ScalarType::int64).set(values);
}

class Distributions : public testing::TestWithParam<std::string> {};

TEST_P(Distributions, RandomScenariosGiveTheOneRankResult) {
  const std::uint64_t first = std::accumulate(GetParam().begin(), GetParam().end(), 0U);
  for (std::uint64_t seed = first; seed < first + 6; ++seed) {
    const std::string options = exercising(GetParam()) + "lr=0.05 clip_norm=4" +
                                (seed % 2 == 0 ? " shard_state=true" : "") +
                                (seed % 3 == 0 ? "" : " bucket_bytes=56");
    Scenario together({options, mixed, seed, seed});
    Scenario alone({options, mixed, seed, seed, true});
    for (int step = 0; step < 4; ++step) {
      for (Scenario* one : {&together, &alone}) {
        one->optimizer.parameter("p" + std::to_string(seed % 6)).gradient_present(step != 1);
        one->fill_gradients();
      }
      const talweg::StepReport report = together.optimizer.step();
      const talweg::StepReport expected = alone.optimizer.step();
      EXPECT_EQ(report.gradient_norm, expected.gradient_norm) << seed;  // these sums are exact
      EXPECT_EQ(report.absent, expected.absent) << seed;
    }
    EXPECT_THAT(together.own(), near(together.own_in(alone), tolerance)) << seed;
    EXPECT_TRUE(same_everywhere(together.values[1].get()));
    EXPECT_THAT(kokkos_calls([&] { together.optimizer.step(); }).allocations, testing::IsEmpty());
  }
}

#ifdef TALWEG_ENABLE_HDF5
TEST_P(Distributions, ResumeWithAnyDecomposition) {
  const Folder folder;
  const std::uint64_t seed = GetParam().size();
  const std::string options = exercising(GetParam()) + "lr=0.05 bucket_bytes=56 reproducible=true";
  const std::string sharded = options + " shard_state=true";
  Scenario saved({sharded, mixed, seed, 1});
  saved.run(2).optimizer.save(folder / "ranks");
  Scenario alone({options, mixed, seed, 2, true});
  alone.optimizer.load(folder / "ranks");
  if (rank() == 0) alone.optimizer.save(folder / "alone");
  EXPECT_EQ(saved.run(2).own(), saved.own_in(alone.run(2)));
  for (const std::string& other : {options, sharded}) {
    Scenario resumed({other, mixed, seed, 3});
    resumed.optimizer.load(folder / "alone");
    EXPECT_EQ(resumed.run(2).own(), resumed.own_in(alone));
  }
}
#endif

/// K-FAC's layers must be replicated, and it has its own tests on several ranks.
std::vector<std::string> methods_for_any_layout() {
  std::vector<std::string> names = gradient_methods();
  names.erase(std::find(names.begin(), names.end(), "kfac"));
  return names;
}

INSTANTIATE_TEST_SUITE_P(Ranks, Distributions, testing::ValuesIn(methods_for_any_layout()),
                         [](const auto& method) { return method.param; });

TEST(RanksReproducible, BoxesAndIdsGiveTheOneRankBits) {
  const std::vector<Kind> kinds{Kind::box, Kind::indexed, Kind::owned, Kind::box};
  talweg::detail::Hash bits;
  for (const char* method : {"method=adamw", "method=lars", "method=lamb"}) {
    for (std::uint64_t seed = 1; seed <= 3; ++seed) {
      const std::string options = std::string(method) + " reproducible=true clip_norm=0.3";
      Scenario together({options, kinds, seed, seed + 5, false, true, true});
      Scenario alone({options, kinds, seed, seed, true, true, true});
      EXPECT_EQ(together.run(3).own(), together.own_in(alone.run(3))) << method;
      EXPECT_EQ(together.optimizer.step().gradient_norm, alone.optimizer.step().gradient_norm);
      for (const double value : alone.own()) bits.real(value);
    }
  }
  if (rank() == 0) std::cout << "bits=" << bits.value() << "\n";  // for same_bits.sh
}

TEST(RanksBoxes, ShardsAreClippedTogether) {
  const std::int64_t first = std::min(rank(), 2);
  const std::int64_t count = ranks() == 1 ? 2 : (rank() < 2 ? 1 : 0);
  const Values whole{3, 4};
  const Field x({count});
  Optimizer optimizer(Space(), world(), "method=sgd lr=1 clip_norm=1 maximize=true");
  optimizer.add("x", x, Field({count}).set({whole.begin() + first, whole.end()}),
                Box{{2}, {first}});
  EXPECT_EQ(optimizer.step(5).objective, 5);
  const Values expected{0.6, 0.8};
  EXPECT_THAT(x.get(), near({expected.begin() + first, expected.begin() + first + count}, 1e-15));
}

TEST(RanksBoxes, GhostsAreNeitherCountedNorTouched) {
  const Piece piece(Kind::box, {2, 5}, rank(), ranks(), 4);
  const Field x(piece.shape, ScalarType::float32, Layout::ghosted);
  const Field g = Field(piece.shape, ScalarType::float32, Layout::ghosted).fill(1);
  Optimizer optimizer(Space(), world(), "");
  optimizer.add("x", x, g, piece.distribution);
  EXPECT_EQ(optimizer.step().gradient_norm, std::sqrt(10.0));
  EXPECT_TRUE(x.gaps_untouched() && g.gaps_untouched());
  EXPECT_EQ(sum_over_ranks(static_cast<double>(optimizer.state_bytes())), 2 * 10 * 4);
}

TEST(RanksBoxes, AGradientAbsentOnOneRankIsZeroThereAndANaNIsTraced) {
  Optimizer optimizer(Space(), world(), "method=sgd lr=1 weight_decay=0.5");
  const Field x = Field::of({4});
  const Field g = Field::of({rank() == ranks() - 1 ? nan : 1});
  talweg::Parameter parameter = optimizer.add("x", x, g, Box{{ranks()}, {rank()}});
  EXPECT_FAILS(optimizer.step(), nonfinite_gradient, "NaN on rank " + std::to_string(ranks() - 1));
  parameter.gradient_present(rank() != ranks() - 1);
  optimizer.step();
  EXPECT_EQ(x.get()[0], ranks() == 1 ? 4 : (rank() == ranks() - 1 ? 2 : 1));
}

TEST(RanksBoxes, MistakesAreErrorsOnEveryRank) {
  const auto step_with = [](const Shape& shape, const talweg::Distribution& distribution) {
    Optimizer optimizer(Space(), world(), "");
    optimizer.add("k", Field(shape), Field(shape), distribution);
    optimizer.step();
  };
  const std::int64_t r = rank();
  const std::int64_t p = ranks();
  const bool last = r == p - 1;
  EXPECT_FAILS(step_with({2, 3}, Box{{2 * p + 1, 3}, {2 * r, 0}}), invalid_argument, "\"k\"",
               "holes");
  EXPECT_FAILS(step_with({2}, Box{{2 * p}, {2 * r + 1}}), invalid_argument, "outside");
  EXPECT_FAILS(step_with({2}, Box{{2 * p}, {}}), invalid_argument, "offset");
  EXPECT_FAILS(step_with({2}, Indexed{ids({r + 0.0, last ? r : 99.0 + r})}), invalid_argument,
               "twice");
  EXPECT_FAILS(step_with({2}, Indexed{ids({1})}), invalid_argument, "each row");
  EXPECT_FAILS(step_with({1}, Indexed{Field({1})}), invalid_argument, "float64");
  EXPECT_FAILS(step_with({2}, OwnedBy{ranks()}), invalid_argument, "owned by rank");
  if (p == 1) return;
  // The sizes add up, but the last box is one cell too low.
  EXPECT_FAILS(step_with({2}, Box{{2 * p}, {2 * r - (last ? 1 : 0)}}), invalid_argument,
               "overlaps that of rank " + std::to_string(p - 1));
  EXPECT_FAILS(step_with({1}, Indexed{ids({last ? 0.0 : 5.0 * r})}), invalid_argument,
               "id 0 on both rank 0 and rank " + std::to_string(p - 1));
  EXPECT_FAILS(step_with({1, last ? 2 : 3}, Indexed{ids({r + 0.0})}), ranks_disagree, "1x2", "1x3");
  EXPECT_FAILS(step_with({1}, Box{{last ? p + 1 : p}, {r}}), ranks_disagree, "a box of");
  EXPECT_FAILS(step_with({1}, OwnedBy{rank()}), ranks_disagree, "rank 0's array");
}

#ifdef TALWEG_ENABLE_HDF5
TEST(RanksIds, MaySpanAllOfInt64AndMustMatchACheckpoint) {
  const Folder folder;
  const auto make = [&](std::int64_t shift) {
    std::vector<std::int64_t> own{INT64_MAX - rank() - shift, INT64_MIN + rank()};
    Optimizer optimizer(Space(), world(), "");
    optimizer.add("u", Field({2}), Field({2}), Indexed{{own.data(), {2}}});
    return optimizer;
  };
  make(0).save(folder / "u");
  EXPECT_NO_THROW(make(0).load(folder / "u"));
  EXPECT_FAILS(make(1).load(folder / "u"), checkpoint_mismatch, "\"u\" has other ids");
  EXPECT_FAILS(Optimizer optimizer(Space(), world(), ""); optimizer.add("u", Field({2L * ranks()}));
               optimizer.load(folder / "u"), checkpoint_mismatch, "indexed in the file");
}
#endif

TEST(RanksShards, EachRankKeepsItsShareOfTheState) {
  const std::vector<Shape> uneven{{3000}, {1}, {}, {17, 3}, {2}, {500}};
  Model whole("", world(), uneven);
  Model sharded("shard_state=true bucket_bytes=4096", world(), uneven);
  for (Model* model : {&whole, &sharded}) {
    model->optimizer.parameter("p5").options("method=sgd");
    model->optimizer.parameter("p3").options("amsgrad=true");
    model->run(2, rank());
  }
  EXPECT_EQ(sharded.flat(), whole.flat());
  EXPECT_NEAR(sharded.optimizer.state_bytes(),
              static_cast<double>(whole.optimizer.state_bytes()) / ranks(), 24);
  EXPECT_FAILS(sharded.optimizer.add("late", Field({2}));
               sharded.run(1), invalid_argument, "before the first step");
}

TEST(RanksShards, WorkOnGradientsThatAreAlreadyGlobal) {
  const std::string options =
      "method=lamb gradient_reduction=none reproducible=true bucket_bytes=56";
  EXPECT_EQ(Model(options + " shard_state=true", world()).run(3).flat(),
            Model(options).run(3).flat());
}

TEST(Planner, BalancesDivisibleAndIndivisibleWork) {
  using namespace talweg::detail;
  std::mt19937 random(1);
  for (const int ranks : {1, 3, 7, 4096}) {
    std::vector<Work> work;
    for (int i = 0; i < 300; ++i)
      work.push_back(i % 3 == 0 ? Work{1, 1.0 + random() % 50}
                                : Work{static_cast<std::int64_t>(random() % 100000), 8});
    Values loads(ranks);
    const std::vector<Allotment> plan = balance_work(work, ranks);
    for (std::size_t i = 0; i < work.size(); ++i) {
      std::int64_t next = 0;
      for (const auto& [r, units] : plan[i]) {
        ASSERT_EQ(std::exchange(next, units.end), units.begin);
        loads[r] += work[i].unit_cost * static_cast<double>(units.size());
      }
      ASSERT_EQ(next, work[i].units);
    }
    EXPECT_LE(*std::max_element(loads.begin(), loads.end()) -
                  *std::min_element(loads.begin(), loads.end()),
              50);
  }
  std::vector<int> blocks(4);
  for (const Allotment& one : balance_work(std::vector<Work>(64, {1, 128}), 4))
    ++blocks[one.at(0).rank];
  EXPECT_EQ(blocks, std::vector<int>(4, 16));
}

TEST(Planner, SharesOutMessagesToWithinOneElement) {
  using namespace talweg::detail;
  std::mt19937 random(2);
  std::vector<MessageItem> items(300);
  for (MessageItem& item : items)
    item = {ScalarType::float32, static_cast<std::int64_t>(random() % 9000), 4 << random() % 3};
  for (const int ranks : {2, 7, 4096}) {
    std::vector<std::int64_t> loads(ranks);
    for (const Message& message : plan_shards(items, {8000}, ranks)) {
      ASSERT_EQ(message.shares.start(0), 0);
      ASSERT_EQ(message.shares.start(ranks), message.count);
      for (int r = 0; r < ranks; ++r)
        loads[r] += items[message.parts[0].item].cost * message.shares.of(r).size();
    }
    const auto [least, most] = std::minmax_element(loads.begin(), loads.end());
    EXPECT_LE(*most - *least, 16);
  }
}

}  // namespace
}  // namespace test
