#include "random/draw.hpp"

#include <limits>

#include "core/errors.hpp"
#include "core/launch.hpp"

namespace talweg::detail {
namespace {

/// The kernel that fills a tensor. A sampler produces a group of several values at once, so each
/// thread fills a short run of elements, and most groups are then computed only once.
template <class Sampler>
struct Draw {
  using T = typename Sampler::Scalar;
  static constexpr std::int64_t run = 16;

  DevicePointer<T> elements;
  Strided layout;
  std::int64_t count;
  Numbering::View index_of;
  Sampler sampler;

  KOKKOS_FUNCTION void operator()(std::int64_t task) const {
    T values[Sampler::size] = {};
    std::uint64_t group = ~std::uint64_t{0};
    std::uint64_t lap = 0;
    for (std::int64_t i = task * run; i < (task + 1) * run && i < count; ++i) {
      const std::uint64_t index = index_of(i);
      if (index / Sampler::size != group || index_of.lap(i) != lap) {
        Sampler own = sampler;
        own.stream = sampler.stream.on_lap(lap = index_of.lap(i));
        own(group = index / Sampler::size, values);
      }
      elements[layout.offset(i)] = values[index % Sampler::size];
    }
  }
};

template <class Sampler>
void draw(const Executor& executor, const Tensor& tensor, const Numbering& numbering,
          const Sampler& sampler) {
  const Draw<Sampler> functor{elements_of<typename Sampler::Scalar>(tensor), Strided(tensor),
                              tensor.size(), numbering.view(), sampler};
  launch(executor, "talweg::random::fill", divide_up(tensor.size(), Draw<Sampler>::run), functor);
  executor.fence();
}

template <class T>
struct Softmax {
  DevicePointer<T> logits;
  Strided layout;

  KOKKOS_FUNCTION double logit(std::int64_t row, std::int64_t c) const {
    return logits[layout.offset(row, c)];
  }

  /// Returns Σexp(logit − largest), and sets `largest` to the row's maximum. The sum is at least 1,
  /// unless the row holds NaN, +Inf, or only −Inf.
  KOKKOS_FUNCTION double mass(std::int64_t row, double& largest) const {
    largest = logit(row, 0);
    for (std::int64_t c = 1; c < layout.row_size; ++c)
      largest = logit(row, c) > largest ? logit(row, c) : largest;
    double sum = 0;
    for (std::int64_t c = 0; c < layout.row_size; ++c) sum += std::exp(logit(row, c) - largest);
    return sum;
  }

  /// Counts the rows that do not define a probability distribution.
  KOKKOS_FUNCTION void operator()(std::int64_t row, std::uint64_t& count) const {
    double largest = 0;
    count += mass(row, largest) >= 1 ? 0 : 1;
  }
};

/// Draws classes by inverting each row's cumulative distribution at a uniform random double.
template <class T, class Integer>
struct DrawClasses {
  Softmax<T> softmax;
  DevicePointer<Integer> classes;
  Strided layout;
  Numbering::View index_of;
  Stream stream;

  KOKKOS_FUNCTION void operator()(std::int64_t row) const {
    double largest = 0;
    const double mass = softmax.mass(row, largest);
    for (std::int64_t k = 0; k < layout.row_size; ++k) {
      const std::uint64_t index = index_of(row * layout.row_size + k);
      const Words block = stream.on_lap(index_of.lap(row * layout.row_size + k)).at(index / 2);
      double rest = mass * unit<double>(block, static_cast<int>(index % 2));
      std::int64_t chosen = 0;
      for (std::int64_t c = 0; c < softmax.layout.row_size && rest >= 0; ++c) {
        const double weight = std::exp(softmax.logit(row, c) - largest);
        if (weight > 0) chosen = c;
        rest -= weight;
      }
      classes[layout.offset(row, k)] = static_cast<Integer>(chosen);
    }
  }
};

template <class T>
void draw_classes_of(const Executor& executor, const Tensor& classes, const Numbering& numbering,
                     const Stream& stream, const Tensor& logits) {
  const std::string label = "talweg::random::categorical";
  const Softmax<T> softmax{elements_of<T>(logits), Strided(logits)};
  if (const std::uint64_t bad = launch_sum(executor, label, logits.shape[0], softmax)) {
    fail(ErrorCode::invalid_argument, bad,
         " of the rows of logits hold NaN, +Inf, or nothing but -Inf");
  }
  with_word_type(classes.type, [&](auto word) {
    using Word = decltype(word);
    launch(executor, label, logits.shape[0],
           DrawClasses<T, Word>{softmax, elements_of<Word>(classes), Strided(classes),
                                numbering.view(), stream});
  });
  executor.fence();
}

}  // namespace

void draw_reals(const Executor& executor, const Tensor& tensor, const Numbering& numbering,
                const Stream& stream, Law law, double scale, double shift) {
  with_real_type(tensor.type, [&](auto zero) {
    using T = decltype(zero);
    const auto low = static_cast<T>(shift);
    const T largest = law == Law::uniform ? std::nextafter(static_cast<T>(shift + scale), low)
                                          : std::numeric_limits<T>::max();
    draw(executor, tensor, numbering,
         RealSampler<T>{stream, law, static_cast<T>(scale), low, largest});
  });
}

void draw_integers(const Executor& executor, const Tensor& tensor, const Numbering& numbering,
                   const Stream& stream, std::int64_t low, std::int64_t high) {
  with_word_type(tensor.type, [&](auto word) {
    using T = std::make_signed_t<decltype(word)>;
    draw(executor, tensor, numbering,
         IntegerSampler<T>{stream, low, static_cast<std::uint64_t>(high - low)});
  });
}

void draw_classes(const Executor& executor, const Tensor& classes, const Numbering& numbering,
                  const Stream& stream, const Tensor& logits) {
  with_real_type(logits.type, [&](auto zero) {
    draw_classes_of<decltype(zero)>(executor, classes, numbering, stream, logits);
  });
}

}  // namespace talweg::detail
