#pragma once

// A simulation's input file, with {{NAME}} where the value of an entry belongs.

#include <map>
#include <string>
#include <vector>

namespace talweg::command {

/// The texts of the entries' values, by each of the names that they go by. A name that several
/// entries share has an empty text.
using Substitutes = std::map<std::string, std::string>;

/// The name of the deck that a template becomes: without an ending such as ".template".
std::string deck_name(const std::string& template_path);

/// Fills a template. Throws an error that names the line of a placeholder that it cannot fill.
std::string fill_template(const std::string& path, const Substitutes& substitutes);

}  // namespace talweg::command
