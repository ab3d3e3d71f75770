#pragma once

#include <talweg/gather.hpp>

#include "comm/agreement.hpp"
#include "core/executor.hpp"
#include "core/hash.hpp"

namespace talweg::detail {

/// The communicator, executor and error handling that a Gatherer or an Accumulator needs.
struct GatherRanks {
  GatherRanks(const Execution& execution, const Communicator& communicator)
      : comm(make_comm(communicator)), executor(execution), agreement(*comm) {}

  /// Opens a collective call, and returns the merged handshake. Throws on every rank if any rank
  /// has a stored error, or if the ranks differ in `call` or in `facts` (lines of
  /// "subject<tab>fact").
  Handshake agree(std::string_view call, const std::string& facts, Handshake handshake = {}) {
    const auto describe = [&] { return concat("the call\t", call, "\n", facts); };
    handshake.hash = Hash().text(describe()).value();
    handshake = agreement.exchange(handshake);
    agreement.enforce(handshake, describe);
    return handshake;
  }

  static std::string facts_of(const GatherOptions& options) {
    return concat("the fill value\t", options.pad ? to_text(*options.pad) : "not given",
                  "\nthe total\t", options.total ? to_text(*options.total) : "not given", "\n");
  }

  std::unique_ptr<Comm> comm;
  Executor executor;
  Agreement agreement;
};

}  // namespace talweg::detail
