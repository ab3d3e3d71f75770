#include <locale>
#include <random>

#include "problem/configuration.hpp"
#include "support/field.hpp"

namespace test {
namespace {

using namespace talweg::detail;

std::string resolve(const talweg::Options& options) {
  return configure_optimizer({}, Assignments(options), false).recipe->settings.assignments().text();
}

TEST(Options, ReadAlikeHoweverTheyAreTyped) {
  const std::string plain = resolve("method=adamw lr=0.001953125 amsgrad=true");
  for (const char* typed : {
           "METHOD=AdamW LR=1.953125E-3 AmsGrad=True",
           "\tmethod = adamw\r\nlr\t=\t1.953125d-3\r\namsgrad= .TRUE.\r\n",
           "# tuned\nmethod=adamw # lr=5\nlr =+.001953125#amsgrad=no\ramsgrad=T",
           "method='adamw', lr=1953125D-9,amsgrad=yes;",
           "\xef\xbb\xbfmethod=\"adamw\"\xc2\xa0lr=1.953125e\u22123 amsgrad=1 amsgrad=1",
       }) {
    EXPECT_EQ(resolve(typed), plain) << typed;
  }
  EXPECT_EQ(
      resolve(
          talweg::Options("lr=5").set("method", "adamw").set("lr", 0x1p-9).set("amsgrad", true)),
      plain);
  EXPECT_EQ(resolve("warmup_steps=1e3"), resolve(talweg::Options().set("warmup_steps", 1000)));
  EXPECT_EQ(resolve("method=lion b1=0.5"), resolve("method=lion beta1=0.5"));
  EXPECT_EQ(resolve(""), resolve("method=adam"));
}

TEST(Options, ReadPyTorchsPairsAndFortransHabits) {
  for (const char* typed :
       {"betas=(0.5, 0.75) lr=2", "lr=2, betas = [0.5,0.75],", "BETAS=0.5,0.75 lr=2",
        "betas=0.5, 0.75, lr=2", "betas=\"0.5 0.75\" lr=2", "betas=( 0.5,\r\n 0.75, ) lr=2"})
    EXPECT_EQ(resolve(typed), resolve("beta1=0.5 beta2=0.75 lr=2")) << typed;
  EXPECT_EQ(resolve("method=rprop etas=(0.25, 2) step_sizes=(1e-3, 5)"),
            resolve("method=rprop eta_minus=0.25 eta_plus=2 step_min=1e-3 step_max=5"));
  EXPECT_EQ(resolve("! tuned\neps=1.0000-100! lr=5\nlr=0.5000+101 ! amsgrad=true"),
            resolve("eps=1e-100 lr=5e100"));
  EXPECT_EQ(resolve("; tuned on Tuesday\nlr=2 ; amsgrad=true\n  ;\n"),
            resolve("lr=2 amsgrad=true"));
  EXPECT_EQ(resolve("warmup_steps=10.0 decay_steps=1.000e3 lr=1.000"),
            resolve("warmup_steps=10 decay_steps=1000 lr=1"));
}

TEST(Options, RefuseHugeTextsByAStatedLimit) {
  std::string keys;
  talweg::Options one_by_one;
  for (int i = 0; i < 100000; ++i) keys += "k" + std::to_string(i) + "=1 ";
  for (int i = 0; i < 5000; ++i) one_by_one.set("k" + std::to_string(i), 1);
  EXPECT_FAILS(resolve(keys), invalid_option, "more than 1000 keys");
  EXPECT_FAILS(resolve(one_by_one), invalid_option, "more than 1000 keys");
  EXPECT_FAILS(resolve(std::string(1 << 21, ' ')), invalid_option, "1 MiB");
}

TEST(Options, AnUnknownKeyListsOnlyWhatTheMethodTakes) {
  try {
    resolve("method=lbfgs colour=red");
    ADD_FAILURE();
  } catch (const talweg::Error& error) {
    EXPECT_THAT(error.what(), testing::HasSubstr("history"));
    EXPECT_THAT(error.what(),
                testing::Not(testing::ContainsRegex("schedule|clip|warmup|decay|period")));
  }
}

TEST(Options, MistakesNameTheKeyAndTheFix) {
  const std::vector<std::pair<std::string, std::vector<std::string>>> mistakes{
      {"betta1=0.9", {"\"betta1\"", "method adam", "did you mean \"beta1\""}},
      {"learning_rate=1", {"did you mean \"lr\""}},
      {"method=sgd rho=1", {"\"rho\"", "method sgd", "momentum"}},
      {"method=adma", {"did you mean method=adam?"}},
      {"lr=0,01", {"\"lr\"", "lr=0.01"}},
      {"lr=1e-3x", {"\"lr\"", "lr=1e-3?"}},
      {"lr=1/3", {"\"lr\"", "it takes a number"}},
      {"lr=0, 01", {"\"01\"", "lr=0"}},
      {"lr=NaN", {"\"lr\"", "finite"}},
      {"lr=inf", {"\"lr\"", "finite"}},
      {"lr=0x10", {"\"lr\""}},
      {"lr=1e999", {"\"lr\"", "range"}},
      {"lr=1e-999", {"\"lr\"", "range"}},
      {"lr=-1", {"\"lr\"", ">= 0"}},
      {"beta1=1", {"\"beta1\"", "[0, 1)"}},
      {"eps=0", {"\"eps\"", "> 0"}},
      {"warmup_steps=1.5", {"\"warmup_steps\"", "whole"}},
      {"warmup_steps=1,000", {"\"warmup_steps\"", "without commas"}},
      {"warmup_steps=9007199254740993", {"too large"}},
      {"warmup_steps=10.000", {"ambiguous", "10000 or 10"}},
      {"warmup_steps=10k", {"\"k\" may be a multiplier", "10000"}},
      {"lr=5%", {"\"%\" may be"}},
      {"lr=1-3", {"\"lr\"", "not a number"}},
      {"lr=1\n; amsgrad=true", {"\"; amsgrad=true\"", "comment or an option"}},
      {"betas=(0,9, 0,999)", {"\"betas\"", "two numbers", "beta1="}},
      {"betas=(0.9, 1)", {"\"beta2\"", "[0, 1)"}},
      {"lr=auto", {"\"lr\"", "finite"}},
      {"amsgrad=ture", {"amsgrad=true?"}},
      {"lr= beta1=0.9", {"\"lr\" has no value"}},
      {"lr", {"\"lr\"", "key=value"}},
      {"=1", {"no option name"}},
      {"lr=1 LR=2", {"\"lr\"", "twice"}},
      {"schedule=cosine", {"decay_steps"}},
      {"schedule=step decay_steps=5 decay_rate=2", {"decay_rate"}},
      {"method=sgd nesterov=true", {"nesterov", "momentum"}},
      {"method=rprop step_min=2 step_max=1", {"step_min"}},
      {"method=lamb eps=0", {"eps_root"}},
      {std::string("l\0r\0=\0", 6), {"UTF-16"}},
  };
  for (const auto& mistake : mistakes) {
    EXPECT_TRUE(fails([&] { resolve(mistake.first); }, ErrorCode::invalid_option, mistake.second))
        << mistake.first;
  }
  EXPECT_FAILS(resolve(talweg::Options().set("lr", nan)), invalid_option, "\"lr\"");
}

TEST(Options, IgnoreTheLocale) {
  struct German : std::numpunct<char> {
    char do_decimal_point() const override { return ','; }
    char do_thousands_sep() const override { return '.'; }
    std::string do_grouping() const override { return "\3"; }
  };
  const std::string expected = resolve("lr=1234.5");
  const std::locale before = std::locale::global(std::locale(std::locale::classic(), new German));
  const std::string typed = resolve("lr=1234.5");
  const std::string set = resolve(talweg::Options().set("lr", 1234.5));
  std::locale::global(before);
  EXPECT_EQ(typed, expected);
  EXPECT_EQ(set, expected);
}

class OptionProperties : public testing::TestWithParam<int> {
 protected:
  std::string pick(const std::vector<std::string>& choices) {
    return choices[random_() % choices.size()];
  }

