#pragma once

#include <functional>
#include <optional>
#include <string>

#include "comm/comm.hpp"
#include "core/errors.hpp"

namespace talweg::detail {

/// If any rank passes an error, throws the lowest such rank's error on every rank. With `name_rank`
/// and several ranks, the message starts with that rank's number. Collective.
void throw_on_all_ranks(const Comm& comm, const std::optional<Error>& error, bool name_rank = true);

/// Runs `work`, which must make no collective call. If `work` throws on any rank, this function
/// throws on every rank. Collective.
template <class Work>
void collectively(const Comm& comm, const Work& work) {
  std::optional<Error> error;
  try {
    work();
  } catch (...) {
    error = current_error();
  }
  throw_on_all_ranks(comm, error);
}

/// Rethrows the exception being handled, for `or_abort`.
[[noreturn]] void rethrow_to_caller(const Comm& comm, bool was_shared);

/// Runs `work`, which is a whole collective call. Checks of the arguments fail on all ranks alike,
/// and large allocations are made `collectively`. Any other failure reaches this rank alone, and
/// becomes an error with the code `communication`, which tells the caller to abort.
template <class Work>
decltype(auto) or_abort(const Comm& comm, const Work& work) {
  const std::int64_t before = comm.shared_errors;
  try {
    return work();
  } catch (...) {
    rethrow_to_caller(comm, comm.shared_errors != before);
  }
}

/// Prevents a mistake on one rank from leaving the other ranks waiting in MPI. It stores errors
/// from local calls, and throws them on all ranks at the start of the next collective call. It also
/// checks there, by comparing hashes, that the ranks are making the same call.
class Agreement {
 public:
  /// Returns the facts that went into the handshake's hash, as lines of "subject<tab>fact". If the
  /// hashes differ, the ranks compare these lines to name the difference in the error message.
  using Describe = std::function<std::string()>;

  explicit Agreement(const Comm& comm) : comm_(comm) {}

  /// Runs `work`, which is not collective. If there is only one rank, an error is thrown at once.
  /// Otherwise the first error is stored until the next collective call.
  template <class Work>
  void locally(const Work& work) {
    try {
      work();
    } catch (...) {
      if (comm_.size() == 1) throw current_error();
      if (!held_) held_ = current_error();
    }
  }

  /// Opens a collective call with one small allreduce, and returns the merged handshake.
  Handshake exchange(const Handshake& handshake) const;

  /// Call this with the result of `exchange`. Throws on every rank if any rank has a stored error,
  /// or if the ranks' hashes differ.
  void enforce(const Handshake& merged, const Describe& describe);

 private:
  const Comm& comm_;
  std::optional<Error> held_;
};

}  // namespace talweg::detail
