#pragma once

// Flags of the form NAME=VALUE.

#include "command/commands.hpp"
#include "command/coupling/setup.hpp"

namespace talweg::command {

/// The values that a flag has been given for each name, in their order.
using NamedValues = std::map<std::string, std::vector<std::string>>;

template <class Map>
std::vector<std::string> names_in(const Map& map) {
  std::vector<std::string> names;
  for (const auto& item : map) names.push_back(item.first);
  return names;
}

/// For a flag that declares names. Each may occur once.
std::map<std::string, std::string> declared_by(const Arguments& arguments, const std::string& flag);

/// For a flag that refers to `names`. If there is only one, the flag may leave it out.
NamedValues values_by_name(const Arguments& arguments, const std::string& flag,
                           const std::vector<std::string>& names);

/// The same, for a flag that takes one value for a name.
std::map<std::string, std::string> value_by_name(const Arguments& arguments,
                                                 const std::string& flag,
                                                 const std::vector<std::string>& names);

/// Each "CONSTRAINT:PARAMETER".
std::vector<std::string> constraint_pairs(const Setup& setup);

}  // namespace talweg::command
