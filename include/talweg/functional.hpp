#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include <talweg/error.hpp>
#include <talweg/kokkos.hpp>
#include <talweg/options.hpp>

/// The element-wise methods without an Optimizer: the caller owns the state and passes it in.
/// They run the Optimizer's kernels, on one process, with no guard against NaN.
namespace talweg::functional {

/// A method's memory of one parameter.
struct State {
  /// By the names that `state_names` gives; shaped like the parameter, and zero at first.
  std::map<std::string, Tensor> arrays;
  std::int64_t step = 0;  ///< updates so far; each call adds one
  double scalar = 1;      ///< NAdam's running product of momentum factors
};

/// The arrays that `options` needs in a State, such as {"square_avg", "acc_delta"}.
std::vector<std::string> state_names(const Options& options);

/// Updates several parameters with the method that `options` names, in one launch per type.
/// A parameter whose gradient is `{}` is left alone. A call that fails changes nothing.
void update(const Execution& execution, const std::vector<Tensor>& values,
            const std::vector<Tensor>& gradients, std::vector<State>& states,
            const Options& options);

/// One method, as a function.
struct Function {
  const char* method;

  /// Updates one parameter.
  void operator()(const Execution& execution, const Tensor& values, const Tensor& gradient,
                  State& state, const Options& options = {}) const;

  /// Updates several.
  void operator()(const Execution& execution, const std::vector<Tensor>& values,
                  const std::vector<Tensor>& gradients, std::vector<State>& states,
                  const Options& options = {}) const;
};

inline constexpr Function sgd{"sgd"};
inline constexpr Function adam{"adam"};
inline constexpr Function adamw{"adamw"};
inline constexpr Function adamax{"adamax"};
inline constexpr Function nadam{"nadam"};
inline constexpr Function radam{"radam"};
inline constexpr Function adagrad{"adagrad"};
inline constexpr Function adadelta{"adadelta"};
inline constexpr Function rmsprop{"rmsprop"};
inline constexpr Function rprop{"rprop"};
inline constexpr Function lars{"lars"};
inline constexpr Function lamb{"lamb"};
inline constexpr Function lion{"lion"};

}  // namespace talweg::functional
