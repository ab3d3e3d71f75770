#include "common/shallow_poisson.hpp"

#include "common/vector_loops.hpp"

namespace example {
namespace {

using Layer = Network<double>::Layer;
using GroupSums = Kokkos::View<double***, Kokkos::LayoutRight, Space>;

/// A thread takes this many points, and keeps their sums apart, so that none needs an atomic.
constexpr std::int64_t group_size = 64;

/// It works on this many of them at once, which hides the latency of tanh and saves stores.
constexpr int batch = 4;

/// Loops over neurons run in this many lanes, so the table is padded with neurons that are zero.
constexpr int lanes = 8;

/// The rows of the neurons' table: w, b, and the factors v of σ and v·|w|² of σ″. The same rows of
/// a group's sums are the derivatives by them. The rest have that by c, and the present batch's σ.
struct Row {
  enum { x, y, bias, of_value, of_second, constant, activation, count = activation + batch };
};

/// What to compute beside the loss. The pointers are to the first row of a PoissonRows, or null.
struct Wanted {
  bool gradients = false;
  double* residuals = nullptr;
  double* jacobian = nullptr;
  std::int64_t neurons = 0;  ///< without the padding
};

/// Points that are all inside, or all on the boundary. Spare places have the weight 0.
template <bool Inside>
struct Batch {
  static constexpr int factor = Inside ? Row::of_second : Row::of_value;

  std::int64_t width;
  double x[batch] = {}, y[batch] = {}, weight[batch] = {}, residual[batch] = {};

  KOKKOS_FORCEINLINE_FUNCTION std::int64_t at(int row, std::int64_t j) const {
    return row * width + j;
  }

  // NOLINTBEGIN(readability-non-const-parameter): it misses writes through dependent indices.

  /// Adds the neurons' terms to the residuals, and leaves their σ in `sums`.
  KOKKOS_FORCEINLINE_FUNCTION void forward(const double* neurons, double* sums) {
    double terms[batch][lanes] = {};
    for (std::int64_t first = 0; first < width; first += lanes) {
      EACH_LANE
      for (int k = 0; k < lanes; ++k) {
        const std::int64_t j = first + k;
        UNROLLED
        for (int i = 0; i < batch; ++i) {
          const double z = neurons[at(Row::x, j)] * x[i] +
                           (neurons[at(Row::y, j)] * y[i] + neurons[at(Row::bias, j)]);
          const auto s = Jet<double>::at(Activation::tanh, fast_tanh(z));
          terms[i][k] += neurons[at(factor, j)] * (Inside ? s.second : s.value);
          sums[at(Row::activation + i, j)] = s.value;
        }
      }
    }
    for (int i = 0; i < batch; ++i) {
      for (const double term : terms[i]) residual[i] += term;
    }
  }

  KOKKOS_FORCEINLINE_FUNCTION void backward(const double* neurons, double* sums) const {
    double d[batch];
    for (int i = 0; i < batch; ++i) d[i] = residual[i] * weight[i];
    EACH_LANE
    for (std::int64_t j = 0; j < width; ++j) {
      double by_x = 0, by_y = 0, by_bias = 0;
      UNROLLED
      for (int i = 0; i < batch; ++i) {
        const auto s = Jet<double>::at(Activation::tanh, sums[at(Row::activation + i, j)]);
        const double dz = d[i] * (Inside ? s.third : s.first);
        by_x += dz * x[i];
        by_y += dz * y[i];
        by_bias += dz;
        sums[at(factor, j)] += d[i] * (Inside ? s.second : s.value);
      }
      sums[at(Row::x, j)] += neurons[at(factor, j)] * by_x;
      sums[at(Row::y, j)] += neurons[at(factor, j)] * by_y;
      sums[at(Row::bias, j)] += neurons[at(factor, j)] * by_bias;
    }
    for (int i = 0; !Inside && i < batch; ++i) sums[at(Row::constant, 0)] += d[i];
  }

  /// Writes the derivatives of point i's residual, for `count` neurons.
  KOKKOS_FORCEINLINE_FUNCTION void differentiate(const double* neurons, const double* sums, int i,
                                                 std::int64_t count, double* row) const {
    EACH_LANE
    for (std::int64_t j = 0; j < count; ++j) {
      const auto s = Jet<double>::at(Activation::tanh, sums[at(Row::activation + i, j)]);
      const double wx = neurons[at(Row::x, j)];
      const double wy = neurons[at(Row::y, j)];
      const double by_bias = neurons[at(factor, j)] * (Inside ? s.third : s.first);
      const double by_square = Inside ? 2 * neurons[at(Row::of_value, j)] * s.second : 0;
      row[2 * j] = by_bias * x[i] + by_square * wx;
      row[2 * j + 1] = by_bias * y[i] + by_square * wy;
      row[2 * count + j] = by_bias;
      row[3 * count + j] = Inside ? (wx * wx + wy * wy) * s.second : s.value;
    }
    row[4 * count] = Inside ? 0 : 1;
  }

