#pragma once

#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include <talweg/tensor.hpp>

namespace talweg::detail {

/// The shortest text that reads back as the same number, whatever the locale.
std::string to_text(double value);
std::string to_text(const Shape& shape);
std::string to_text(ScalarType type);
inline std::string to_text(std::string_view text) { return std::string(text); }

template <class Integer, class = std::enable_if_t<std::is_integral_v<Integer>>>
std::string to_text(Integer value) {
  return std::to_string(value);
}

template <class... Parts>
std::string concat(const Parts&... parts) {
  std::string text;
  ((text += to_text(parts)), ...);
  return text;
}

/// `text` in double quotes, cut short if it is long, and with "?" for each control character.
std::string quote(std::string_view text);

/// Joins words into a list for a message: "a", "a or b", "a, b or c".
std::string enumerate(const std::vector<std::string_view>& words, std::string_view conjunction);

std::vector<std::string_view> split(std::string_view text, char separator);

/// Whether the "#" at that place belongs to a number such as 1.#INF00, as Microsoft's C library
/// prints infinities and NaNs, and so starts no comment.
bool is_within_number(std::string_view text, std::size_t at);

std::string lower_case(std::string_view text);

/// The candidate that `word` is most likely a misspelling of, or "" if none is near.
std::string_view closest(std::string_view word, const std::vector<std::string_view>& candidates);

/// Compares names, with runs of digits ordered as numbers, so that "layer2" comes before "layer10".
struct NaturalOrder {
  bool operator()(std::string_view a, std::string_view b) const;
};

}  // namespace talweg::detail
