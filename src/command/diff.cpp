#include <cstring>
#include <iostream>
#include <limits>
#include <set>

#include "command/commands.hpp"
#include "core/assignments.hpp"

namespace talweg::command {
namespace {

using namespace detail;

using Facts = std::map<std::string, std::string>;

void add_facts(Facts& facts, const Record& record, const std::string& suffix) {
  for (const auto& [name, value] : record.attributes) {
    const std::string text = std::visit([](const auto& own) { return to_text(own); }, value);
    // These tell how a run came to its state, and are no part of it.
    if (name == "opening_options" || name == "objective") continue;
    if (name != "options") {
      facts[name + suffix] = text;
      continue;
    }
    for (const auto& [key, word] : Assignments(text)) facts[concat("option ", key, suffix)] = word;
  }
}

/// Everything in a checkpoint but the arrays' elements.
Facts facts_of(const Contents& contents) {
  Facts facts;
  add_facts(facts, contents.root, "");
  for (const auto& [name, record] : contents.parameters)
    add_facts(facts, record, concat(" of ", quote(name)));
  for (const auto& [name, record] : contents.shared)
    add_facts(facts, record, concat(" of the state of ", quote(name)));
  for_arrays(contents, [&](const ArrayName& name, const StoredArray& array) {
    facts[name.text()] = concat(array.shape, " of ", array.type);
  });
  return facts;
}

struct Gap {
  std::int64_t count = 0;
  double largest = 0;
};

/// Elements with the same bits are equal, even NaNs.
template <class T>
Gap compare(File& first, File& second, std::int64_t total, double tolerance) {
  constexpr std::int64_t longest = 1 << 19;
  Gap gap;
  std::vector<T> a(std::min(total, longest));
  std::vector<T> b(a.size());
  for (std::int64_t begin = 0; begin < total; begin += longest) {
    const Interval run{begin, std::min(total, begin + longest)};
    first.read(run, a.data());
    second.read(run, b.data());
    for (std::int64_t i = 0; i < run.size(); ++i) {
      // NOLINTNEXTLINE(bugprone-suspicious-memory-comparison): the bits are what counts
      if (std::memcmp(&a[i], &b[i], sizeof(T)) == 0) continue;
      auto distance = static_cast<double>(std::abs(static_cast<long double>(a[i]) - b[i]));
      if (std::isnan(distance)) distance = std::numeric_limits<double>::infinity();
      if (tolerance > 0 && distance <= tolerance) continue;
      gap = {gap.count + 1, std::max(gap.largest, distance)};
    }
  }
  return gap;
}

}  // namespace

ExitCode diff(const Arguments& arguments) {
  CheckpointReader readers[2] = {open_checkpoint(arguments.words[0]),
                                 open_checkpoint(arguments.words[1])};
  for (int k = 0; k < 2; ++k)
    with_context([&] { readers[k].verify(); }, [&] { return arguments.words[k]; });
  const Facts facts[2] = {facts_of(readers[0].contents()), facts_of(readers[1].contents())};

  Json items = Json::array();
  const auto report = [&](const std::string& subject, const std::string& line,
                          const Json& details) {
    items.push_back({{"subject", subject}});
    items.back().update(details);
    if (!arguments.json) std::cout << subject << ": " << line << "\n";
  };
  std::set<std::string> subjects;
  for (const Facts& some : facts) {
    for (const auto& [subject, fact] : some) subjects.insert(subject);
  }
  const auto fact = [&](int k, const std::string& subject) {
    return facts[k].count(subject) > 0 ? facts[k].at(subject) : "absent";
  };
  for (const std::string& subject : subjects) {
    if (fact(0, subject) == fact(1, subject)) continue;
    report(subject, concat(fact(0, subject), " and ", fact(1, subject)),
           {{"first", fact(0, subject)}, {"second", fact(1, subject)}});
  }
  for_arrays(readers[0].contents(), [&](const ArrayName& name, const StoredArray& array) {
    if (fact(0, name.text()) != fact(1, name.text())) return;
    for (CheckpointReader& reader : readers) reader.file()->select(name, array);
    const Gap gap = with_type(array.type, [&](auto zero) {
      return compare<decltype(zero)>(*readers[0].file(), *readers[1].file(), array.shape.count(),
                                     arguments.tolerance);
    });
    if (gap.count == 0) return;
    report(
        name.text(),
        concat(gap.count, " of ", array.shape.count(), " elements differ, by up to ", gap.largest),
        {{"count", gap.count}, {"largest", gap.largest}});
  });
  if (arguments.json) print_json({{"same", items.empty()}, {"differences", items}});
  return items.empty() ? fine : damaged_or_different;
}

}  // namespace talweg::command
