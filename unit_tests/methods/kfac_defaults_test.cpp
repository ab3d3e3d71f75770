#include "support/algebra.hpp"

namespace test {
namespace {

/// A 2-32-32-1 network of tanh units that fits sin 3x·cos 3y, on fresh batches of 128.
class Regression {
 public:
  explicit Regression(const talweg::Options& options) : optimizer(Space(), options) {
    for (int k = 0; k < 3; ++k) {
      const Shape shape{widths_[k + 1], widths_[k]};
      const std::string name = std::to_string(k);
      const Matrix start = Matrix::random(shape[0], shape[1], k + 1) * (0.87 / std::sqrt(shape[1]));
      layers_.push_back(
          {Field(shape).set(start.values), Field(shape), Field({shape[0]}), Field({shape[0]})});
      optimizer.add("w" + name, layers_[k].weight, layers_[k].weight_gradient);
      optimizer.add("b" + name, layers_[k].bias, layers_[k].bias_gradient);
      optimizer.add_layer(name, "w" + name, "b" + name);
    }
  }

  /// Returns the mean squared error before the step.
  double step() {
    const Matrix ones(batch, 1, Values(batch, 1));
    std::vector<Matrix> inputs{Matrix::random(batch, 2, 100 + optimizer.step_count()) * 0.5};
    for (int k = 0; k < 3; ++k) {
      Matrix next =
          inputs[k] * weight(k).t() + ones * Matrix(1, widths_[k + 1], layers_[k].bias.get());
      if (k < 2) next.values = mapped(next.values, [](double z) { return std::tanh(z); });
      inputs.push_back(next);
    }
    Values errors = inputs[3].values;
    for (int i = 0; i < batch; ++i)
      errors[i] -= std::sin(3 * inputs[0](i, 0)) * std::cos(3 * inputs[0](i, 1));
    Matrix cotangents = ones;
    for (int k = 2; k >= 0; --k) {
      optimizer.layer(std::to_string(k)).record(field_of(inputs[k]), field_of(cotangents));
      Matrix weighted = cotangents.t();
      for (std::size_t i = 0; i < weighted.values.size(); ++i)
        weighted.values[i] *= errors[i % batch] / batch;
      layers_[k].weight_gradient.set((weighted * inputs[k]).values);
      layers_[k].bias_gradient.set((weighted * ones).values);
      cotangents = cotangents * weight(k);
      for (std::size_t i = 0; i < cotangents.values.size(); ++i)
        cotangents.values[i] *= 1 - inputs[k].values[i] * inputs[k].values[i];
    }
    optimizer.step();
    return (Matrix(1, batch, errors) * Matrix(batch, 1, errors))(0, 0) / batch;
  }

  Matrix weight(int k) const { return {widths_[k + 1], widths_[k], layers_[k].weight.get()}; }

  Optimizer optimizer;

 private:
  struct Arrays {
    Field weight, weight_gradient, bias, bias_gradient;
  };

  static constexpr int batch = 128;

  static Field field_of(const Matrix& matrix) {
    return Field({matrix.rows, matrix.columns}).set(matrix.values);
  }

  std::array<std::int64_t, 4> widths_{2, 32, 32, 1};
  std::vector<Arrays> layers_;
};

TEST(KfacDefaults, TrainARegression) {
  Regression regression("method=kfac");
  const double first = regression.step();
  double error = first;
  for (int step = 1; step < 250; ++step) ASSERT_LT(error = regression.step(), 3 * first) << step;
  EXPECT_LT(error, 0.05 * first);
}

/// How far the first step after the burn-in moves one weight.
double first_move(const std::string& options) {
  Regression regression(options);
  for (int step = 0; step < 10; ++step) regression.step();
  const double before = regression.weight(0)(0, 0);
  regression.step();
  return regression.weight(0)(0, 0) - before;
}

TEST(KfacDefaults, StepsAreInProportionToTheRateAndItsSchedule) {
  const double usual = first_move("method=kfac");
  EXPECT_LT(std::abs(usual), 0.9 * std::abs(first_move("method=kfac norm_constraint=0")));
  EXPECT_EQ(first_move("method=kfac lr=0.01"), usual);
  EXPECT_NEAR(first_move("method=kfac lr=0.03") / usual, 3, 1e-9);
  EXPECT_NEAR(first_move("method=kfac warmup_steps=100") / usual, 0.11, 1e-9);
  EXPECT_NEAR(first_move("method=kfac schedule=step decay_steps=5 decay_rate=0.5") / usual, 0.25,
              1e-9);
}

TEST(RanksKfacDefaults, AStepWithoutALayerIsAnError) {
  for (const bool on_the_parameter : {false, true}) {
    const Field x({2, 2});
    Optimizer optimizer(Space(), world(), on_the_parameter ? "" : "method=kfac");
    optimizer.add("w", x, Field({2, 2}).fill(1)).options(on_the_parameter ? "method=kfac" : "");
    EXPECT_FAILS(optimizer.step(), invalid_option, "\"w\"", "add_layer");
    EXPECT_EQ(x.get(), Values(4));
  }
}

}  // namespace
}  // namespace test
