// On a device, K-FAC takes layers of one shape as a batch.

#include "support/algebra.hpp"
#include "support/device.hpp"

namespace test {
namespace {

/// Dense layers with biases, in one optimizer. A layer's data follow from its number alone.
class LayerStack {
 public:
  LayerStack(const std::string& options, const std::string& layer_options,
             const std::vector<int>& numbers, int terms = 1)
      : optimizer_(Space(), "method=kfac burn_in_steps=0 norm_constraint=0 " + options),
        terms_(terms) {
    for (const int number : numbers) {
      const Shape shape = number % 3 == 0 ? Shape{4, 5} : Shape{5, 4};
      const std::string name = std::to_string(number);
      const Layer& own = layers_.emplace_back(
          Layer{number, Field(shape), Field(shape), Field({shape[0]}), Field({shape[0]})});
      optimizer_.add("w" + name, own.weight, own.weight_gradient);
      optimizer_.add("b" + name, own.bias, own.bias_gradient);
      optimizer_.add_layer(name, "w" + name, "b" + name, layer_options);
    }
  }

  /// Returns what the step, without the recording, has asked of the device.
  DeviceCounts step() {
    for (const Layer& layer : layers_) {
      auto seed = static_cast<std::uint64_t>(1000 * layer.number + 10 * optimizer_.step_count());
      const auto drawn = [&](const Field& field) {
        const auto scaled = [&](double value) { return value * (1 + layer.number); };
        return field.set(mapped(random_values(field.size(), ++seed), scaled));
      };
      drawn(layer.weight_gradient);
      drawn(layer.bias_gradient);
      const Shape shape = layer.weight.tensor().shape;
      for (int term = 0; term < terms_; ++term) {
        const Field inputs = drawn(Field({7, 1 + layer.number % 2, shape[1]}));
        const Field cotangents = drawn(Field({7, 1 + layer.number % 2, shape[0]}));
        optimizer_.layer(std::to_string(layer.number)).record(inputs, cotangents, {0, term});
      }
    }
    return DeviceCounts::of([&] { optimizer_.step(); });
  }

  Values values(std::size_t index) const {
    Values all = layers_[index].weight.get();
    for (const double value : layers_[index].bias.get()) all.push_back(value);
    return all;
  }

 private:
  struct Layer {
    int number;
    Field weight, weight_gradient, bias, bias_gradient;
  };

  std::vector<Layer> layers_;
  Optimizer optimizer_;
  int terms_;
};

TEST(KfacBatches, MoveEachLayerAsIfItWereAlone) {
  for (const auto& [options, layer_options] :
       std::vector<std::pair<std::string, std::string>>{{"", ""},
                                                        {"damping_form=even", ""},
                                                        {"damping_form=exact", ""},
                                                        {"power=-0.5", ""},
                                                        {"", "terms=2"},
                                                        {"", "curvature=full"},
                                                        {"", "curvature=diagonal"}}) {
    const std::string all = options + " inverse_period=2";
    const int terms = layer_options == "terms=2" ? 2 : 1;
    LayerStack together(all, layer_options, {0, 1, 2, 3, 4}, terms);
    for (int step = 0; step < 4; ++step) together.step();
    for (int number = 0; number < 5; ++number) {
      LayerStack alone(all, layer_options, {number}, terms);
      for (int step = 0; step < 4; ++step) alone.step();
      EXPECT_THAT(together.values(number), near(alone.values(0), 1e-9))
          << all << ' ' << layer_options << ", layer " << number;
    }
  }
}

TEST(KfacBatches, AskNoMoreOfTheDeviceForMoreLayers) {
  SKIP_ON_THE_HOST();
  LayerStack few("inverse_period=2", "", {0, 1, 2, 3});
  LayerStack many("inverse_period=2", "", {0, 1, 2, 3, 4, 5, 6, 7, 8, 9});
  few.step();
  many.step();
  for (const int most_waits : {2, 7}) {
    const DeviceCounts counts = many.step();
    EXPECT_EQ(counts.launches, few.step().launches);
    EXPECT_LE(counts.waits, most_waits);
  }
}

}  // namespace
}  // namespace test
