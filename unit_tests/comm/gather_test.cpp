#include <numeric>

#include "bindings/handle.hpp"

namespace test {
namespace {

using talweg::Accumulator;
using talweg::Gatherer;
using talweg::SampleOrder;

Values read(const talweg::Tensor& tensor) {
  const Field field(tensor.shape, tensor.type);
  talweg::copy(Space(), field, tensor);
  return field.get();
}

Values counting(std::int64_t first, std::int64_t count) {
  Values values(count);
  std::iota(values.begin(), values.end(), first);
  return values;
}

class RanksGather : public testing::Test {
 protected:
  const Gatherer gatherer_{Space(), world()};
  const bool last_ = rank() == ranks() - 1;
};

TEST_F(RanksGather, ScalarsAndUnevenLengthsComeInRankOrder) {
  const std::vector<std::int64_t> starts{0, 3, 3, 4, 6};
  for (const ScalarType type :
       {ScalarType::float32, ScalarType::float64, ScalarType::int32, ScalarType::int64}) {
    const talweg::Tensor scalars = gatherer_.concatenate(Field({}, type).fill(rank()));
    EXPECT_EQ(scalars.shape, Shape{ranks()});
    EXPECT_EQ(read(scalars), counting(0, ranks()));
    for (const Layout layout : layouts) {
      const std::int64_t rows = starts[rank() + 1] - starts[rank()];
      const Field own = Field(rows > 0 ? Shape{rows, 2, 3} : Shape{0}, type, layout)
                            .set(counting(6 * starts[rank()], 6 * rows));
      const talweg::Tensor all = gatherer_.concatenate(own);
      EXPECT_EQ(all.shape, Shape({starts[ranks()], 2, 3}));
      EXPECT_EQ(all.type, type);
      EXPECT_EQ(read(all), counting(0, 6 * starts[ranks()]));
      EXPECT_EQ(read(gatherer_.concatenate(own, {{}, 2})), counting(0, 12));
    }
  }
  EXPECT_EQ(gatherer_.concatenate(Field({0, 5})).shape, Shape({0, 5}));
}

TEST_F(RanksGather, KeepsEveryBitOfALargeIntegerAndGivesAView) {
  const Kokkos::View<std::int64_t**, Kokkos::LayoutLeft> own("own", 1, 2);
  Kokkos::deep_copy(own, INT64_MAX - rank());
  const auto all = talweg::to_view<Kokkos::View<std::int64_t**, Kokkos::LayoutLeft>>(
      Space(), gatherer_.concatenate(own));
  const auto host = Kokkos::create_mirror_view_and_copy(Kokkos::HostSpace(), all);
  for (int r = 0; r < ranks(); ++r) EXPECT_EQ(host(r, 1), INT64_MAX - r);
}

TEST_F(RanksGather, PadsANamedSet) {
  const auto all =
      gatherer_.concatenate_all({{"tokens", Field({1, rank() + 1}, ScalarType::int32).fill(rank())},
                                 {"loss", Field({}).fill(rank())}},
                                {-100, {}});
  Values expected;
  for (int r = 0; r < ranks(); ++r) {
    for (int k = 0; k < ranks(); ++k) expected.push_back(k <= r ? r : -100);
  }
  EXPECT_EQ(read(all.at("tokens")), expected);
  EXPECT_EQ(read(all.at("loss")), counting(0, ranks()));
}

TEST_F(RanksGather, MistakesAreErrorsOnEveryRank) {
  EXPECT_FAILS(gatherer_.concatenate(Field({1}), {{}, ranks() + 1}), invalid_argument, "total");
  EXPECT_FAILS(gatherer_.concatenate(Field({1}, ScalarType::int32), {0.5, {}}), invalid_argument,
               "0.5");
  EXPECT_FAILS(gatherer_.concatenate(last_ ? talweg::Tensor() : Field({1}).tensor()),
               invalid_argument, "missing");
  EXPECT_FAILS(gatherer_.mean(1, last_ ? -1 : 1), invalid_argument, "weight");
  EXPECT_FAILS(gatherer_.mean(1, 0), invalid_argument, "weight 0");
  if (ranks() == 1) return;
  EXPECT_FAILS(gatherer_.concatenate(Field({1, last_ ? 2 : 3})), ranks_disagree, "1x2",
               "fill value");
  EXPECT_FAILS(gatherer_.concatenate(Field({1}, real_types[last_ ? 0 : 1])), ranks_disagree,
               "float32");
  EXPECT_FAILS(gatherer_.concatenate(Field({1}), {{}, last_ ? 0 : 1}), ranks_disagree, "total");
  EXPECT_FAILS(gatherer_.concatenate_all({{last_ ? "a" : "b", Field({1})}}), ranks_disagree,
               "\"a\" is missing on rank 0");
  EXPECT_FAILS(gatherer_.mean_all({{last_ ? "a" : "b", 1}}), ranks_disagree, "\"a\"");
  EXPECT_FAILS(last_ ? void(gatherer_.mean(1)) : void(gatherer_.concatenate(Field({1}))),
               ranks_disagree, "mean");
}

TEST_F(RanksGather, MeansAreWeighted) {
  const int own = std::min(rank(), 2);
  const double weight = Values{3, 1, 0}[own];
  const double expected = ranks() == 1 ? 2 : 4;
  EXPECT_EQ(gatherer_.mean(Values{2, 10, nan}[own], weight), expected);
  EXPECT_EQ(gatherer_.mean_all({{"loss", Values{2, 10, nan}[own]}, {"one", 1}}, weight),
            (std::map<std::string, double>{{"loss", expected}, {"one", 1}}));
  const Field counts =
      Field({2, 1}, ScalarType::int32, Layout::gapped).set({Values{2, 10, 7}[own], 5});
  EXPECT_EQ(read(gatherer_.mean(counts, weight)), Values({expected, 5}));
}

TEST_F(RanksGather, AnAccumulatorRestoresTheDataSetsOrder) {
  const int p = ranks();
  for (const int samples : {11, 2}) {
    const int each = (samples + p - 1) / p;  // a sampler pads the data set by wrapping round
    for (const SampleOrder order : {SampleOrder::blocked, SampleOrder::round_robin,
                                    SampleOrder::batched, SampleOrder::indexed}) {
      std::vector<Values> batches((each + 1) / 2);
      for (int k = 0; k < each; ++k) {
        const int in_batches = k / 2 * 2 * p + 2 * rank() + k % 2;
        const int sample = order == SampleOrder::blocked ? rank() * each + k : k * p + rank();
        if (order == SampleOrder::indexed) batches[k / 2].push_back((sample * 7 + 1) % samples);
        if (order < SampleOrder::batched) batches[k / 2].push_back(sample % samples);
        if (order == SampleOrder::batched && k % 2 == 0) {
          batches[k / 2] = counting(in_batches, std::clamp(samples - in_batches, 0, 2));
        }
      }
      Accumulator accumulator(Space(), world(), order, {-1, samples});
      for (const Values& batch : batches) {
        const auto rows = static_cast<std::int64_t>(batch.size());
        if (rows == 0) continue;
        const Field labels = Field({rows}, ScalarType::int64).set(batch);
        accumulator.add(
            {{"label", labels}, {"score", Field({rows, 1}, ScalarType::float32).set(batch)}},
            order == SampleOrder::indexed ? labels.tensor() : talweg::Tensor());
        labels.fill(-5);  // it was copied
      }
      const talweg::NamedTensors all = accumulator.finish();
      EXPECT_EQ(read(all.at("label")), counting(0, samples));
      EXPECT_EQ(read(all.at("score")), counting(0, samples));
    }
  }
}

TEST_F(RanksGather, AnAccumulatorPadsStepsAndLosesNothingToAnError) {
  Accumulator accumulator(Space(), world(), SampleOrder::indexed, {0, {}});
  const auto index = [](double value) { return Field({1}, ScalarType::int32).fill(value); };
  if (last_) accumulator.add({{"x", Field({1, 2}).fill(7)}}, index(1));
  EXPECT_FAILS(accumulator.finish(), invalid_argument, "sample 0");
  EXPECT_FAILS(if (last_) accumulator.add({{"y", Field({1})}}, index(0));
               accumulator.finish(), invalid_argument, "names");
  accumulator.add({{"x", Field({1, 1}).fill(3)}}, index(0));
  EXPECT_EQ(read(accumulator.finish().at("x")), Values({3, 0, 7, 7}));
  EXPECT_TRUE(accumulator.finish().empty());
}

TEST_F(RanksGather, ARefusedBatchCannotShiftTheOthers) {
  Accumulator accumulator(Space(), world(), SampleOrder::round_robin);
  accumulator.add({{"x", Field({1, 2})}});
  EXPECT_FAILS(accumulator.add({{"x", Field({1, last_ ? 3 : 2})}});
               accumulator.finish(), invalid_argument, "1x3", "earlier batch");
  EXPECT_EQ(accumulator.finish().empty(), ranks() > 1);  // alone, the caller was told at once
}

#ifdef TALWEG_ENABLE_MPI
TEST_F(RanksGather, FromC) {
  const int comm = MPI_Comm_c2f(MPI_COMM_WORLD);
  std::int32_t own = rank();
  const talweg_array array{&own, TALWEG_INT32, 0, nullptr, nullptr};
  const auto expect_ranks = [](talweg_gathered* gathered) {
    talweg_array all{};
    EXPECT_EQ(talweg_gathered_array(gathered, "other", &all), TALWEG_INVALID_ARGUMENT);
    ASSERT_EQ(talweg_gathered_array(gathered, nullptr, &all), TALWEG_SUCCESS);
    const auto* first = static_cast<std::int32_t*>(all.data);
    EXPECT_EQ(Values(first, first + all.shape[0]), counting(0, ranks()));
    talweg_gathered_destroy(gathered);
  };
  talweg_gatherer* gatherer = nullptr;
  talweg_gathered* gathered = nullptr;
  EXPECT_OK(talweg_gatherer_create(comm, 0, &gatherer));
  EXPECT_OK(talweg_concatenate(gatherer, 1, nullptr, &array, nullptr, nullptr, &gathered));
  expect_ranks(gathered);
  double mean = 0;
  EXPECT_OK(talweg_mean(gatherer, &array, 1, &mean));
  EXPECT_EQ(mean, (ranks() - 1) / 2.0);
  talweg_gatherer_destroy(gatherer);

  talweg_accumulator* accumulator = nullptr;
  EXPECT_OK(
      talweg_accumulator_create(comm, 0, TALWEG_ORDER_ROUND_ROBIN, nullptr, nullptr, &accumulator));
  EXPECT_OK(talweg_accumulator_add(accumulator, 1, nullptr, &array, nullptr));
  EXPECT_OK(talweg_accumulator_finish(accumulator, &gathered));
  expect_ranks(gathered);
  talweg_accumulator_destroy(accumulator);
}
#endif

}  // namespace
}  // namespace test
