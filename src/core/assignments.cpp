#include "core/assignments.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "core/errors.hpp"

namespace talweg {

Options& Options::update(const Options& overrides) {
  const std::vector<std::string> added = overrides.layers_;  // may be this object's own
  layers_.insert(layers_.end(), added.begin(), added.end());
  return *this;
}

Options& Options::set_text(std::string_view key, std::string_view value) {
  // A layer that only sets this key is superseded. Dropping it keeps a loop from growing the list.
  std::string prefix = detail::concat(key, "=\"");
  std::replace(prefix.begin(), prefix.end(), '#', '?');  // an unknown key, and not a comment
  const auto superseded = [&](const std::string& layer) {
    return layer.rfind(prefix, 0) == 0 && layer.find('"', prefix.size()) + 1 == layer.size();
  };
  layers_.erase(std::remove_if(layers_.begin(), layers_.end(), superseded), layers_.end());
  layers_.push_back(detail::concat(prefix, value, "\""));
  return *this;
}

Options& Options::set_real(std::string_view key, double value) {
  return set_text(key, detail::to_text(value));
}

namespace detail {
namespace {

/// Undoes what editors and web pages do to text.
std::string plain_ascii(std::string_view text) {
  static constexpr std::array<std::pair<std::string_view, std::string_view>, 7> replacements{{
      {"\xef\xbb\xbf", " "},   // byte-order mark
      {"\xc2\xa0", " "},       // no-break space
      {"\xe2\x88\x92", "-"},   // minus sign
      {"\xe2\x80\x9c", "\""},  // curly quotes
      {"\xe2\x80\x9d", "\""},
      {"\xe2\x80\x98", "'"},
      {"\xe2\x80\x99", "'"},
  }};
  std::string plain(text);
  for (const auto& [from, to] : replacements) {
    for (auto at = plain.find(from); at != std::string::npos; at = plain.find(from, at)) {
      plain.replace(at, from.size(), to);
    }
  }
  return plain;
}

bool is_space(char c) { return c == ' ' || (c >= '\t' && c <= '\r'); }
bool is_separator(char c) { return c == ',' || c == ';'; }

class Scanner {
 public:
  explicit Scanner(std::string_view text) : rest_(text) {}

  /// Moves to the next key. False at the end of the text.
  bool next() {
    for (skip_space(); !rest_.empty() && is_separator(rest_.front()); skip_space()) take(1);
    return !rest_.empty();
  }

  std::string_view word() {
    std::size_t length = 0;
    while (length < rest_.size() && !ends_word(length)) ++length;
    return take(length);
  }

  bool equals_sign() {
    skip_space();
    return !rest_.empty() && rest_.front() == '=' && !take(1).empty();
  }

  /// The value after an equals sign, or "" if the next word is another key.
  std::string_view value() {
    skip_space();
    if (!rest_.empty() && (rest_.front() == '"' || rest_.front() == '\'')) {
      const std::size_t close = rest_.find(rest_.front(), 1);
      if (close != std::string_view::npos) return take(close + 1).substr(1, close - 1);
    }
    const std::string_view found = word();
    return Scanner(rest_).equals_sign() ? std::string_view() : found;
  }

 private:
  std::string_view take(std::size_t length) {
    const std::string_view taken = rest_.substr(0, length);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  void skip_space() {
    while (!rest_.empty() && (is_space(rest_.front()) || rest_.front() == '#')) {
      take(rest_.front() == '#' ? rest_.find_first_of("\r\n") : 1);
    }
  }

  /// A comma before a digit stays in the word, so that "0,01" is reported whole.
  bool ends_word(std::size_t at) const {
    const char c = rest_[at];
    const bool before_digit = at + 1 < rest_.size() && rest_[at + 1] >= '0' && rest_[at + 1] <= '9';
    return is_space(c) || c == '#' || c == '=' || (is_separator(c) && !before_digit);
  }

  std::string_view rest_;
};

Assignments parse(std::string_view text) {
  if (text.find('\0') != std::string_view::npos) {
    fail(ErrorCode::invalid_option, "the options hold a NUL byte; save them as UTF-8, not UTF-16");
  }
  const std::string plain = plain_ascii(text);
  Assignments parsed;
  std::string after;
  for (Scanner scanner(plain); scanner.next();) {
    const std::string_view word = scanner.word();
    if (word.empty()) fail(ErrorCode::invalid_option, "\"=\" has no option name before it", after);
    if (!scanner.equals_sign()) {
      fail(ErrorCode::invalid_option, quote(word), after, " is not an option; write key=value");
    }
    Assignment found{lower_case(word), std::string(scanner.value())};
    if (found.value.empty()) {
      fail(ErrorCode::invalid_option, "option ", quote(found.key), " has no value; write ",
           found.key, "=VALUE, with a space before the next option");
    }
    const std::string* earlier = parsed.find(found.key);
    if (earlier != nullptr && lower_case(*earlier) != lower_case(found.value)) {
      fail(ErrorCode::invalid_option, "option ", quote(found.key), " is given twice, as ",
           quote(*earlier), " and ", quote(found.value), "; remove one");
    }
    after = concat(" after ", quote(concat(found.key, "=", found.value)));
    parsed.set(std::move(found));
  }
  return parsed;
}

}  // namespace

Assignments::Assignments(const Options& options) {
  for (const std::string& layer : options.layers()) *this = with(parse(layer));
}

void Assignments::set(Assignment assignment) {
  const auto same_key = [&](const Assignment& item) { return item.key == assignment.key; };
  items_.erase(std::remove_if(items_.begin(), items_.end(), same_key), items_.end());
  items_.push_back(std::move(assignment));
}

Assignments Assignments::with(const Assignments& overrides) const {
  Assignments result = *this;
  for (const Assignment& assignment : overrides) result.set(assignment);
  return result;
}

const std::string* Assignments::find(std::string_view key) const {
  for (const Assignment& item : items_) {
    if (item.key == key) return &item.value;
  }
  return nullptr;
}

std::string Assignments::text() const {
  std::string text;
  for (const Assignment& item : items_) {
    text += concat(text.empty() ? "" : " ", item.key, "=", item.value);
  }
  return text;
}

}  // namespace detail
}  // namespace talweg
