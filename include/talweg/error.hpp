#pragma once

#include <stdexcept>
#include <string>

namespace talweg {

/// Why a call failed. The C API returns the same numbers. Codes may be added, but are never removed
/// or renumbered.
enum class ErrorCode : int {
  invalid_argument = 1,       ///< a name, array or number that the call cannot take
  invalid_option = 2,         ///< an unknown key, or a value that is malformed or out of range
  nonfinite_gradient = 3,     ///< a NaN or Inf gradient under `nonfinite=error`
  ranks_disagree = 4,         ///< ranks differ in call, parameters or options
  io = 5,                     ///< a file could not be opened, written or renamed
  checkpoint_mismatch = 6,    ///< an undamaged checkpoint that does not match this optimizer
  checkpoint_damaged = 7,     ///< not a checkpoint, or one that fails its checksums
  out_of_memory = 8,          ///< an allocation failed
  unavailable = 9,            ///< needs a library that is not built in or not initialized
  communication = 10,         ///< a failure that other ranks may not know of: call MPI_Abort
  internal = 11,              ///< any other failure
  factorization_failed = 12,  ///< matrix roots or inverses keep failing to compute
};

/// The exception that Talweg throws. Its text says what failed, where, and what to do.
class Error : public std::runtime_error {
 public:
  /// `what()` gives the message.
  Error(ErrorCode code, const std::string& message) : std::runtime_error(message), code_(code) {}

  /// The kind of failure, for a program to act on.
  ErrorCode code() const noexcept { return code_; }

 private:
  ErrorCode code_;
};

}  // namespace talweg
