#pragma once

#include <functional>
#include <optional>
#include <string>

#include "comm/comm.hpp"
#include "core/errors.hpp"

namespace talweg::detail {

/// Throws, on every rank, the error of the lowest rank that has one. Collective.
void raise_together(const Comm& comm, const std::optional<Error>& error, bool name_rank = true);

/// Runs `work`, which makes no collective call, and throws on every rank if it fails on any.
template <class Work>
void collectively(const Comm& comm, const Work& work) {
  std::optional<Error> error;
  try {
    work();
  } catch (...) {
    error = current_error();
  }
  raise_together(comm, error);
}

/// Keeps one rank's mistake from leaving the others waiting.
class Agreement {
 public:
  /// What the hash in a handshake stands for, as lines of "subject<tab>fact".
  using Describe = std::function<std::string()>;

  explicit Agreement(const Comm& comm) : comm_(comm) {}

  /// Runs a call that is not collective. Its error is thrown at once on one rank, and otherwise
  /// held for the next collective call.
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

  /// Follows `exchange`. Throws on every rank if one holds an error, or if hashes differ.
  void enforce(const Handshake& merged, const Describe& describe);

 private:
  const Comm& comm_;
  std::optional<Error> held_;
};

}  // namespace talweg::detail
