#pragma once

// Plans how arrays travel between the ranks that hold their elements and the openers, which are the
// ranks that have the file open.
//
// An array is cut into stretches. Each opener has consecutive stretches, and reads or writes one in
// each round, in a single call. It exchanges messages only with the ranks that hold a part of it.

#include <map>
#include <vector>

#include "checkpoint/packer.hpp"
#include "comm/letters.hpp"

namespace talweg::detail {

/// The division of an array among the openers.
struct Stretches {
  std::int64_t total;  ///< the array's elements
  std::int64_t each;   ///< the elements of a stretch
  int openers;
  int first_opener;  ///< who has the first stretch, so that short arrays have different openers

  std::int64_t count() const { return divide_up(total, each); }
  std::int64_t rounds() const { return divide_up(count(), openers); }
  Interval at(std::int64_t k) const { return {k * each, std::min(total, (k + 1) * each)}; }
  int opener_of(std::int64_t k) const {
    return static_cast<int>((first_opener + k / rounds()) % openers);
  }
};

/// The runs of a stretch that some rank holds, in the order of its message. It has four words for
/// each set of equal runs at equal distances: the first one's start, their length, their number and
/// that distance.
using Pattern = std::vector<std::int64_t>;

/// What this rank does in one round.
struct Round {
  /// A stretch of which this rank holds `count` elements.
  struct Call {
    int opener;
    Interval stretch;
    std::int64_t count;
  };

  /// The ranks that hold the same `count` elements of this rank's stretch. Only a load has several.
  struct Callers {
    std::vector<int> ranks;
    std::int64_t count;
  };

  std::vector<Call> calls;
  Interval stretch{0, 0};  ///< what this rank reads or writes as an opener
  std::map<Pattern, Callers> callers;
};

/// The rounds in which this rank takes part, by their numbers. It serves every array of one layout.
using Route = std::map<std::int64_t, Round>;

/// An array that stands for all that are laid out alike on every rank.
struct SpreadArray {
  Share own;  ///< the patches that this rank sends or receives; the window is ignored
  Stretches stretches;
};

/// Returns a route for each layout. Collective.
std::vector<Route> plan_routes(const Comm& comm, const std::vector<SpreadArray>& layouts);

/// Copies the runs of `pattern` between a message and the buffer of the whole stretch.
void copy_runs(const Pattern& pattern, ScalarType type, void* message, void* stretch,
               bool into_stretch);

}  // namespace talweg::detail
