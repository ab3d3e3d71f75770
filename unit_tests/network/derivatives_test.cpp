// A network's values and derivatives, without an optimizer.

#include "network/samples.hpp"
#include "support/device.hpp"

namespace test {
namespace {

using talweg::Activation;

const char* const activation_names[] = {"tanh", "relu", "gelu", "silu", "sine"};

template <class T>
void expect_exact_activations(double tolerance) {
  using talweg::detail::activation_jet;
  for (int i = -6000; i <= 6000; ++i) {
    const auto z = static_cast<T>(i / 199.0);
    const double x = z;
    const double size = tolerance * std::max(1.0, std::abs(x));
    ASSERT_NEAR(activation_jet<Activation::tanh>(z).value, std::tanh(x), tolerance) << x;
    ASSERT_NEAR(activation_jet<Activation::sine>(z).value, std::sin(x), size) << x;
    ASSERT_NEAR(activation_jet<Activation::sine>(z).first, std::cos(x), size) << x;
    ASSERT_NEAR(activation_jet<Activation::silu>(z).value, x / (1 + std::exp(-x)), size) << x;
    ASSERT_NEAR(activation_jet<Activation::gelu>(z).value, x * std::erfc(-x / std::sqrt(2)) / 2,
                size)
        << x;
  }
  EXPECT_NEAR(activation_jet<Activation::tanh>(T(-1e30)).value, -1, tolerance);
  EXPECT_EQ(activation_jet<Activation::silu>(T(-1e30)).value, 0);
  EXPECT_EQ(activation_jet<Activation::gelu>(T(-1e30)).value, 0);
  EXPECT_EQ(activation_jet<Activation::gelu>(T(1e30)).third, 0);
  EXPECT_LE(std::abs(activation_jet<Activation::sine>(T(1e30)).value), 1.001);
  EXPECT_TRUE(std::isnan(activation_jet<Activation::tanh>(T(nan)).value));
  EXPECT_TRUE(std::isnan(activation_jet<Activation::relu>(T(nan)).value));
  EXPECT_TRUE(std::isnan(activation_jet<Activation::gelu>(T(nan)).value));
  EXPECT_TRUE(std::isnan(activation_jet<Activation::silu>(T(nan)).value));
  EXPECT_TRUE(std::isnan(activation_jet<Activation::sine>(T(nan)).value));
}

TEST(Network, ActivationsAreWithinAFewRoundings) {
  expect_exact_activations<float>(5e-7);
  expect_exact_activations<double>(1e-15);
}

/// It has inputs of different scales, and biases that are not 0.
Network warped(const std::string& options, const std::vector<std::int64_t>& widths = {2, 7, 5, 3}) {
  Network network(Space(), widths, "precision=double " + options);
  network.standardize(Field({2, 2}).set({0, 1, 3, 1.5}).tensor());
  Values weights =
      random_values(static_cast<std::int64_t>(entries_of(network.weights()).size()), 1);
  for (double& weight : weights) weight /= 3;
  set_entries(network.weights(), weights);
  return network;
}

Values terms_at(const Network& network, const Values& points, const char* wanted) {
  const auto count = static_cast<std::int64_t>(points.size()) / 2;
  const Field results({count, network.count_terms(wanted), network.widths().back()});
  network.differentiate(Field({count, 2}).set(points).tensor(), wanted, results.tensor());
  return results.get();
}

Values differences(Values at, const std::function<double(const Values&)>& function) {
  Values slopes;
  for (double& entry : at) {
    entry += 1e-6;
    const double above = function(at);
    entry -= 2e-6;
    slopes.push_back((above - function(at)) / 2e-6);
    entry += 1e-6;
  }
  return slopes;
}

TEST(Network, DerivativesByTheInputsMatchDifferences) {
  for (const std::string activation : activation_names) {
    const Network network = warped("activation=" + activation, {2, 7, 5, 1});
    const Values at{0.3, 1.1};
    const auto slopes_of = [&](const char* term) {
      return differences(at, [&](const Values& x) { return terms_at(network, x, term)[0]; });
    };
    const Values by_x = slopes_of("d0");
    const Values by_y = slopes_of("d1");
    EXPECT_THAT(terms_at(network, at, "gradient"), near(slopes_of("value"), 1e-7)) << activation;
    EXPECT_THAT(
        terms_at(network, at, "Hessian, laplacian d1d1+d0d1+d1d1"),
        near({by_x[0], by_x[1], by_y[0], by_y[1], by_x[0] + by_y[1], 2 * by_y[1] + by_x[1]}, 1e-6))
        << activation;
  }
}

TEST(Network, OneBackwardPassServesValuesAndDerivatives) {
  for (const std::string activation : activation_names) {
    for (const char* wanted : {"value", "d1 value d0d1 d1d0 laplacian"}) {
      Network network = warped("activation=" + activation, {2, 5, 3, 2});
      const Values points = random_values(6, 2);
      const Shape shape{3, network.count_terms(wanted), 2};
      const Values cotangents = random_values(shape.count(), 3);
      const auto objective = [&](const Values& at) {
        return std::inner_product(cotangents.begin(), cotangents.end(),
                                  terms_at(network, at, wanted).begin(), 0.0);
      };
      const Field by_inputs({3, 2}, ScalarType::float64, Layout::gapped);
      for (const bool add : {false, true})
        network.backward_terms(Field({3, 2}).set(points).tensor(), wanted,
                               Field(shape).set(cotangents).tensor(), by_inputs.tensor(), add);
      EXPECT_THAT(by_inputs.get(), near(differences(points, objective), 2e-5)) << activation;
      const auto twice = [&](const Values& weights) {
        set_entries(network.weights(), weights);
        return 2 * objective(points);
      };
      EXPECT_THAT(entries_of(network.gradients()),
                  near(differences(entries_of(network.weights()), twice), 2e-5))
          << activation << " " << wanted;
    }
  }
}

TEST(Network, EachLossHasItsGradient) {
  const Field inputs = Field({3, 2}).set(random_values(6, 2));
  for (const auto& each : std::vector<std::tuple<std::string, std::int64_t, Field>>{
           {"squares", 3, Field({3, 3}).set(random_values(9, 3))},
           {"cross_entropy", 3, Field({3}, ScalarType::int32).set({2, 0, 1})},
           {"cross_entropy", 2, Field({3, 2}).set({0.25, 0.75, 1, 0, 0.5, 0.5})},
           {"cross_entropy", 1, Field({3}).set({0, 1, 0.25})}}) {
    const talweg::Tensor targets = std::get<2>(each);
    Network network = warped("loss=" + std::get<0>(each), {2, 5, std::get<1>(each)});
    EXPECT_EQ(network.backpropagate(inputs.tensor(), targets),
              network.loss(inputs.tensor(), targets));
    const auto loss = [&](const Values& weights) {
      set_entries(network.weights(), weights);
      return network.loss(inputs.tensor(), targets);
    };
    EXPECT_THAT(entries_of(network.gradients()),
                near(differences(entries_of(network.weights()), loss), 1e-7));
  }
}

TEST(Network, TargetsForDerivativesAreResidualsInStandardizedUnits) {
  Network network = warped("", {2, 5, 1});
  const Values points = random_values(6, 2);
  const Values targets = random_values(6, 3);
  const talweg::Tensor inputs = Field({3, 2}).set(points);
  const double loss =
      network.backpropagate_terms(inputs, "value d0d1", Field({3, 2}).set(targets).tensor());
  const Values gradient = entries_of(network.gradients());
  const double unit = 1.5 * 0.25;  // the inputs' deviations
  Values residuals = terms_at(network, points, "value d0d1");
  Values slopes;
  for (int i = 0; i < 6; ++i) {
    residuals[i] = (residuals[i] - targets[i]) * (i % 2 == 0 ? 1 : unit);
    slopes.insert(slopes.end(), {i % 2 == 0 ? 1.0 : 0.0, i % 2 == 0 ? 0.0 : unit});
  }
  EXPECT_NEAR(
      network.backpropagate_residuals(inputs, "value d0d1", Field({3, 2}).set(residuals).tensor(),
                                      Field({3, 2, 2}).set(slopes).tensor()),
      loss, 1e-14);
  EXPECT_THAT(entries_of(network.gradients()), near(gradient, 1e-14));
}

TEST(Network, NeitherLayoutNorTypeNorTheCountOfPointsMatters) {
  const Samples all(0, 700);
  Network exact(Space(), {3, 37, 13, 2}, "precision=double");
  all.standardize(exact);
  const Values expected = all.predict(exact);
  Values gradient(entries_of(exact.gradients()).size());
  for (std::int64_t first = 0; first < 700; first += 28) {
    Samples(first, first + 28).backpropagate(exact);
    const Values part = entries_of(exact.gradients());
    for (std::size_t i = 0; i < part.size(); ++i) gradient[i] += part[i] / 25;
  }
  for (const Layout layout : layouts) {
    Network single(Space(), {3, 37, 13, 2});
    all.standardize(single);
    single.load_state_dict(exact.state_dict());
    const Samples laid_out(0, 700, layout);
    const Field outputs({700, 2}, ScalarType::float32, layout);
    single.predict(laid_out.inputs.tensor(), outputs.tensor());
    const Values found = outputs.get();
    for (std::size_t i = 0; i < found.size(); ++i)
      ASSERT_NEAR(found[i], expected[i], i % 2 == 0 ? 0.5 : 1e-14);
    EXPECT_TRUE(outputs.gaps_untouched());
    laid_out.backpropagate(single);
    EXPECT_THAT(entries_of(single.gradients()), near(gradient, 1e-5));
    laid_out.backpropagate(exact);
    EXPECT_THAT(entries_of(exact.gradients()), near(gradient, 1e-13));
  }
}

void evaluate_in_kernel(const Network& network, const Samples& samples, const Field& outputs) {
  const auto evaluate = network.evaluator<double, 16>();
  const auto* from = static_cast<const double*>(samples.inputs.tensor().data);
  auto* to = static_cast<double*>(outputs.tensor().data);
  Kokkos::parallel_for(
      "test::evaluate", Kokkos::RangePolicy<Space>(0, outputs.tensor().shape[0]),
      KOKKOS_LAMBDA(int i) { evaluate(from + 3 * i, to + 2 * i); });
  Space().fence();
}

TEST(Network, APointCanBeEvaluatedInsideAKernel) {
  if (talweg::detail::Executor(Space()).is_mock()) GTEST_SKIP() << "it launches its own kernel";
  const Samples samples(0, 20);
  for (const std::string activation : activation_names) {
    Network network(Space(), {3, 16, 5, 2}, "precision=double activation=" + activation);
    samples.standardize(network);
    const Field outputs({20, 2});
    evaluate_in_kernel(network, samples, outputs);
    const Values expected = samples.predict(network);
    const Values found = outputs.get();
    for (std::size_t i = 0; i < found.size(); ++i)
      EXPECT_NEAR(found[i], expected[i], i % 2 == 0 ? 1e-8 : 1e-22);
    EXPECT_FAILS((network.evaluator<double, 8>()), invalid_argument, "evaluator<double, 16>");
    EXPECT_FAILS(network.evaluator(), invalid_argument, "evaluator<double, 16>");
  }
}

TEST(Network, MistakesAreNamed) {
  EXPECT_FAILS(Network(Space(), {3}), invalid_argument, "two widths");
  EXPECT_FAILS(Network(Space(), {3, 0, 1}), invalid_argument, "width is 0");
  EXPECT_FAILS(Network(Space(), {65536, 65536}), invalid_argument, "at most");
  EXPECT_FAILS(Network(Space(), {3, 1}, "activation=tahn"), invalid_option, "tanh");
  Network network(Space(), {3, 4, 2});
  const talweg::Tensor x = Field({5, 3}).fill(1);
  const talweg::Tensor y = Field({5, 2}).fill(1);
  EXPECT_FAILS(network.predict(Field({3, 5}).tensor(), y), invalid_argument, "is 3x5",
               "(points, inputs)");
  EXPECT_FAILS(network.backpropagate(x, Field({4, 2}).tensor()), invalid_argument, "targets",
               "5x2");
  EXPECT_FAILS(network.backpropagate(x, {}), invalid_argument, "missing");
  EXPECT_FAILS(network.backward(x, y, x), invalid_argument, "overlaps");
  EXPECT_FAILS(network.backpropagate(x, y, {1}), invalid_argument, "all_points");
  for (const char* wanted : {"", "dx", "d0+d1", "d0d0 + d1d1", "d0d0+", "d0d0d0", "d-1"})
    EXPECT_FAILS(network.count_terms(wanted), invalid_argument, "term");
  EXPECT_FAILS(network.count_terms("d3"), invalid_argument, "0 to 2");

  Network::Arrays arrays = network.state_dict();
  arrays["1.weight"] = arrays["2.weight"];
  EXPECT_FAILS(network.load_state_dict(arrays), invalid_argument, "\"1.weight\"");
  arrays.erase("1.weight");
  arrays["0.bias"] = arrays["2.bias"];
  EXPECT_FAILS(network.load_state_dict(arrays), invalid_argument, "\"0.bias\" is 2");
  arrays.erase("0.bias");
  EXPECT_FAILS(network.load_state_dict(arrays), invalid_argument, "missing");

  Network classifier(Space(), {3, 2}, "loss=cross_entropy");
  EXPECT_FAILS(classifier.loss(x, Field({5}, ScalarType::int64).set({1, 0, 2, 1, 1}).tensor()),
               invalid_argument, "point 2", "0 to 1");
  EXPECT_FAILS(classifier.backpropagate(x, y), invalid_argument, "no probabilities");
}

}  // namespace
}  // namespace test
