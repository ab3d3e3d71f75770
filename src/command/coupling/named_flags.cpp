#include "command/coupling/named_flags.hpp"

#include "command/world.hpp"

namespace talweg::command {

std::map<std::string, std::string> declared_by(const Arguments& arguments,
                                               const std::string& flag) {
  std::map<std::string, std::string> declared;
  for (const std::string& word : arguments.all(flag)) {
    const std::size_t equals = word.find('=');
    const std::string name = word.substr(0, equals);
    if (equals == std::string::npos || name.empty() || name.find(':') != std::string::npos)
      refuse(flag, " ", quote(word), " must start with a name that has no colon, and then \"=\"");
    if (!declared.emplace(name, word.substr(equals + 1)).second)
      refuse(flag, " declares ", quote(name), " twice");
  }
  return declared;
}

NamedValues values_by_name(const Arguments& arguments, const std::string& flag,
                           const std::vector<std::string>& names) {
  NamedValues values;
  for (const std::string& word : arguments.all(flag)) {
    const std::size_t equals = word.find('=');
    const std::string name = word.substr(0, equals);
    if (equals != std::string::npos && std::count(names.begin(), names.end(), name) > 0) {
      values[name].push_back(word.substr(equals + 1));
    } else if (equals == std::string::npos && names.size() == 1) {
      values[names.front()].push_back(word);
    } else if (names.empty()) {
      refuse(flag, " ", quote(word), " refers to nothing that talweg init has declared");
    } else {
      const std::string_view near = closest(name, {names.begin(), names.end()});
      refuse(flag, " ", quote(word), " must start with a name that the run has, as in ", flag, " ",
             near.empty() ? names.front() : near, "=...");
    }
  }
  return values;
}

std::map<std::string, std::string> value_by_name(const Arguments& arguments,
                                                 const std::string& flag,
                                                 const std::vector<std::string>& names) {
  std::map<std::string, std::string> single;
  for (const auto& [name, values] : values_by_name(arguments, flag, names)) {
    if (values.size() > 1) refuse(flag, " is given twice for ", quote(name));
    single[name] = values.front();
  }
  return single;
}

std::vector<std::string> constraint_pairs(const Setup& setup) {
  std::vector<std::string> pairs;
  for (const std::string& constraint : names_in(setup.constraints)) {
    for (const std::string& parameter : names_in(setup.parameters))
      pairs.push_back(concat(constraint, ":", parameter));
  }
  return pairs;
}

}  // namespace talweg::command
