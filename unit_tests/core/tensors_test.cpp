#include <random>
#include <set>

#include "core/footprints.hpp"
#include "core/tensors.hpp"
#include "core/text.hpp"
#include "support/field.hpp"

namespace test {
namespace {

using namespace talweg::detail;
using talweg::Tensor;

/// The 4-byte words that a tensor covers, by brute force.
std::multiset<const float*> words_of(const Tensor& tensor) {
  std::multiset<const float*> words;
  for (std::int64_t i = 0; i < tensor.size(); ++i) {
    const auto* first =
        static_cast<float*>(slice(tensor, split_range(tensor.shape, i, i + 1)[0]).data);
    words.insert(first);
    if (tensor.type == ScalarType::float64) words.insert(first + 1);
  }
  return words;
}

TEST(Tensors, OverlapIsExact) {
  std::vector<double> memory(1000);
  std::mt19937 random(1);
  const auto draw = [&](int count) { return static_cast<std::int64_t>(random() % count); };
  const auto random_tensor = [&] {
    const ScalarType type = real_types[draw(2)];
    Tensor tensor = dense_tensor(advance(&memory[500], type, draw(20)), type,
                                 {draw(4) + 1, draw(4) + 1, draw(2) + 1}, talweg::Memory::host);
    tensor.strides = {draw(41) - 20, draw(13) - 6, draw(5)};
    return tensor;
  };
  int overlapping = 0;
  for (int trial = 0; trial < 3000; ++trial) {
    const Tensor a = random_tensor();
    const Tensor b = random_tensor();
    const auto words = words_of(a);
    bool expected = false;
    for (const float* word : words_of(b)) expected = expected || words.count(word) > 0;
    Footprints footprints;
    footprints.insert(a);
    ASSERT_EQ(footprints.find_overlap(b, [](const Tensor&) { return true; }) != nullptr, expected);
    overlapping += expected ? 1 : 0;
  }
  EXPECT_THAT(overlapping, testing::AllOf(testing::Gt(500), testing::Lt(2500)));
}

TEST(Tensors, ARangeSplitsIntoFewConsecutiveRegions) {
  const Shape shape{3, 1, 4, 5};
  for (std::int64_t begin = 0; begin <= shape.count(); ++begin) {
    for (std::int64_t end = begin; end <= shape.count(); ++end) {
      const std::vector<Region> regions = split_range(shape, begin, end);
      std::int64_t next = begin;
      for (const Region& region : regions) {
        ASSERT_EQ(offset_of(region.offset, talweg::row_major_strides(shape)), next);
        for (int axis = 0; axis < 4; ++axis)
          ASSERT_LE(region.offset[axis] + region.extents[axis], shape[axis]);
        next += region.extents.count();
      }
      ASSERT_EQ(next, end);
      ASSERT_LT(regions.size(), 8U);
    }
  }
}

TEST(Tensors, ViewsKeepTheirShapeStridesAndConstness) {
  const Kokkos::View<double**, Kokkos::LayoutLeft> left("left", 4, 6);
  const Tensor inner = Kokkos::subview(left, std::pair(1, 3), std::pair(2, 5));
  EXPECT_EQ(inner.shape, Shape({2, 3}));
  EXPECT_EQ(inner.strides, Shape({1, 4}));
  EXPECT_EQ(inner.data, left.data() + 9);
  EXPECT_TRUE(inner.writable);

  const Tensor scalar = Kokkos::View<const float>(Kokkos::View<float>("scalar"));
  EXPECT_EQ(scalar.rank(), 0);
  EXPECT_EQ(scalar.type, ScalarType::float32);
  EXPECT_FALSE(scalar.writable);

  const Tensor seven =
      Kokkos::View<float*******, Kokkos::LayoutRight>("seven", 1, 2, 1, 2, 1, 2, 3);
  EXPECT_EQ(seven.strides, talweg::row_major_strides({1, 2, 1, 2, 1, 2, 3}));
}

TEST(Names, NumbersSortByValue) {
  const std::vector<std::string> sorted{"a", "a2", "a2/b", "a02", "a10", "ab", "b"};
  for (std::size_t i = 0; i < sorted.size(); ++i) {
    for (std::size_t j = 0; j < sorted.size(); ++j)
      EXPECT_EQ(NaturalOrder()(sorted[i], sorted[j]), i < j);
  }
}

}  // namespace
}  // namespace test
