#pragma once

#include "core/option_struct.hpp"

namespace talweg::detail {

/// The options that belong to a whole optimizer, and not to a parameter.
struct OptimizerOptions : OptionStruct {
  enum class NonFinite { error, skip, ignore, back_off };
  enum class Reduction { mean, sum, none };
  enum class ObjectiveReduction { as_gradients, mean, sum, none };
  enum class DenseLibrary { vendor, portable };
  enum class CheckpointIo { parallel, root };
  enum class Memory { host, device };

  static constexpr std::int64_t default_bucket_bytes = 1 << 22;

  using OptionStruct::OptionStruct;
  NonFinite nonfinite = declare(
      Option::choice("nonfinite", {"error", "skip", "ignore", "back_off"},
                     "What a NaN, Inf or overflowing gradient does; `ignore` saves a read of the "
                     "gradients, and `back_off` is `error` except at a solver's trial point"));
  std::string log = declare_text(Option::text("log", {"none", "stdout", "a path that ends in .csv"},
                                              "Where rank 0 writes a line for each iteration")
                                     .setup());
  double gradient_scale = declare(
      Option::real("gradient_scale", 1, positive, "Multiplies every gradient, before clipping"));
  double clip_norm =
      declare(Option::real("clip_norm", 0, non_negative,
                           "Scale the gradients down to this global 2-norm; 0 turns it off"));
  Reduction gradient_reduction =
      declare(Option::choice("gradient_reduction", {"mean", "sum", "none"},
                             "How ranks' gradients combine; `mean` is by sample weight")
                  .setup());
  ObjectiveReduction objective_reduction =
      declare(Option::choice(
                  "objective_reduction", {"auto", "mean", "sum", "none"},
                  "How ranks' objectives combine; `auto` is as the gradients, `none` is rank 0's")
                  .setup());
  bool reproducible =
      declare(Option::flag("reproducible", false,
                           "Sum norms exactly, so that no rank or thread count shows in them")
                  .setup());
  bool shard_state =
      declare(Option::flag("shard_state", false,
                           "Keep 1/P of the state of replicated parameters on each rank")
                  .setup());
  std::int64_t period = declare(
      Option::integer("period", 0, non_negative,
                      "Take local steps, and average the replicas this often; 0 turns it off")
          .setup());
  std::int64_t local_after =
      declare(Option::integer("local_after", 0, non_negative,
                              "With `period`, the steps that first use averaged gradients")
                  .setup());
  std::int64_t bucket_bytes = declare(
      Option::integer(
          "bucket_bytes", default_bucket_bytes, {8, 1 << 30},
          "The longest message of gradients; with `shard_state`, the default grows with the ranks")
          .setup());
  bool gpu_aware_mpi = declare(
      Option::flag("gpu_aware_mpi", false, "Hand MPI device memory, without a copy on the host")
          .setup());
  DenseLibrary dense_library =
      declare(Option::choice("dense_library", {"vendor", "portable"},
                             "Dense algebra by BLAS, LAPACK or the GPU vendor's libraries if built "
                             "in, or in Kokkos alone")
                  .setup());
  CheckpointIo checkpoint_io =
      declare(Option::choice("checkpoint_io", {"parallel", "root"},
                             "Whether all ranks open a checkpoint where they can, or rank 0 alone")
                  .setup());
  bool checkpoint_by_rank = declare(
      Option::flag("checkpoint_by_rank", true,
                   "Also save what differs between ranks, so that as many resume bit for bit")
          .setup());
  bool checkpoint_packed =
      declare(Option::flag("checkpoint_packed", true,
                           "Save small parameters end to end if there are more than 1,024 of them")
                  .setup());
  Memory memory = declare(
      Option::choice("memory", {"host", "device"},
                     "In the C API, where the arrays are; in C++ the execution space says so")
          .setup());

  bool wants_portable_algebra() const { return dense_library == DenseLibrary::portable; }
};

using NonFinite = OptimizerOptions::NonFinite;
using Reduction = OptimizerOptions::Reduction;

}  // namespace talweg::detail
