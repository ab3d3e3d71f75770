#pragma once

#include <functional>

#include "comm/comm.hpp"
#include "network/passes.hpp"
#include "network/rows.hpp"
#include "problem/networks.hpp"

namespace talweg::detail {

/// Gives an optimizer what its method wants of a network: gradients, K-FAC's statistics too, or the
/// rows of a Jacobian. Without an optimizer, it fills the gradients.
class Trainer {
 public:
  Trainer(const Model& model, Passes& passes) : model_(model), passes_(passes), rows_(model) {}

  /// Declares the network to the optimizer at that address, and serves that one from now on.
  void join(const std::shared_ptr<Optimizer*>& address, const std::string& name,
            const Options& layer_options);

  /// Runs `work`. On several ranks, its error is held until the optimizer's next collective call.
  void locally(const std::function<void()>& work) const;

  /// Opens a collective call, and returns the optimizer's ranks, or null if there is no optimizer.
  const Comm* agree(std::string_view call) const;

  /// Whether the optimizer has updated the weights.
  bool has_trained() const { return optimizer() != nullptr && parameters_[0].step_count() > 0; }

  /// Says that the standardization is of this rank's points alone.
  void note_local_units() { has_local_units_ = true; }

  /// Runs a job whose arrays have been set, and returns this rank's objective. `if_not_finite` may
  /// throw an error that says why.
  double evaluate(Job job, LossTerm term, const std::function<void()>& if_not_finite);

 private:
  /// What the optimizer's next step reads.
  struct Wants {
    bool derivatives = true, statistics = false, rows = false;
    bool takes_mean = false;  ///< of the ranks' gradients
    bool skips_nonfinite = false;
    int ranks = 1;  ///< that share the points
  };

  Optimizer* optimizer() const;
  void declare_for_method();
  Wants ask(const Job& job);

  /// The factor of this rank's sum of losses, in its objective.
  double weigh(const Job& job, LossTerm term, const Wants& wants);

  /// Tells the optimizer of a term, so that its step can refuse a loss that does not fit.
  void note(const Job& job, LossTerm term, const Wants& wants, double loss) const;

  void record_factors(const Job& job, LossTerm term) const;

  const Model& model_;
  Passes& passes_;
  NetworkRows rows_;
  bool has_local_units_ = false, has_set_weight_ = false;

  std::weak_ptr<Optimizer*> address_;
  NetworkEvaluation* evaluation_ = nullptr;  ///< the optimizer's
  std::string name_;
  Options layer_options_;
  std::vector<Parameter> parameters_;  ///< each layer's weight, and then its bias
  std::vector<Layer> layers_;
};

}  // namespace talweg::detail