  // NOLINTEND(readability-non-const-parameter)
};

/// Adds the derivatives of points [first, end) to `sums`, if they are wanted, and returns their
/// loss.
template <bool Inside>
KOKKOS_FORCEINLINE_FUNCTION double add_range(const Collocation& points, std::int64_t first,
                                             std::int64_t end, double constant,
                                             const Matrix<double>& neurons, double* sums,
                                             const Wanted& wanted) {
  double loss = 0;
  for (; first < end; first += batch) {
    Batch<Inside> some{static_cast<std::int64_t>(neurons.extent(1))};
    for (int i = 0; i < batch && first + i < end; ++i) {
      some.x[i] = points.inputs(first + i, 0);
      some.y[i] = points.inputs(first + i, 1);
      some.weight[i] = points.weight(first + i);
      some.residual[i] = Inside ? points.source(first + i) : constant;
    }
    some.forward(neurons.data(), sums);
    if (wanted.gradients) some.backward(neurons.data(), sums);
    for (int i = 0; wanted.residuals != nullptr && i < batch && first + i < end; ++i) {
      wanted.residuals[first + i] = some.residual[i];
      if (wanted.jacobian == nullptr) continue;
      some.differentiate(neurons.data(), sums, i, wanted.neurons,
                         wanted.jacobian + (first + i) * (4 * wanted.neurons + 1));
    }
    for (int i = 0; i < batch; ++i)
      loss += some.weight[i] * some.residual[i] * some.residual[i] / 2;
  }
  return loss;
}

/// The same for the group of points that starts at `first`.
WIDEST_VECTORS KOKKOS_FUNCTION double add_group(const Collocation& points, std::int64_t first,
                                                double constant, const Matrix<double>& neurons,
                                                double* sums, const Wanted& wanted) {
  for (std::size_t k = 0; k < Row::activation * neurons.extent(1); ++k) sums[k] = 0;
  const std::int64_t end = first + group_size < points.count ? first + group_size : points.count;
  const std::int64_t inside = points.inside < end ? points.inside : end;
  const double loss = add_range<true>(points, first, inside, constant, neurons, sums, wanted);
  return loss + add_range<false>(points, inside < first ? first : inside, end, constant, neurons,
                                 sums, wanted);
}

void tabulate(const Layer& hidden, const Layer& last, const Matrix<double>& neurons) {
  Kokkos::parallel_for(
      "shallow::tabulate", Range(0, hidden.bias.extent(0)), KOKKOS_LAMBDA(std::int64_t j) {
        const double wx = neurons(Row::x, j) = hidden.weight(j, 0);
        const double wy = neurons(Row::y, j) = hidden.weight(j, 1);
        neurons(Row::bias, j) = hidden.bias(j);
        neurons(Row::of_value, j) = last.weight(0, j);
        neurons(Row::of_second, j) = last.weight(0, j) * (wx * wx + wy * wy);
      });
}

double add_points(const Collocation& points, const Layer& last, const Matrix<double>& neurons,
                  const GroupSums& sums, const Wanted& wanted) {
  double loss = 0;
  Kokkos::parallel_reduce(
      "shallow::add_points", Range(0, sums.extent(0)),
      KOKKOS_LAMBDA(std::int64_t group, double& sum) {
        sum += add_group(points, group * group_size, last.bias(0), neurons, &sums(group, 0, 0),
                         wanted);
      },
      loss);
  return loss;
}

void fill_gradients(const Layer& hidden, const Layer& last, const GroupSums& sums) {
  Kokkos::parallel_for(
      "shallow::fill_gradients", Range(0, hidden.bias.extent(0)), KOKKOS_LAMBDA(std::int64_t j) {
        double total[Row::activation] = {};
        for (std::size_t group = 0; group < sums.extent(0); ++group) {
          for (int row = 0; row < Row::activation; ++row) total[row] += sums(group, row, j);
        }
        const double wx = hidden.weight(j, 0);
        const double wy = hidden.weight(j, 1);
        const double by_square = 2 * last.weight(0, j) * total[Row::of_second];
        hidden.weight_gradient(j, 0) = total[Row::x] + by_square * wx;
        hidden.weight_gradient(j, 1) = total[Row::y] + by_square * wy;
        hidden.bias_gradient(j) = total[Row::bias];
        last.weight_gradient(0, j) =
            total[Row::of_value] + total[Row::of_second] * (wx * wx + wy * wy);
        if (j == 0) last.bias_gradient(0) = total[Row::constant];
      });
}

}  // namespace

ShallowPoisson::ShallowPoisson(const Network<double>& network, const Collocation& points)
    : hidden_(network.layers().front()),
      last_(network.layers().back()),
      points_(points),
      neurons_("shallow::neurons", std::size_t{Row::constant},
               (hidden_.bias.extent(0) + lanes - 1) / lanes * lanes),
      sums_("shallow::sums", (points.count + group_size - 1) / group_size, std::size_t{Row::count},
            neurons_.extent(1)) {}

double ShallowPoisson::loss() const {
  tabulate(hidden_, last_, neurons_);
  return add_points(points_, last_, neurons_, sums_, {});
}

double ShallowPoisson::loss_and_gradients() const {
  tabulate(hidden_, last_, neurons_);
  const double loss = add_points(points_, last_, neurons_, sums_, {true});
  fill_gradients(hidden_, last_, sums_);
  return loss;
}

void ShallowPoisson::fill(const PoissonRows& rows, bool with_jacobian) const {
  tabulate(hidden_, last_, neurons_);
  add_points(points_, last_, neurons_, sums_,
             {false, rows.residuals.data(), with_jacobian ? rows.jacobian.data() : nullptr,
              static_cast<std::int64_t>(hidden_.bias.size())});
}

}  // namespace example