  std::string any_case(std::string text) {
    for (char& c : text) c = static_cast<char>(random_() % 2 == 0 ? std::toupper(c) : c);
    return text;
  }

  /// Some method's options, with random valid values for those that are free of other conditions.
  Assignments random_options() {
    const Method& method = methods()[random_() % methods().size()];
    Assignments chosen;
    chosen.set({"method", std::string(method.name)});
    for (const Option& option : method.options) {
      const double fraction = std::uniform_real_distribution<double>(0.5, 1)(random_);
      if (option.kind == Option::Kind::real &&
          option.range.contains(option.default_value * fraction)) {
        chosen.set({std::string(option.name), option.format(option.default_value * fraction)});
      }
    }
    chosen.set({"maximize", method.name == "gauss_newton" ? "false" : pick({"true", "false"})});
    return chosen;
  }

  std::mt19937_64 random_{static_cast<std::uint64_t>(GetParam())};
};

TEST_P(OptionProperties, SpellingAndOrderDoNotMatter) {
  for (int trial = 0; trial < 100; ++trial) {
    const Assignments chosen = random_options();
    std::vector<Assignment> words(chosen.begin(), chosen.end());
    std::shuffle(words.begin(), words.end(), random_);
    std::string typed = pick({"", " ", "\r\n", "# lr=7\n"});
    for (auto [key, value] : words) {
      if (key == "maximize") value = pick({value, "." + value + ".", value.substr(0, 1)});
      if (std::isdigit(value[0]) != 0 && value.find('e') == std::string::npos)
        value += pick({"", "d0", "e+00"});
      typed += any_case(key) + pick({"=", " = ", "\t=", "= "}) + any_case(value) +
               pick({" ", "\t", "\n", "\r\n", ", ", " # eps=x\r\n"});
    }
    EXPECT_EQ(resolve(typed), resolve(chosen.text())) << typed;
  }
}

TEST_P(OptionProperties, NumbersSurviveBeingWrittenDown) {
  for (int trial = 0; trial < 200; ++trial) {
    const double lr = std::ldexp(static_cast<double>(random_() >> 11U),
                                 static_cast<int>(random_() % 1800) - 1000);
    const std::string text = resolve(talweg::Options().set("lr", lr));
    EXPECT_EQ(configure_optimizer({}, Assignments(text), false).recipe->settings.real("lr"), lr);
  }
}

TEST_P(OptionProperties, DamagedTextIsReadOrRefused) {
  int refused = 0;
  for (int trial = 0; trial < 500; ++trial) {
    std::string text = random_options().text();
    for (int edit = 0; edit < 2; ++edit) {
      text.replace(random_() % text.size(), random_() % 2,
                   pick({"=", ",", "\"", "#", " ", "-", "e", ".", "\xff", "9", ""}));
    }
    try {
      const std::string resolved = resolve(text);
      EXPECT_EQ(resolve(resolved), resolved) << text;
    } catch (const talweg::Error& error) {
      EXPECT_EQ(error.code(), ErrorCode::invalid_option) << text;
      ++refused;
    }
  }
  EXPECT_GT(refused, 250);
}

INSTANTIATE_TEST_SUITE_P(Seeds, OptionProperties, testing::Range(1, 5));

TEST(Options, TheReferencePageIsCurrent) {
  const std::string path = TALWEG_SOURCE_DIR "/docs/options.md";
  const std::string marker =
      "<!-- The rest is generated: TALWEG_WRITE_DOCS=1 build/unit_tests/unit_tests -->\n\n";
  const std::string page = read_file(path);
  ASSERT_NE(page.find(marker), std::string::npos);
  const std::string current =
      page.substr(0, page.find(marker)) + marker + talweg::option_reference();
  if (std::getenv("TALWEG_WRITE_DOCS") != nullptr) write_file(path, current);
  EXPECT_EQ(read_file(path), current);
}

}  // namespace
}  // namespace test
