#include "comm/agreement.hpp"

#include <map>
#include <utility>

namespace talweg::detail {
namespace {

/// Broadcasts the error of rank `root`, and throws it on every rank.
[[noreturn]] void raise_from(const Comm& comm, int root, const std::optional<Error>& error,
                             bool name_rank) {
  ErrorCode code = error ? error->code() : ErrorCode::internal;
  std::string text(error ? reason(*error) : "");
  comm.broadcast(&code, sizeof code, root);
  comm.broadcast(text, root);
  ++comm.shared_errors;
  fail(code, name_rank && comm.size() > 1 ? concat("rank ", root, ": ") : "", text);
}

Handshake with_failure(Handshake handshake, const Comm& comm, bool failed) {
  if (failed) handshake.failed_rank = comm.rank();
  comm.exchange(handshake);
  return handshake;
}

using Fact = std::pair<std::string_view, std::string_view>;

std::vector<Fact> facts_in(std::string_view description) {
  std::vector<Fact> facts;
  for (const std::string_view line : split(description, '\n')) {
    const std::size_t tab = line.find('\t');
    facts.emplace_back(line.substr(0, tab), line.substr(tab + 1));
  }
  return facts;
}

/// Returns an error that describes the first difference between this rank's facts and rank 0's, if
/// there is a difference.
std::optional<Error> first_difference(const std::vector<Fact>& root, const std::vector<Fact>& own,
                                      int rank) {
  const auto disagreement = [](const auto&... parts) {
    return make_error(ErrorCode::ranks_disagree, "the ranks disagree: ", parts...,
                      ". Nothing was changed.");
  };
  const std::map<std::string_view, std::string_view> on_root(root.begin(), root.end());
  const std::map<std::string_view, std::string_view> here(own.begin(), own.end());
  const auto extra = std::find_if(own.begin(), own.end(),
                                  [&](const Fact& fact) { return on_root.count(fact.first) == 0; });
  const std::string surplus =
      extra == own.end() ? "" : concat(extra->first, " is on rank ", rank, " but not on rank 0");
  for (const auto& [subject, fact] : root) {
    const auto found = here.find(subject);
    if (found == here.end()) {
      return disagreement(subject, " is on rank 0 but not on rank ", rank,
                          surplus.empty() ? "" : ", and ", surplus);
    }
    if (found->second != fact) {
      return disagreement(subject, " is ", fact, " on rank 0 and ", found->second, " on rank ",
                          rank);
    }
  }
  return surplus.empty() ? std::nullopt : std::optional(disagreement(surplus));
}

[[noreturn]] void raise_difference(const Comm& comm, const std::string& own) {
  std::string root = own;
  comm.broadcast(root, 0);
  throw_on_all_ranks(comm, first_difference(facts_in(root), facts_in(own), comm.rank()), false);
  fail(ErrorCode::ranks_disagree, "the ranks disagree");
}

}  // namespace

void throw_on_all_ranks(const Comm& comm, const std::optional<Error>& error, bool name_rank) {
  const int first = with_failure({}, comm, error.has_value()).failed_rank;
  if (first != Handshake::nobody) raise_from(comm, first, error, name_rank);
}

void rethrow_to_caller(const Comm& comm, bool was_shared) {
  if (comm.size() == 1) throw;
  try {
    throw;
  } catch (const Error& error) {
    if (was_shared ||
        (error.code() != ErrorCode::out_of_memory && error.code() != ErrorCode::internal))
      throw;
  } catch (...) {  // the ranks share nothing but an Error
  }
  fail(ErrorCode::communication, "rank ", comm.rank(), ": ", reason(current_error()), call_abort);
}

Handshake Agreement::exchange(const Handshake& handshake) const {
  return with_failure(handshake, comm_, held_.has_value());
}

void Agreement::enforce(const Handshake& merged, const Describe& describe) {
  if (merged.failed_rank != Handshake::nobody) {
    raise_from(comm_, merged.failed_rank, std::exchange(held_, std::nullopt), true);
  }
  if ((merged.flags & Handshake::hashes_differ) != 0) raise_difference(comm_, describe());
}

}  // namespace talweg::detail
