#include "command/coupling/deck.hpp"

#include "command/coupling/named_flags.hpp"
#include "command/formats/input_file.hpp"

namespace talweg::command {

std::string deck_name(const std::string& template_path) {
  const fs::path path = template_path;
  const std::string ending = lower_case(path.extension().string());
  return ending == ".template" || ending == ".tpl" ? path.stem() : path.filename();
}

/// All other bytes stay as they are.
std::string fill_template(const std::string& path, const Substitutes& substitutes) {
  constexpr std::int64_t longest_template = std::int64_t{256} << 20;
  const InputFile file(path);
  if (file.size() > longest_template)
    refuse("it is longer than the limit of ", longest_template, " bytes for a template");
  const std::string text = file.read(0, file.size());
  std::string deck;
  std::size_t done = 0;
  for (std::size_t open = 0; (open = text.find("{{", done)) != std::string::npos;) {
    while (open + 2 < text.size() && text[open + 2] == '{') ++open;  // the deck's own braces
    const std::size_t close = text.find_first_of("}\n", open);
    const auto refuse_here = [&](const auto&... parts) {
      refuse("line ", 1 + std::count(text.data(), text.data() + open, '\n'), " has ", parts...);
    };
    if (close == std::string::npos || text.compare(close, 2, "}}") != 0)
      refuse_here("{{ without }}");
    std::string name = text.substr(open + 2, close - open - 2);
    name.erase(name.find_last_not_of(" \t") + 1).erase(0, name.find_first_not_of(" \t"));
    const auto found = substitutes.find(name);
    if (found == substitutes.end()) {
      const std::vector<std::string> names = names_in(substitutes);
      const std::string_view near = closest(name, {names.begin(), names.end()});
      refuse_here(quote(name), ", which names no entry. One that does is {{",
                  near.empty() ? names.front() : near, "}}");
    }
    if (found->second.empty())
      refuse_here(quote(name), ", which several entries are called; write {{PARAMETER.", name,
                  "}}");
    deck.append(text, done, open - done).append(found->second);
    done = close + 2;
  }
  if (done == 0) refuse("it has no placeholder, such as {{", substitutes.begin()->first, "}}");
  return deck.append(text, done);
}

}  // namespace talweg::command
