#include <nlohmann/json.hpp>

#include "support/field.hpp"

namespace test {
namespace {

using nlohmann::json;
namespace functional = talweg::functional;

struct Case {
  std::string name, options;
  double tolerance;
  json parameters;
};

void PrintTo(const Case& one, std::ostream* out) { *out << one.options; }

std::vector<Case> cases(const std::vector<std::string>& files) {
  std::vector<Case> all;
  for (const std::string& file : files) {
    const json data =
        json::parse(read_file(TALWEG_SOURCE_DIR "/unit_tests/reference/" + file + ".json"));
    for (const json& one : data["cases"])
      all.push_back({one["name"], one["options"], one["atol"], one["parameters"]});
  }
  return all;
}

class Reference : public testing::TestWithParam<Case> {
 protected:
  void make(ScalarType type, Layout layout) {
    for (const json& parameter : GetParam().parameters) {
      const Shape shape = parameter["shape"].get<std::vector<std::int64_t>>();
      values_.emplace_back(shape, type, layout).set(parameter["initial"]);
      gradients_.emplace_back(shape, type);
    }
  }

  void replay(const std::function<void()>& step, double tolerance) {
    const json& parameters = GetParam().parameters;
    for (std::size_t t = 0; t < parameters[0]["gradients"].size(); ++t) {
      for (std::size_t i = 0; i < values_.size(); ++i)
        gradients_[i].set(parameters[i]["gradients"][t]);
      step();
    }
    for (std::size_t i = 0; i < values_.size(); ++i) {
      EXPECT_THAT(values_[i].get(), near(parameters[i]["final"], tolerance));
    }
  }

  void check_optimizer(ScalarType type, double tolerance, const std::string& more = "") {
    make(type, Layout::right);
    // Meta's SOAP leaves the second moment in place.
    const bool is_soap = GetParam().options.rfind("method=soap", 0) == 0;
    Optimizer optimizer(Space(),
                        GetParam().options + more + (is_soap ? " rotate_second_moment=false" : ""));
    for (std::size_t i = 0; i < values_.size(); ++i) {
      optimizer.add(GetParam().parameters[i]["name"], values_[i], gradients_[i]);
    }
    replay([&] { optimizer.step(); }, tolerance);
  }

  std::vector<Field> values_, gradients_;
};

TEST_P(Reference, InDouble) { check_optimizer(ScalarType::float64, GetParam().tolerance); }

// A dozen roundings of values up to 4, each of at most 2.4e-7, and as many in the state.
TEST_P(Reference, InFloat) { check_optimizer(ScalarType::float32, 1e-5); }

TEST_P(Reference, AsAFunction) {
  make(ScalarType::float64, Layout::ghosted);
  std::vector<functional::State> states(values_.size());
  for (std::size_t i = 0; i < states.size(); ++i) {
    for (const std::string& name : functional::state_names(GetParam().options)) {
      states[i].arrays[name] =
          Field(values_[i].tensor().shape, ScalarType::float64, Layout::left).tensor();
    }
  }
  const std::vector<talweg::Tensor> values(values_.begin(), values_.end());
  const std::vector<talweg::Tensor> gradients(gradients_.begin(), gradients_.end());
  replay([&] { functional::update(Space(), values, gradients, states, GetParam().options); },
         GetParam().tolerance);
}

INSTANTIATE_TEST_SUITE_P(Cases, Reference,
                         testing::ValuesIn(cases({"first_order", "torch_options", "optax"})),
                         [](const auto& one) { return one.param.name; });

class MatrixReference : public Reference {};

TEST_P(MatrixReference, InDouble) { check_optimizer(ScalarType::float64, GetParam().tolerance); }

// Float factors are too coarse for the references' small eps, but Lingvo's are float already.
TEST_P(MatrixReference, InFloat) {
  const bool is_metas = GetParam().options.find(" eps=") != std::string::npos &&
                        GetParam().name.rfind("muon", 0) != 0;
  check_optimizer(ScalarType::float32, std::max(GetParam().tolerance, 1e-5),
                  is_metas ? " factor_precision=double" : "");
}

INSTANTIATE_TEST_SUITE_P(Cases, MatrixReference,
                         testing::ValuesIn(cases({"shampoo", "shampoo_options", "lingvo_shampoo",
                                                  "muon"})),
                         [](const auto& one) { return one.param.name; });

}  // namespace
}  // namespace test
