#include "core/text.hpp"

#include <algorithm>
#include <cmath>
#include <locale>
#include <sstream>

namespace talweg::detail {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }

/// The least number of insertions, deletions, substitutions and swaps of neighbouring characters
/// that turn `a` into `b`.
std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::vector<std::size_t>> d(a.size() + 1, std::vector<std::size_t>(b.size() + 1));
  for (std::size_t i = 0; i <= a.size(); ++i) {
    for (std::size_t j = 0; j <= b.size(); ++j) {
      if (i == 0 || j == 0) {
        d[i][j] = i + j;
        continue;
      }
      const std::size_t substitution = d[i - 1][j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1);
      d[i][j] = std::min({d[i - 1][j] + 1, d[i][j - 1] + 1, substitution});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
        d[i][j] = std::min(d[i][j], d[i - 2][j - 2] + 1);
      }
    }
  }
  return d[a.size()][b.size()];
}

std::size_t leading_digits(std::string_view text) {
  std::size_t count = 0;
  while (count < text.size() && is_digit(text[count])) ++count;
  return count;
}

}  // namespace

std::string to_text(double value) {
  if (std::isnan(value)) return "nan";
  if (std::isinf(value)) return value > 0 ? "inf" : "-inf";
  std::stringstream stream;
  stream.exceptions(std::ios::badbit);
  stream.imbue(std::locale::classic());
  for (int digits = 15; digits <= 17; ++digits) {
    stream.clear();
    stream.str("");
    stream.precision(digits);
    stream << value;
    double read = 0;
    if (stream >> read && read == value) break;
  }
  return stream.str();
}

std::string to_text(const Shape& shape) {
  if (shape.rank() == 0) return "a scalar";
  std::string text;
  for (const std::int64_t extent : shape) text += concat(text.empty() ? "" : "x", extent);
  return text;
}

std::string to_text(ScalarType type) {
  switch (type) {
    case ScalarType::float32: return "float32";
    case ScalarType::float64: return "float64";
    case ScalarType::int32: return "int32";
    case ScalarType::int64: return "int64";
    case ScalarType::none: break;
  }
  return concat("the unknown type ", static_cast<int>(type));
}

std::string quote(std::string_view text) {
  constexpr std::size_t longest = 200;
  std::string result = "\"";
  for (const char c : text.substr(0, longest)) {
    result += static_cast<unsigned char>(c) < ' ' ? '?' : c;
  }
  return result + (text.size() > longest ? "...\"" : "\"");
}

std::string enumerate(const std::vector<std::string_view>& words, std::string_view conjunction) {
  std::string text;
  for (std::size_t i = 0; i < words.size(); ++i) {
    if (i > 0) text += i + 1 < words.size() ? ", " : concat(" ", conjunction, " ");
    text += words[i];
  }
  return text;
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  while (!text.empty()) {
    parts.push_back(text.substr(0, text.find(separator)));
    text.remove_prefix(std::min(text.size(), parts.back().size() + 1));
  }
  return parts;
}

bool is_within_number(std::string_view text, std::size_t at) {
  if (at < 2 || text.substr(at - 2, 3) != "1.#" || at + 1 == text.size()) return false;
  return text[at + 1] >= 'A' && text[at + 1] <= 'Z';
}

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) {
    if (c >= 'A' && c <= 'Z') c = static_cast<char>(c - 'A' + 'a');
  }
  return lower;
}

std::string_view closest(std::string_view word, const std::vector<std::string_view>& candidates) {
  std::string_view best;
  std::size_t best_distance = 2 + std::min<std::size_t>(word.size() / 4, 2);
  for (const std::string_view candidate : candidates) {
    if (word.size() > candidate.size() + best_distance) continue;
    const std::size_t distance = edit_distance(word, candidate);
    if (distance < best_distance) {
      best = candidate;
      best_distance = distance;
    }
  }
  return best;
}

bool NaturalOrder::operator()(std::string_view a, std::string_view b) const {
  while (!a.empty() && !b.empty()) {
    const std::size_t digits_a = leading_digits(a);
    const std::size_t digits_b = leading_digits(b);
    const bool numbers = digits_a > 0 && digits_b > 0;
    if (numbers && digits_a != digits_b) return digits_a < digits_b;
    const std::size_t length = numbers ? digits_a : 1;
    const int order = a.substr(0, length).compare(b.substr(0, length));
    if (order != 0) return order < 0;
    a.remove_prefix(length);
    b.remove_prefix(length);
  }
  return a.size() < b.size();
}

}  // namespace talweg::detail
