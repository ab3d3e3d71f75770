#include <nlohmann/json.hpp>

#include <array>
#include <set>

#include "bindings/handle.hpp"
#include "support/scenario.hpp"

namespace test {
namespace {

using talweg::fill_random;

Values filled(const std::string& options, const Shape& shape, ScalarType type = ScalarType::float64,
              const talweg::Distribution& part = {}, Layout layout = Layout::right) {
  const Field field(shape, type, layout);
  fill_random(Space(), field, options, part);
  EXPECT_TRUE(field.gaps_untouched());
  return field.get();
}

double mean_power(const Values& values, int power) {
  double sum = 0;
  for (const double value : values) sum += std::pow(value, power);
  return sum / static_cast<double>(values.size());
}

TEST(Random, MatchesTensorFlow) {
  const auto data =
      nlohmann::json::parse(read_file(TALWEG_SOURCE_DIR "/unit_tests/reference/random.json"));
  for (const auto& one : data["cases"]) {
    const ScalarType type = one["dtype"] == "float32" ? ScalarType::float32 : ScalarType::float64;
    Values expected = one["values"];
    for (double& value : expected)
      value = type == ScalarType::float32 ? static_cast<float>(value) : value;
    EXPECT_THAT(filled(one["options"], one["shape"].get<std::vector<std::int64_t>>(), type),
                near(expected, one["atol"]))
        << one["name"];
  }
  EXPECT_EQ(data["cases"].size(), 11U);
}

TEST(Random, PiecesEqualTheWhole) {
  const Shape shape{9, 5, 7};
  int split = 0;
  for (const std::string name : {"uniform", "normal", "truncated_normal", "integer high=1000",
                                 "glorot_uniform", "he_normal", "orthogonal"}) {
    const std::string options = "seed0=-5 seed1=8 distribution=" + name;
    for (const int wide : {0, 1}) {
      const auto type = static_cast<ScalarType>((name[0] == 'i' ? 3 : 1) + wide);
      const Values whole = filled(options, shape, type);
      ++split;
      for (int part = 0; part < 5; ++part) {
        const Piece piece(Kind::box, shape, part, 5, split);
        EXPECT_EQ(filled(options, piece.shape, type, piece.distribution, layouts[part]),
                  piece.of(whole))
            << name;
      }
      if (name[0] == 'g' || name[0] == 'o') continue;
      Values rows(whole.begin() + 7 * 35, whole.begin() + 8 * 35);
      rows.insert(rows.end(), whole.begin() + 35, whole.begin() + 70);
      EXPECT_EQ(filled(options, {2, 5, 7}, type,
                       talweg::Indexed{Field({2}, ScalarType::int32).set({7, 1})}, Layout::left),
                rows);
    }
  }
}

TEST(Random, IndicesBeyondThirtyTwoBitsAreTheirOwn) {
  constexpr std::int64_t far = std::int64_t{1} << 40;
  const Values boxed = filled("", {1, 4}, ScalarType::float32, talweg::Box{{far + 1, 4}, {far, 0}});
  EXPECT_EQ(boxed, filled("", {1, 4}, ScalarType::float32,
                          talweg::Indexed{Field({1}, ScalarType::int64).fill(far)}));
  EXPECT_NE(boxed, filled("", {1, 4}, ScalarType::float32));

  const Values tagged = filled("", {2, 4}, ScalarType::float32,
                               talweg::Indexed{Field({2}, ScalarType::int64).set({0, 0x1p62})});
  EXPECT_EQ(std::set<double>(tagged.begin(), tagged.end()).size(), 8U);
  EXPECT_FAILS(filled("distribution=constant value=9007199254740993", {1}, ScalarType::int64),
               invalid_option, "too large");
}

TEST(Random, InitializersScaleTheStreamByTheirFans) {
  const Shape shape{6, 4, 5};  // 20 in and 30 out
  const Values uniform = filled("distribution=uniform", shape);
  const Values truncated = filled("distribution=truncated_normal", shape);
  for (const auto& [family, options, variance] :
       {std::tuple("glorot", "", 2.0 / 50), std::tuple("he", "", 2.0 / 20),
        std::tuple("lecun", "gain=3", 9.0 / 20), std::tuple("he", "out_axis=-1", 2.0 / 24),
        std::tuple("glorot", "out_axis=-1 in_axis=-2", 2.0 / 54)}) {
    Values flat;
    Values bell;
    for (const double u : uniform) flat.push_back((2 * u - 1) * std::sqrt(3 * variance));
    for (const double z : truncated) bell.push_back(z * std::sqrt(variance) / 0.87962566103423978);
    const std::string start = std::string(options) + " distribution=" + family;
    EXPECT_THAT(filled(start + "_uniform", shape), near(flat, 1e-15));
    EXPECT_THAT(filled(start + "_normal", shape), near(bell, 1e-15));
  }
  EXPECT_NEAR(mean_power(filled("distribution=he_normal", {400, 200}), 2), 0.01, 2e-4);
  EXPECT_NEAR(mean_power(filled("distribution=normal mean=3 stddev=2", {80000}), 2), 13, 0.2);
  EXPECT_EQ(filled("distribution=constant value=-2", {3}, ScalarType::int32), Values(3, -2));
  EXPECT_THAT(filled("low=16777216 high=16777218", {50}, ScalarType::float32),
              testing::Each(16777216));
}

TEST(Random, OrthogonalIsTheQOfTheGaussian) {
  const int tall = 12;
  const int narrow = 5;
  const Values a = filled("distribution=normal seed0=3", {tall, narrow});
  const Values q = filled("distribution=orthogonal seed0=3 gain=2", {tall, narrow});
  const Values wide = filled("distribution=orthogonal seed0=3 gain=2", {narrow, 3, 4});
  EXPECT_EQ(filled("distribution=orthogonal seed0=3 gain=2 out_axis=-1", {3, 4, narrow}), q);
  for (int i = 0; i < narrow; ++i) {
    for (int j = 0; j < narrow; ++j) {
      double gram = 0;
      double r = 0;
      for (int k = 0; k < tall; ++k) {
        gram += q[k * narrow + i] * q[k * narrow + j];
        r += q[k * narrow + i] * a[k * narrow + j];
        EXPECT_EQ(wide[i * tall + k], q[k * narrow + i]);
      }
      EXPECT_NEAR(gram, i == j ? 4 : 0, 1e-14);
      EXPECT_TRUE(i < j || (i == j ? r > 0 : std::abs(r) < 1e-14));
    }
  }
}

TEST(Random, IntegersAreUniformAndAlikeInBothWidths) {
  const Values drawn = filled("distribution=integer low=-2 high=3", {50000}, ScalarType::int32);
  EXPECT_EQ(drawn, filled("distribution=integer low=-2 high=3", {50000}, ScalarType::int64));
  EXPECT_EQ(std::set<double>(drawn.begin(), drawn.end()), (std::set<double>{-2, -1, 0, 1, 2}));
  for (int value = -2; value < 3; ++value)
    EXPECT_NEAR(std::count(drawn.begin(), drawn.end(), value), 10000, 400);
}

TEST(Random, CategoricalDrawsFollowTheSoftmaxByGlobalRow) {
  const Field logits = Field({2, 3}, ScalarType::float32, Layout::left)
                           .set({1000, -inf, 1000 + std::log(3), -inf, 0, -inf});
  const Field classes({2, 20000}, ScalarType::int32);
  talweg::draw_categorical(Space(), classes, logits, {1, 2});
  const Values drawn = classes.get();
  EXPECT_NEAR(std::count(drawn.begin(), drawn.end(), 0), 5000, 300);
  EXPECT_EQ(Values(drawn.begin() + 20000, drawn.end()), Values(20000, 1));
  EXPECT_EQ(std::count(drawn.begin(), drawn.end(), 1), 20000);

  const Field whole({40}, ScalarType::int64);
  const Field part({15}, ScalarType::int64, Layout::gapped);
  talweg::draw_categorical(Space(), whole, Field({40, 9}), {1, 2});
  talweg::draw_categorical(Space(), part, Field({15, 9}), {1, 2}, talweg::Box{{40}, {25}});
  const Values all = whole.get();
  EXPECT_EQ(part.get(), Values(all.begin() + 25, all.end()));
  for (const double bad : {nan, inf, -inf}) {
    EXPECT_FAILS(talweg::draw_categorical(Space(), whole, Field({40, 2}).fill(bad), {}),
                 invalid_argument, "40 of the rows");
  }
  EXPECT_FAILS(talweg::draw_categorical(Space(), whole, Field({39, 2}), {}), invalid_argument,
               "39x2");
}

TEST(Random, DerivedSeedsDifferByNameAndSeed) {
  std::set<std::pair<std::int64_t, std::int64_t>> seen;
  for (const talweg::Seed seed : {talweg::Seed{0, 0}, talweg::Seed{0, 1}, talweg::Seed{1, 0}}) {
    for (const char* name : {"", "a", "b", "ab", "ba"}) {
      const talweg::Seed derived = talweg::derive_seed(seed, name);
      seen.emplace(derived.first, derived.second);
      const Field field({3});
      fill_random(Space(), field, derived, "");
      EXPECT_EQ(field.get(), filled("seed0=" + std::to_string(derived.first) +
                                        " seed1=" + std::to_string(derived.second),
                                    {3}));
    }
  }
  EXPECT_EQ(seen.size(), 15U);
}

TEST(Random, MistakesAreErrors) {
  EXPECT_FAILS(filled("seed0=2147483648", {1}), invalid_option, "\"seed0\"", "2147483647");
  EXPECT_FAILS(filled("seed1=1.5", {1}), invalid_option, "\"seed1\"");
  EXPECT_FAILS(talweg::derive_seed({0, -2147483649}, "a"), invalid_option, "\"seed1\"");
  EXPECT_FAILS(fill_random(Space(), Field({1}), {1, 2}, "seed0=3"), invalid_option, "seed");
  EXPECT_FAILS(filled("distribution=norml", {1}), invalid_option, "distribution=normal?");
  EXPECT_FAILS(filled("distribution=normal low=1", {1}), invalid_option, "\"low\"");
  EXPECT_FAILS(filled("low=1", {1}), invalid_option, "\"high\"");
  EXPECT_FAILS(filled("", {1}, ScalarType::int32), invalid_argument, "int32");
  EXPECT_FAILS(filled("distribution=integer high=3e9", {1}, ScalarType::int32), invalid_option,
               "int32");
  EXPECT_FAILS(filled("distribution=constant value=1e39", {1}, ScalarType::float32), invalid_option,
               "float32");
  EXPECT_FAILS(filled("distribution=he_normal out_axis=2", {2, 2}), invalid_option, "out_axis");
  EXPECT_FAILS(filled("distribution=orthogonal", {4}), invalid_argument, "two axes");
  EXPECT_FAILS(filled("", {3}, ScalarType::float64, talweg::Box{{4}, {2}}), invalid_argument,
               "outside");
  EXPECT_FAILS(filled("distribution=glorot_normal", {1, 2}, ScalarType::float64,
                      talweg::Indexed{Field({1}, ScalarType::int64)}),
               invalid_argument, "number of rows");
}

TEST(Random, FromC) {
  const std::array<std::int64_t, 2> shape{1, 4};
  Values values(4);
  EXPECT_OK(talweg_fill_random("distribution=normal seed0=7 seed1=-1", TALWEG_FLOAT64, 2,
                               shape.data(), values.data()));
  EXPECT_THAT(values, near(filled("distribution=normal seed0=7 seed1=-1", {4}), 1e-15));
  EXPECT_EQ(talweg_fill_random("seed0=4294967296", TALWEG_FLOAT64, 2, shape.data(), values.data()),
            TALWEG_INVALID_OPTION);

  values = {-inf, -inf, 0, -inf};
  std::int32_t drawn = 0;
  const talweg_array logits{values.data(), TALWEG_FLOAT64, 2, shape.data(), nullptr};
  const talweg_array classes{&drawn, TALWEG_INT32, 1, shape.data(), nullptr};
  EXPECT_OK(talweg_draw_categorical("seed0=1", &classes, &logits, nullptr));
  EXPECT_EQ(drawn, 2);

  std::array<std::int64_t, 2> seed{3, 4};
  EXPECT_OK(talweg_derive_seed(seed.data(), "w", seed.data()));
  EXPECT_EQ(seed[1], talweg::derive_seed({3, 4}, "w").second);
}

}  // namespace
}  // namespace test
