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

/// The state that a method keeps for one parameter between updates.
struct State {
  /// The state arrays, under the names that `state_names` returns. Each has the parameter's shape,
  /// and must be zero before the first update.
  std::map<std::string, Tensor> arrays;
  std::int64_t step = 0;  ///< the number of updates so far; each call adds one
  double scalar = 1;      ///< NAdam's running product of momentum factors
};

/// The names of the arrays that a State needs for these options, such as {"square_avg",
/// "acc_delta"}.
std::vector<std::string> state_names(const Options& options);

/// Updates several parameters with the method that `options` names, in one launch per type.
/// A parameter whose gradient is `{}` is left alone. A call that fails changes nothing.
void update(const Execution& execution, const std::vector<Tensor>& values,
            const std::vector<Tensor>& gradients, std::vector<State>& states,
            const Options& options);

/// A function object that calls `update` with a fixed method.
struct Function {
  const char* method;  ///< the method's name, as in the option `method=`

  /// Updates one parameter.
  void operator()(const Execution& execution, const Tensor& values, const Tensor& gradient,
                  State& state, const Options& options = {}) const;

  /// Updates several parameters.
  void operator()(const Execution& execution, const std::vector<Tensor>& values,
                  const std::vector<Tensor>& gradients, std::vector<State>& states,
                  const Options& options = {}) const;
};

inline constexpr Function sgd{"sgd"};            ///< `update` with `method=sgd`
inline constexpr Function adam{"adam"};          ///< `update` with `method=adam`
inline constexpr Function adamw{"adamw"};        ///< `update` with `method=adamw`
inline constexpr Function adamax{"adamax"};      ///< `update` with `method=adamax`
inline constexpr Function nadam{"nadam"};        ///< `update` with `method=nadam`
inline constexpr Function radam{"radam"};        ///< `update` with `method=radam`
inline constexpr Function adagrad{"adagrad"};    ///< `update` with `method=adagrad`
inline constexpr Function adadelta{"adadelta"};  ///< `update` with `method=adadelta`
inline constexpr Function rmsprop{"rmsprop"};    ///< `update` with `method=rmsprop`
inline constexpr Function rprop{"rprop"};        ///< `update` with `method=rprop`
inline constexpr Function lars{"lars"};          ///< `update` with `method=lars`
inline constexpr Function lamb{"lamb"};          ///< `update` with `method=lamb`
inline constexpr Function lion{"lion"};          ///< `update` with `method=lion`

}  // namespace talweg::functional
