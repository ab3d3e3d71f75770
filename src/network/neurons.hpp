#pragma once

// An activation σ, and its adjoint. With z = W·a + b, the streams of first and second derivatives
// by inputs i and j go on as
//   aᵢ = σ′·zᵢ,   aᵢⱼ = σ′·zᵢⱼ + σ″·zᵢ·zⱼ.
// They are derivatives by the standardized inputs, so that all streams are of a similar size.

#include <talweg/evaluator.hpp>

#include "network/crews.hpp"
#include "network/streams.hpp"

namespace talweg::detail {

/// Some neurons of one level, for all points of a strip. Their slots are those of a StripLayout.
template <class T, class Crew>
struct Neurons {
  using Index = std::int64_t;

  const Crew& crew;
  const NetworkArrays& net;
  const StreamArrays& streams;
  T *first_value, *first_sum;
  Index slot_size;
  int size;

  KOKKOS_FUNCTION void activate() const {
    with_activation(net.activation,
                    [&](auto tag) { this->template activate_values<decltype(tag)::kind>(); });
    const T* slope = first_sum;
    for (int s = 1; s < streams.count; ++s) {
      T* const a = values(s);
      const T* z = sums(s);
      each_of(crew, size, [=](Index i) { a[i] = slope[i] * z[i]; });
    }
    for (int k = 0; k < streams.summand_count; ++k) {
      const Summand summand = streams.summands[k];
      T* const a = values(summand.sum);
      const T* second = second_slopes();
      const T* left = sums(summand.left);
      const T* right = sums(summand.right);
      const T factor = share(summand);
      each_of(crew, size, [=](Index i) { a[i] += factor * second[i] * left[i] * right[i]; });
    }
  }

  /// Turns the cotangents of a into those of z.
  KOKKOS_FUNCTION void pull_back() const {
    T* const d = cotangents(0);
    const T* slope = first_sum;
    each_of(crew, size, [=](Index i) { d[i] *= slope[i]; });
    for (int s = 1; s <= streams.firsts; ++s) pull_stream(s);
    for (int k = 0; k < streams.summand_count; ++k) pull_summand(streams.summands[k]);
    for (int s = streams.firsts + 1; s < streams.count; ++s) pull_stream(s);
  }

  // The rest serves the functions above.

  KOKKOS_FUNCTION T* values(int stream) const { return first_value + stream * slot_size; }
  KOKKOS_FUNCTION T* sums(int stream) const { return first_sum + stream * slot_size; }
  KOKKOS_FUNCTION T* cotangents(int stream) const { return values(2 * streams.count + stream); }
  KOKKOS_FUNCTION T* second_slopes() const { return values(3 * streams.count); }
  KOKKOS_FUNCTION T* third_slopes() const { return values(3 * streams.count + 1); }

  KOKKOS_FUNCTION T share(const Summand& summand) const {
    const double* scale = net.input_scale;
    return static_cast<T>(streams.unit(summand.sum, scale) /
                          (streams.unit(summand.left, scale) * streams.unit(summand.right, scale)));
  }

  template <Activation Kind>
  KOKKOS_FUNCTION void activate_values() const {
    T* const a = first_value;
    T* const z = first_sum;
    if (a == z) {
      each_of(crew, size, [=](Index i) { a[i] = activation_jet<Kind>(a[i]).value; });
    } else if (streams.count == 1) {
      each_of(crew, size, [=](Index i) {
        const Jet<T> jet = activation_jet<Kind>(z[i]);
        a[i] = jet.value;
        z[i] = jet.first;
      });
    } else {
      T* const second = second_slopes();
      T* const third = third_slopes();
      each_of(crew, size, [=](Index i) {
        const Jet<T> jet = activation_jet<Kind>(z[i]);
        a[i] = jet.value;
        z[i] = jet.first;
        second[i] = jet.second;
        third[i] = jet.third;
      });
    }
  }

  KOKKOS_FUNCTION void pull_stream(int stream) const {
    T* const d = cotangents(0);
    T* const own = cotangents(stream);
    const T* slope = first_sum;
    const T* second = second_slopes();
    const T* z = sums(stream);
    each_of(crew, size, [=](Index i) {
      d[i] += second[i] * own[i] * z[i];
      own[i] *= slope[i];
    });
  }

  KOKKOS_FUNCTION void pull_summand(const Summand& summand) const {
    T* const d = cotangents(0);
    T* const d_left = cotangents(summand.left);
    T* const d_right = cotangents(summand.right);
    const T* d_sum = cotangents(summand.sum);
    const T* second = second_slopes();
    const T* third = third_slopes();
    const T* left = sums(summand.left);
    const T* right = sums(summand.right);
    const T factor = share(summand);
    // The two streams may be one, and then both stores must give the whole sum.
    const T times = summand.left == summand.right ? 2 : 1;
    each_of(crew, size, [=](Index i) {
      const T pull = factor * d_sum[i];
      d[i] += pull * third[i] * left[i] * right[i];
      const T to_left = d_left[i] + times * pull * second[i] * right[i];
      const T to_right = d_right[i] + times * pull * second[i] * left[i];
      d_left[i] = to_left;
      d_right[i] = to_right;
    });
  }
};

}  // namespace talweg::detail
