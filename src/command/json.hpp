#pragma once

// JSON texts, built from the inside out.

#include <cmath>
#include <string>
#include <utility>
#include <vector>

#include "core/text.hpp"

namespace talweg::command::json {

using Members = std::vector<std::pair<std::string, std::string>>;

inline std::string string(std::string_view text) {
  std::string made = "\"";
  for (const char c : text) {
    const auto code = static_cast<unsigned char>(c);
    if (c == '"' || c == '\\') made += '\\';
    made += code < ' ' ? detail::concat("\\u00", code / 16) + "0123456789abcdef"[code % 16]
                       : std::string(1, c);
  }
  return made + "\"";
}

/// JSON has no NaN or Inf, so those are null.
inline std::string number(double value) {
  return std::isfinite(value) ? detail::to_text(value) : "null";
}

inline std::string array(const std::vector<std::string>& items, const char* brackets = "[]") {
  std::string made;
  for (const std::string& item : items) made += (made.empty() ? "" : ", ") + item;
  return brackets[0] + made + brackets[1];
}

inline std::string object(const Members& members) {
  std::vector<std::string> items;
  for (const auto& [key, value] : members) items.push_back(string(key) + ": " + value);
  return array(items, "{}");
}

}  // namespace talweg::command::json
