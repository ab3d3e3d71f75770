#include <random>

#include "kernels/exact_sum.hpp"
#include "support/field.hpp"

namespace test {
namespace {

using namespace talweg::detail;

/// Not a lambda, which would be for the host alone.
struct Terms {
  const double* first;
  KOKKOS_FUNCTION double operator()(int k) const { return first[k]; }
};

/// In batches, as kernels do. The sum of the terms one by one must have the same digits.
double exact_sum(Values terms) {
  ExactSum singly;
  for (const double term : terms) add_exactly(PrivateDigits{singly.digits}, term);
  ExactSum batched;
  terms.resize((terms.size() + 511) / 512 * 512);
  for (std::size_t i = 0; i < terms.size(); i += 512) {
    double bound = 0;
    for (int k = 0; k < 512; ++k)
      bound = std::isnan(terms[i + k]) ? nan : std::max(bound, std::abs(terms[i + k]));
    add_exactly(SharedDigits{batched.digits}, Terms{&terms[i]}, 512, bound);
  }
  singly.carry();
  batched.carry();
  EXPECT_THAT(batched.digits, testing::ElementsAreArray(singly.digits));
  return batched.rounded();
}

TEST(ExactSum, RoundsOnceToNearestEven) {
  constexpr double largest = std::numeric_limits<double>::max();
  EXPECT_EQ(exact_sum({}), 0);
  EXPECT_EQ(exact_sum({1e300, -3, -1e300}), -3);
  EXPECT_EQ(exact_sum({1, 0x1p-53}), 1);
  EXPECT_EQ(exact_sum({1, 0x1p-53, 0x1p-1074}), 1 + 0x1p-52);
  EXPECT_EQ(exact_sum({-1, -0x1p-52, -0x1p-53}), -1 - 0x1p-51);
  EXPECT_EQ(exact_sum({0x1p-1074, 0x1p-1073}), 3 * 0x1p-1074);
  EXPECT_EQ(exact_sum({largest, largest, -largest}), largest);
  EXPECT_EQ(exact_sum({largest, largest}), inf);
  EXPECT_EQ(exact_sum({1, -inf}), -inf);
  EXPECT_TRUE(std::isnan(exact_sum({inf, -inf})));
  EXPECT_TRUE(std::isnan(exact_sum({1, nan})));
  EXPECT_EQ(exact_sum(Values(512, 2 - 0x1p-52)), 1024 - 0x1p-43);
}

TEST(ExactSum, CancelsEverythingOverAnyRange) {
  std::mt19937_64 random(1);
  for (const int spread : {1, 30, 100, 300, 2000}) {
    for (const int lowest : {-1074, -1010, -spread / 2, 1023 - spread}) {
      const auto draw = [&] {
        return std::ldexp(std::uniform_real_distribution<double>(-1, 1)(random),
                          lowest + static_cast<int>(random() % spread));
      };
      const double survivor = draw();
      Values terms{survivor};
      for (int i = 0; i < 700; ++i) {
        const double term = draw();
        terms.insert(terms.end(), {term, -term});
      }
      std::shuffle(terms.begin(), terms.end(), random);
      EXPECT_EQ(exact_sum(terms), survivor) << spread << " " << lowest;
    }
  }
}

}  // namespace
}  // namespace test
