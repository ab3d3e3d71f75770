#include <numeric>

#include "comm/messages.hpp"
#include "core/hash.hpp"
#include "kernels/copy.hpp"
#include "kernels/inspect.hpp"
#include "support/field.hpp"

namespace test {
namespace {

using namespace talweg::detail;

const std::vector<Shape> shapes{{}, {0}, {9000}, {130, 70}, {3, 1, 5, 2}, {2, 1, 2, 3, 1, 2, 2}};

TEST(Sweep, CopiesBetweenAnyLayouts) {
  const Executor executor{Space()};
  for (const Shape& shape : shapes) {
    for (const Layout from_layout : layouts) {
      const Field from =
          Field(shape, ScalarType::float32, from_layout).set(random_values(shape.count(), 1));
      for (const Layout to_layout : layouts) {
        const Field to(shape, ScalarType::float32, to_layout);
        copy(executor, to, from);
        ASSERT_EQ(to.get(), from.get());
        ASSERT_TRUE(to.gaps_untouched());
      }
    }
  }
}

TEST(Sweep, CopiesBetweenAnyAlignments) {
  const Executor executor{Space()};
  for (const ScalarType type : real_types) {
    const Field from = Field({4200}, type).set(random_values(4200, 1));
    const Values source = from.get();
    for (int shifts = 0; shifts < 16; ++shifts) {
      for (const std::int64_t size : {1, 3, 4, 9, 4103}) {
        const Field to({4200}, type);
        copy(executor, slice(to, {{shifts % 4}, {size}}), slice(from, {{shifts / 4}, {size}}));
        Values expected(4200);
        std::copy_n(source.begin() + shifts / 4, size, expected.begin() + shifts % 4);
        ASSERT_EQ(to.get(), expected) << shifts << " " << size;
      }
    }
  }
}

TEST(Sweep, CoefficientsMayChangeWhileEarlierLaunchesAreStillQueued) {
  const Executor executor{Space()};
  constexpr std::int64_t owners = 300;
  const Field x = Field({owners}).fill(1);
  Sweep::Builder segments;
  for (std::int64_t i = 0; i < owners; ++i)
    segments.add(i, {slice(x, {{i}, {1}}), slice(x, {{i}, {1}})});
  Copier scaler(executor, "talweg::test", ScalarType::float64, std::move(segments), owners);
  Values expected(owners, 1);
  // Enough rounds to fill the outbox several times.
  for (std::int64_t round = 0; round < 200; ++round) {
    const auto scaling = [&](std::int64_t i) -> std::optional<Scaling> {
      if (round % 5 == 0) return Scaling{0.5};
      if ((i + round / 2) % 7 == 0) return std::nullopt;
      return Scaling{1 + static_cast<double>((i + round) % 3) / 4};
    };
    scaler.scale(scaling);
    scaler.run();
    for (std::int64_t i = 0; i < owners; ++i) expected[i] *= scaling(i).value_or(Scaling()).factor;
  }
  EXPECT_EQ(x.get(), expected);
}

TEST(Sweep, ChecksumIsThePlainSumInAnyLayout) {
  const Executor executor{Space()};
  for (const Shape& shape : shapes) {
    const Values values = random_values(shape.count(), 2);
    std::uint64_t expected = 0;
    for (std::int64_t i = 0; i < shape.count(); ++i) {
      std::uint64_t bits = 0;
      std::memcpy(&bits, &values[i], sizeof bits);
      expected += checksum_term(bits, i);
    }
    for (const Layout layout : layouts) {
      EXPECT_EQ(checksum(executor, Field(shape, ScalarType::float64, layout).set(values)),
                expected);
    }
  }
}

TEST(Sweep, FindsOneBadValueAnywhere) {
  const Executor executor{Space()};
  const Field field({100, 90}, ScalarType::float32, Layout::ghosted);
  EXPECT_EQ(finiteness(executor, field), Finiteness::finite);
  for (const std::size_t at : {0, 511, 512, 4095, 4096, 8999}) {
    Values values(9000, 3e38);
    values[at] = -inf;
    EXPECT_EQ(finiteness(executor, field.set(values)), Finiteness::has_inf);
    values[at] = nan;
    EXPECT_EQ(finiteness(executor, field.set(values)), Finiteness::has_nan);
  }
}

TEST(Sweep, ReachesTheLastOfMoreThanTwoBillionElements) {
  const Executor executor{Space()};
  if (executor.memory() == talweg::Memory::device) GTEST_SKIP() << "reads the tables on the host";
  constexpr std::int64_t size = (std::int64_t{1} << 31) + 3;
  float first = 0;  // only addresses are formed
  const Sweep sweep = Sweep::single(executor, {talweg::Tensor(&first, {size})});
  const std::int64_t begin = (sweep.tile_count() - 1) * tile_size;
  const SweepView::Share last = sweep.view().first(begin, begin + tile_size);
  EXPECT_EQ(last.to, size);
  const auto run = sweep.view().run_at<float, 1>(last.segment, last.from, last.to);
  EXPECT_EQ(run.first[0] + run.length - &first, size);

  const Part tail = plan_messages({{ScalarType::float32, size}}, {1 << 22}).back().parts.at(0);
  EXPECT_EQ(tail.begin + tail.count, size);
  EXPECT_EQ(split_range({size}, tail.begin, size).at(0).offset[0], size - 3);
}

}  // namespace
}  // namespace test
