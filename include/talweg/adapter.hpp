#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <talweg/optimizer.hpp>

namespace talweg {

/// Connects an optimizer to a framework such as PyTorch, whose users may change the parameters and
/// the state at any time, and whose gradients lie elsewhere at every step. A simulation code has no
/// need of it. The optimizer must outlive it.
class Adapter {
 public:
  /// Names of parameters.
  using Names = std::vector<std::string>;

  /// Arrays by their names.
  using Views = std::map<std::string, Tensor>;

  /// The parameters whose views no longer match their state.
  struct Outdated {
    Names gone;    ///< they have views, and no longer a state
    Names hidden;  ///< they have a state, and lack its views
  };

  /// It takes no parameter over until `arrange`.
  explicit Adapter(Optimizer& optimizer);
  ~Adapter();
  Adapter(const Adapter&) = delete;
  Adapter& operator=(const Adapter&) = delete;

  /// Gives all parameters an order, and says which strides their gradients have.
  void arrange(const Names& names, const std::vector<std::vector<std::int64_t>>& strides);

  /// Takes a step, with the gradients at those addresses, in that order. A parameter without one
  /// stays as it is. The gradients may be freed afterwards. Collective.
  StepReport step(const std::vector<std::optional<std::uintptr_t>>& addresses,
                  std::optional<double> objective);

  /// Exchanges the counters with their views.
  Outdated catch_up();

  /// Makes every state exist and be complete. Collective.
  void settle();

  /// Writable views of a settled state, which keep it alive. An array that lies in several pieces
  /// has a view for each, named like "exp_avg@0,256".
  Views show(const std::string& name);

  /// Gives these parameters fresh state, in other memory than their views have.
  void forget(const Names& names);

  /// A parameter's bounds, weights and scales.
  Views settings(const std::string& name);

  /// Takes a parameter out. Call `arrange` again afterwards.
  void remove(const std::string& name);

  /// Takes those extras out.
  void remove_extras(const Names& names);

  /// Sets the optimizer's step count.
  void continue_from(std::int64_t step);

 private:
  struct Shown;
  struct Place;

  Optimizer* optimizer_;
  std::map<std::string, std::shared_ptr<Shown>> shown_;
  std::vector<Place> order_;
};

}  // namespace talweg
