#pragma once

#include <array>
#include <optional>

#include "comm/publisher.hpp"
#include "comm/reducer.hpp"
#include "step/context.hpp"

namespace talweg::detail {

/// Carries one kind of product between a solver's state vectors and the caller. The caller works on
/// those vectors themselves, unless they are sharded.
class ProductExchange {
 public:
  /// With `reduces`, the ranks' results are combined as their gradients are. Building is local.
  ProductExchange(const Context& context, const OptimizerOptions& options,
                  Solver::RequestVectors vectors, bool reduces);

  const RequestArrays& arrays() const { return arrays_; }

  /// Gives every rank the whole direction of each sharded parameter. Collective.
  void show_direction();

  /// Brings the caller's result into the solver's vector. Collective.
  void collect_result(const StepInputs& inputs);

 private:
  /// The sum over one communicator, and the copies of it back into the results.
  struct Sum {
    Sum(const Executor& executor, const Comm& comm, Reducer::Setup setup)
        : reducer(executor, comm, std::move(setup)), unpackers(reducer.unpackers()) {}

    Reducer reducer;
    std::vector<std::pair<Copier, std::vector<Part>>> unpackers;
  };

  const Context& context_;
  bool takes_mean_;
  RequestArrays arrays_;
  std::vector<Copier> out_of_shards_, into_shards_;
  std::optional<Publisher> publisher_;
  std::optional<Sum> replicated_, spread_;
};

}  // namespace talweg::detail
