#pragma once

#include <algorithm>
#include <map>
#include <string>
#include <vector>

#include <talweg/options.hpp>

namespace test {

/// The methods that end by themselves.
inline const std::vector<std::string> solvers{"lbfgs", "newton", "gauss_newton", "mma", "sqp"};

/// The methods that step on any gradients. The solvers need an objective to match, and other
/// methods take rows, so they have suites of their own.
inline std::vector<std::string> gradient_methods() {
  std::vector<std::string> names = talweg::method_names();
  std::vector<std::string> others = solvers;
  others.emplace_back("sr");
  for (const std::string& other : others) names.erase(std::find(names.begin(), names.end(), other));
  return names;
}

/// For each method with blocks, options under which a few steps on small tensors reach blocks with
/// remainders, refreshes and delayed roots.
inline const std::map<std::string, std::string> matrix_methods{
    {"shampoo", "block_size=4 precondition_frequency=2 eps=1e-4 momentum=0.5"},
    {"kl_shampoo",
     "block_size=6 merge_dims=true precondition_frequency=1 precondition_delay=2 eps=1e-4"},
    {"soap", "block_size=5 precondition_frequency=2 start_preconditioning_step=1 basis=qr"},
    {"lingvo_shampoo",
     "block_size=3 block_partition_threshold_size=4 start_preconditioning_steps=1 momentum=0.5 "
     "matrix_epsilon=1e-2"},
    {"muon", ""}};

/// "method=NAME", and those.
inline std::string exercising(const std::string& method) {
  if (method == "kfac") return "method=kfac burn_in_steps=1 inverse_period=2 damping=0.1 ";
  const auto found = matrix_methods.find(method);
  return "method=" + method + " " + (found != matrix_methods.end() ? found->second + " " : "");
}

}  // namespace test
