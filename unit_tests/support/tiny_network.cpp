#include "support/tiny_network.hpp"

#include "kernels/copy.hpp"

namespace test {
namespace {

constexpr double nudge = 1e-100;

std::string name_of(std::size_t part) {
  return (part % 2 == 0 ? "w" : "b") + std::to_string(part / 2);
}

Shape with_examples(std::int64_t count, const Shape& shape) {
  std::vector<std::int64_t> all{count};
  all.insert(all.end(), shape.begin(), shape.end());
  return all;
}

}  // namespace

TinyNetwork::TinyNetwork(std::string network, std::string loss, const talweg::Options& options,
                         const talweg::Communicator& communicator, const std::string& curvature,
                         ScalarType type)
    : optimizer(Space(), communicator,
                talweg::Options("method=kfac norm_constraint=0").update(options)),
      network_(std::move(network)),
      loss_(std::move(loss)),
      type_(type) {
  const std::map<std::string, std::array<std::vector<Shape>, 3>> shapes{
      {"linear", {{{{2, 3}}, {{3}}, {{2}}}}},
      {"dense", {{{{4, 3}, {3, 4}}, {{3}, {4}}, {{4}, {3}}}}},
      {"conv",
       {{{{2, 2, 3, 2}, {2}, {2, 12}}, {{2, 4, 3}, {2, 2, 3}, {12}}, {{2, 2, 3}, {2, 2, 3}, {2}}}}},
      {"repeated", {{{{3, 2}, {1, 3}}, {{3, 2}, {3}}, {{3, 3}, {1}}}}}};
  weights_ = shapes.at(network_)[0];
  input_shapes_ = shapes.at(network_)[1];
  output_shapes_ = shapes.at(network_)[2];
  for (const Shape& weight : weights_) {
    for (const Shape& shape : {weight, Shape{weight[0]}}) {
      values_.emplace_back(shape, type, layouts[values_.size() % 5])
          .set(
              mapped(random_values(shape.count(), values_.size()), [](double x) { return x / 4; }));
      optimizer.add(name_of(values_.size() - 1), values_.back(),
                    gradients_.emplace_back(shape, type));
    }
    optimizer.add_layer(std::to_string(values_.size() / 2 - 1), name_of(values_.size() - 2),
                        name_of(values_.size() - 1), "stride_h=2 curvature=" + curvature);
  }
  if (!communicator.alone() && ranks() > 1) {
    const auto start = [](std::int64_t r) {
      return r == 0 ? 0 : r == ranks() ? batch : std::min(std::max(r, std::int64_t{2}), batch);
    };
    first_ = start(rank());
    count_ = start(rank() + 1) - first_;
  }
  optimizer.sample_weight(static_cast<double>(count_));
  optimizer.loss_function([this] { return this->loss(); });
  optimizer.curvature_product([this](const auto& arrays) { multiply(arrays); });
}

Values TinyNetwork::get() const {
  Values all;
  for (const Field& field : values_) {
    for (const double value : field.get()) all.push_back(value);
  }
  return all;
}

void TinyNetwork::set(const Values& flat) const {
  auto next = flat.begin();
  for (const Field& field : values_) {
    field.set({next, next + field.size()});
    next += field.size();
  }
}

TinyNetwork::Vector TinyNetwork::forward(const Vector& parameters, std::int64_t example,
                                         std::vector<Trace>& traces,
                                         std::pair<int, std::int64_t> nudged) const {
  const auto start = inputs_.begin() + (first_ + example) * input_shapes_[0].count();
  Vector x(start, start + input_shapes_[0].count());
  const Complex* w = parameters.data();
  traces.clear();
  for (int layer = 0; layer < static_cast<int>(weights_.size()); ++layer) {
    const Shape& shape = weights_[layer];
    const Complex* bias = w + shape.count();
    Vector z(output_shapes_[layer].count());
    for (std::int64_t i = 0; i < static_cast<std::int64_t>(z.size()); ++i) {
      z[i] = bias[shape.rank() == 2 ? i % shape[0] : i / 6];
      if (shape.rank() == 1) z[i] += w[i / 6] * x[i];
      for (std::int64_t k = 0; shape.rank() == 2 && k < shape[1]; ++k)
        z[i] += w[i % shape[0] * shape[1] + k] * x[i / shape[0] * shape[1] + k];
      for (std::int64_t k = 0; shape.rank() == 4 && k < 12; ++k) {
        const std::int64_t row = i % 6 / 3 * 2 + k % 6 / 2;
        const std::int64_t column = i % 3 + k % 2;
        if (row < 4 && column < 3) z[i] += w[i / 6 * 12 + k] * x[k / 6 * 12 + row * 3 + column];
      }
    }
    if (nudged.first == layer) z[nudged.second] += Complex(0, nudge);
    traces.push_back({x, z});
    x = z;
    for (Complex& entry : x) entry = layer == 0 && weights_.size() > 1 ? std::tanh(entry) : entry;
    if (layer == 0 && network_ == "repeated")
      x = {(x[0] + x[3] + x[6]) / 3.0, (x[1] + x[4] + x[7]) / 3.0, (x[2] + x[5] + x[8]) / 3.0};
    w = bias + shape[0];
  }
  return x;
}

Matrix TinyNetwork::predictions() const {
  const Values flat = get();
  std::vector<Trace> traces;
  Matrix all(count_, weights_.back()[0]);
  for (std::int64_t i = 0; i < count_; ++i) {
    const Vector y = forward({flat.begin(), flat.end()}, i, traces);
    for (std::int64_t k = 0; k < all.columns; ++k) all(i, k) = y[k].real();
  }
  return all;
}

Matrix TinyNetwork::jacobian(std::int64_t example, int layer) const {
  const Values flat = get();
  std::vector<Trace> traces;
  Matrix made(weights_.back()[0],
              layer < 0 ? static_cast<std::int64_t>(flat.size()) : output_shapes_[layer].count());
  for (std::int64_t c = 0; c < made.columns; ++c) {
    Vector parameters(flat.begin(), flat.end());
    if (layer < 0) parameters[c] += Complex(0, nudge);
    const Vector y = forward(parameters, example, traces, {layer, c});
    for (std::int64_t r = 0; r < made.rows; ++r) made(r, c) = y[r].imag() / nudge;
  }
  return made;
}

double TinyNetwork::loss() const {
  const Matrix y = predictions();
  double total = 0;
  for (std::int64_t i = 0; i < count_; ++i) {
    double partition = 0;
    for (std::int64_t k = 0; k < y.columns; ++k) {
      const double t = targets_[(first_ + i) * y.columns + k];
      partition += std::exp(y(i, k));
      total += loss_ == "normal"
                   ? std::pow(y(i, k) - t, 2) / 2
                   : (loss_ == "bernoulli" ? std::log1p(std::exp(y(i, k))) : 0) - t * y(i, k);
    }
    if (loss_ == "categorical") total += std::log(partition);
  }
  total /= static_cast<double>(count_);
  for (const double value : get()) total += optimizer.get("l2_reg") * value * value / 2;
  return total;
}

std::vector<Matrix> TinyNetwork::cotangents(const std::string& kind) const {
  const Matrix y = predictions();
  const Shape shape{y.rows, y.columns};
  const auto own = targets_.begin() + first_ * y.columns;
  const Field result(shape);
  std::vector<Matrix> passes;
  for (int pass = 0, count = 1; pass < count; ++pass) {
    count = talweg::fill_cotangents(
        Space(), result, Field(shape).set(y.values),
        talweg::Options().set("loss", loss_).set("estimator", kind).set("pass", pass),
        {optimizer.step_count(), 0}, first_, Field(shape).set({own, own + shape.count()}));
    passes.emplace_back(y.rows, y.columns, result.get());
  }
  return passes;
}

namespace {

Matrix row_of(const Matrix& matrix, std::int64_t r) {
  const auto first = matrix.values.begin() + r * matrix.columns;
  return {1, matrix.columns, {first, first + matrix.columns}};
}

}  // namespace

void TinyNetwork::record() {
  const Values flat = get();
  const std::vector<Matrix> passes = cotangents(estimator);
  std::vector<Trace> traces;
  for (int layer = 0; layer < static_cast<int>(weights_.size()); ++layer) {
    Values x;
    std::vector<Values> dy(passes.size());
    for (std::int64_t i = 0; i < count_; ++i) {
      forward({flat.begin(), flat.end()}, i, traces);
      for (const Complex& entry : traces[layer].inputs) x.push_back(entry.real());
      const Matrix derivative = jacobian(i, layer);
      for (std::size_t pass = 0; pass < passes.size(); ++pass) {
        for (const double entry : (row_of(passes[pass], i) * derivative).values)
          dy[pass].push_back(entry);
      }
    }
    for (int pass = 0; pass < static_cast<int>(passes.size()); ++pass) {
      optimizer.layer(std::to_string(layer))
          .record(
              Field(with_examples(count_, input_shapes_[layer]), type_, layouts[(layer + pass) % 5])
                  .set(x),
              Field(with_examples(count_, output_shapes_[layer]), type_, layouts[(pass + 3) % 5])
                  .set(dy[pass]),
              {pass});
    }
  }
}

double TinyNetwork::evaluate(const Values& inputs, const Values& targets) {
  inputs_ = inputs;
  targets_ = targets;
  const Matrix slopes = cotangents("empirical")[0];
  const Values flat = get();
  Matrix gradient =
      Matrix(1, static_cast<std::int64_t>(flat.size()), flat) * optimizer.get("l2_reg");
  for (std::int64_t i = 0; i < count_; ++i)
    gradient = gradient + row_of(slopes, i) * jacobian(i, -1) * (1.0 / static_cast<double>(count_));
  auto next = gradient.values.begin();
  for (const Field& field : gradients_) {
    field.set({next, next + field.size()});
    next += field.size();
  }
  if (optimizer.wants_statistics()) record();
  return loss();
}

void TinyNetwork::multiply(const std::map<std::string, talweg::ProductArrays>& arrays) const {
  const talweg::detail::Executor executor{Space()};
  Values direction;
  for (std::size_t part = 0; part < values_.size(); ++part) {
    for (const double entry :
         talweg::detail::to_host<double>(executor, arrays.at(name_of(part)).direction))
      direction.push_back(entry);
  }
  const Matrix v(static_cast<std::int64_t>(direction.size()), 1, direction);
  Matrix product(v.rows, 1);
  const std::vector<Matrix> factors = cotangents("exact");
  for (std::int64_t i = 0; i < count_; ++i) {
    const Matrix derivative = jacobian(i, -1);
    for (const Matrix& factor : factors) {
      const Matrix row = row_of(factor, i) * derivative;
      product = product + row.t() * (row * v) * (1.0 / static_cast<double>(count_));
    }
  }
  auto next = product.values.begin();
  for (std::size_t part = 0; part < values_.size(); ++part) {
    const talweg::Tensor& to = arrays.at(name_of(part)).product;
    talweg::detail::copy(executor, to, Field(to.shape, type_).set({next, next + to.size()}));
    next += to.size();
  }
}

talweg::StepReport TinyNetwork::step() {
  const auto seed = static_cast<std::uint64_t>(optimizer.step_count() % 3);
  Values targets = random_values(batch * weights_.back()[0], 50 + seed);
  for (std::size_t i = 0; i < targets.size() && loss_ != "normal"; ++i)
    targets[i] = i % weights_.back()[0] == 0 ? 1 : 0;
  return optimizer.step(
      evaluate(random_values(batch * input_shapes_[0].count(), 40 + seed), targets));
}

}  // namespace test
