#pragma once

#include "methods/matrix/options.hpp"

namespace talweg::detail {

/// The options that Shampoo, KL-Shampoo and SOAP share.
class FamilyOptions : public OptionStruct {
 public:
  /// The defaults in which the three methods differ.
  struct Defaults {
    double beta2, eps;
    std::string_view graft;
  };

  enum class Graft { none, sgd, adagrad, rmsprop, adam };
  enum class Axes { all, first, last, shortest, longest };
  enum class Precision { of_parameter, always_double };

  FamilyOptions(const Settings* settings, OptionTable* table, const Defaults& defaults)
      : OptionStruct(settings, table), defaults_(defaults) {}

 private:
  Defaults defaults_;  // declared first, because the options below read it

 public:
  double lr = declare(option::lr(1e-3));
  double beta1 = declare(option::beta1());
  double beta2 = declare(
      Option::real("beta2", defaults_.beta2, {0, 1, false}, "Decay of the factors; 1 sums them"));
  double eps =
      declare(Option::real("eps", defaults_.eps, positive, "Added to each factor's diagonal"));
  bool bias_correction = declare(
      Option::flag("bias_correction", true, "Correct the averages for their start at zero"));
  double weight_decay = declare(option::weight_decay());
  bool decoupled_weight_decay = declare(option::decoupled_weight_decay(true));
  double momentum = declare(option::momentum());
  double dampening = declare(
      Option::real("dampening", 0, below_one, "The share of a direction that momentum leaves out"));
  bool nesterov = declare(option::nesterov());
  Graft graft = declare(option::graft(defaults_.graft));
  double graft_beta2 = declare(
      Option::real("graft_beta2", 0.999, {0, 1, false}, "Decay of the graft's second moment"));
  double graft_eps =
      declare(Option::real("graft_eps", 1e-8, positive, "Keeps the graft's denominator from zero"));
  std::int64_t block_size = declare(
      Option::integer("block_size", 1024, {1}, "Every axis is cut this often").structural());
  bool merge_dims =
      declare(Option::flag("merge_dims", false, "First merge neighbouring axes, up to `block_size`")
                  .structural());
  Axes precondition_axes =
      declare(Option::choice("precondition_axes", {"all", "first", "last", "shortest", "longest"},
                             "Which of a block's axes have a factor")
                  .structural());
  Precision factor_precision = declare(Option::choice("factor_precision", {"parameter", "double"},
                                                      "The type of a block's state and arithmetic")
                                           .structural());
  std::int64_t precondition_frequency = declare(
      Option::integer("precondition_frequency", 10, {1}, "Steps from one refresh to the next"));
  std::int64_t factor_frequency = declare(
      Option::integer("factor_frequency", 1, {1},
                      "Steps from one update of the factors to the next, after the first refresh"));
  std::int64_t start_preconditioning_step =
      declare(Option::integer("start_preconditioning_step", -1, {-1},
                              "The step of the first refresh; -1 means `precondition_frequency`"));
  double refresh_tolerance = declare(Option::real(
      "refresh_tolerance", 0, below_one,
      "Keep a basis that leaves at most this share of a factor's norm off the diagonal"));
  std::int64_t precondition_delay = declare(option::precondition_delay());
  std::int64_t max_root_failures = declare(option::max_root_failures());
  std::int64_t max_factor_dim = declare(option::max_factor_dim());
  ProductPrecision product_precision = declare(option::product_precision());
};

}  // namespace talweg::detail
