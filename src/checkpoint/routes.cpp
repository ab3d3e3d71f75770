#include "checkpoint/routes.hpp"

#include <cstring>
#include <set>

#include "comm/agreement.hpp"

namespace talweg::detail {
namespace {

/// Starts count from the beginning of the share's window.
Pattern pattern_of(const Share& share) {
  Pattern pattern;
  Packer::for_runs(share, [&](Interval run) {
    const std::int64_t start = run.begin - share.window.begin;
    if (!pattern.empty()) {
      std::int64_t* last = &pattern[pattern.size() - 4];
      if (last[2] == 1) last[3] = start - last[0];
      if (last[1] == run.size() && start == last[0] + last[2] * last[3]) {
        ++last[2];
        return;
      }
    }
    pattern.insert(pattern.end(), {start, run.size(), 1, 0});
  });
  return pattern;
}

std::int64_t elements_in(const Pattern& pattern) {
  std::int64_t count = 0;
  for (std::size_t at = 0; at < pattern.size(); at += 4) count += pattern[at + 1] * pattern[at + 2];
  return count;
}

/// The stretches in which this rank may hold elements.
std::set<std::int64_t> stretches_near(const SpreadArray& layout) {
  std::set<std::int64_t> near;
  const std::int64_t each = layout.stretches.each;
  for (const Patch* patch = layout.own.begin; patch != layout.own.end; ++patch) {
    const Interval span = span_of(layout.own.array, *patch);
    for (std::int64_t k = span.begin / each; k * each < span.end; ++k) near.insert(k);
  }
  return near;
}

/// Adds this rank's calls to the route, and tells each opener of them: the layout's number, the
/// stretch's number, the length of the pattern, and the pattern.
void plan_calls(const SpreadArray& layout, std::int64_t number, int rank, Route& route,
                Letters& letters) {
  const Stretches& stretches = layout.stretches;
  for (const std::int64_t k : stretches_near(layout)) {
    const Pattern pattern =
        pattern_of({layout.own.array, layout.own.begin, layout.own.end, stretches.at(k)});
    if (pattern.empty()) continue;
    route[k % stretches.rounds()].calls.push_back(
        {stretches.opener_of(k), stretches.at(k), elements_in(pattern)});
    std::vector<std::int64_t>& words = letters[stretches.opener_of(k)];
    words.insert(words.end(), {number, k, length(pattern)});
    words.insert(words.end(), pattern.begin(), pattern.end());
  }
  // Ranks start with different openers, so that they do not all queue at one.
  for (auto& numbered : route) {
    std::vector<Round::Call>& calls = numbered.second.calls;
    if (!calls.empty())
      std::rotate(calls.begin(), calls.begin() + rank % length(calls), calls.end());
  }
}

}  // namespace

std::vector<Route> plan_routes(const Comm& comm, const std::vector<SpreadArray>& layouts) {
  std::vector<Route> routes(layouts.size());
  if (layouts.empty()) return routes;
  Letters letters;
  collectively(comm, [&] {
    for (std::int64_t i = 0; i < length(layouts); ++i)
      plan_calls(layouts[i], i, comm.rank(), routes[i], letters);
  });
  letters = deliver(comm, std::move(letters));
  collectively(comm, [&] {
    for (; !letters.empty(); letters.erase(letters.begin())) {
      const auto& [rank, letter] = *letters.begin();
      for (auto words = letter.begin(); words != letter.end(); words += 3 + words[2]) {
        const Stretches& stretches = layouts[words[0]].stretches;
        Round& round = routes[words[0]][words[1] % stretches.rounds()];
        round.stretch = stretches.at(words[1]);
        const auto place = round.callers.try_emplace({words + 3, words + 3 + words[2]}).first;
        place->second.ranks.push_back(rank);
        place->second.count = elements_in(place->first);
      }
    }
  });
  return routes;
}

void copy_runs(const Pattern& pattern, ScalarType type, void* message, void* stretch,
               bool into_stretch) {
  for (std::size_t at = 0; at < pattern.size(); at += 4) {
    const std::int64_t* runs = &pattern[at];
    for (std::int64_t k = 0; k < runs[2]; ++k) {
      void* place = advance(stretch, type, runs[0] + k * runs[3]);
      std::memcpy(into_stretch ? place : message, into_stretch ? message : place,
                  runs[1] * size_of(type));
      message = advance(message, type, runs[1]);
    }
  }
}

}  // namespace talweg::detail
