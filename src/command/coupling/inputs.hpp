#pragma once

// The files and numbers that a step brings. Everything here is collective.

#include <set>

#include "command/coupling/freshness.hpp"
#include "command/coupling/standing.hpp"

namespace talweg::command {

/// Finds a step's inputs, and refuses those that are stale, incomplete or named twice. An input is
/// called by its `label`, such as "--gradient vp", and has a term for each shot.
class Inputs {
 public:
  using Texts = std::vector<std::string>;

  Inputs(const Run& run, const Standing& standing, std::optional<std::int64_t> shots);

  /// The step answers the point that has this file of parameters.
  void answer_point(const fs::path& parameters) { point_ = parameters; }

  /// Each term's file. With `may_be_old`, it need not have been written for this step.
  std::vector<Source> sources(const std::string& label, const Texts& texts,
                              bool may_be_old = false);

  void add_up(const std::string& label, const Texts& texts, const Field& field, const Slab& sum);
  double add_up(const std::string& label, const Texts& texts);

  /// A solver needs the same function at every step, so this throws if `count` has changed.
  void check_count(const std::string& label, std::int64_t count, std::string_view things);

  /// How many terms an input had when it was last read, or 0.
  std::int64_t last_count(const std::string& label) const;

  /// Says how many terms each input has had, unless all have had one.
  std::string describe_terms() const;

  /// Puts into `next` what the following step needs for these checks. It is for rank 0 alone.
  void hand_on(Progress& next) const;

 private:
  std::vector<Source> find(const std::string& label, const std::string& text, bool may_be_old);
  void check_terms(const std::string& label, std::int64_t count);

  const World& world_;
  const Method& method_;
  const Standing& standing_;
  std::optional<std::int64_t> shots_;
  fs::path point_;
  std::map<std::string, std::int64_t> counts_;
  std::map<std::string, std::int64_t> terms_;                 ///< of this step alone
  Freshness freshness_;                                       ///< on rank 0
  std::set<std::pair<std::uint64_t, std::string>> in_input_;  ///< on rank 0
};

}  // namespace talweg::command
