#pragma once

#include <cstdint>
#include <string_view>

#include <talweg/distribution.hpp>
#include <talweg/error.hpp>
#include <talweg/kokkos.hpp>
#include <talweg/options.hpp>

// Stateless random numbers. A value depends only on the seed and its global index, so a tensor that
// is filled in pieces, on any ranks, threads and layouts, equals one that is filled whole. Nothing
// here communicates, so an error is thrown at once. Each call waits for its kernels.

namespace talweg {

/// A seed of two signed 32-bit integers. They are stored in 64 bits so that a value out of range
/// causes an error instead of being truncated.
struct Seed {
  std::int64_t first = 0;   ///< the option `seed0`
  std::int64_t second = 0;  ///< the option `seed1`
};

/// Derives from `seed` an independent seed for each `name`, such as a parameter's name.
Seed derive_seed(const Seed& seed, std::string_view name);

/// Fills `tensor` as the options say: `distribution=`, `seed0=`, `seed1=`, and the options in
/// docs/random.md. `part` says which part of a global array the tensor is. With Indexed, a row's id
/// is used as its global row number.
void fill_random(const Execution& execution, const Tensor& tensor, const Options& options,
                 const Distribution& part = {});

/// Like the overload above, with `seed0` and `seed1` taken from `seed`.
void fill_random(const Execution& execution, const Tensor& tensor, const Seed& seed,
                 const Options& options, const Distribution& part = {});

/// Draws classes with probabilities softmax(logits), independently for each row.
///
/// `logits` has shape (rows, classes), and a logit of −Inf rules its class out. `classes` holds
/// integers, and has shape (rows) or (rows, draws). `part` says which part of a global array
/// `classes` is, as in `fill_random`.
void draw_categorical(const Execution& execution, const Tensor& classes, const Tensor& logits,
                      const Seed& seed, const Distribution& part = {});

}  // namespace talweg
