#include "core/assignments.hpp"

#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include "core/errors.hpp"

namespace talweg {
namespace {

/// These limits are far beyond any real use. They keep a file that was passed by mistake from
/// taking minutes to parse.
constexpr std::size_t most_keys = 1000;
constexpr std::size_t most_bytes = 1 << 20;

}  // namespace

Options& Options::update(const Options& overrides) {
  const std::vector<std::string> added = overrides.layers_;  // copied, as `overrides` may be *this
  layers_.insert(layers_.end(), added.begin(), added.end());
  return *this;
}

Options& Options::set_text(std::string_view key, std::string_view value) {
  // An earlier layer that sets only this key is superseded. Dropping that layer keeps the list from
  // growing when the caller sets a key in a loop.
  std::string prefix = detail::concat(key, "=\"");
  // A key with a comment character must be reported as unknown, and not be read as a comment.
  for (const char comment : {'#', '!'}) std::replace(prefix.begin(), prefix.end(), comment, '?');
  const auto superseded = [&](const std::string& layer) {
    return layer.rfind(prefix, 0) == 0 && layer.find('"', prefix.size()) + 1 == layer.size();
  };
  const auto recent =
      layers_.end() - static_cast<std::ptrdiff_t>(std::min(layers_.size(), most_keys));
  layers_.erase(std::remove_if(recent, layers_.end(), superseded), layers_.end());
  layers_.push_back(detail::concat(prefix, value, "\""));
  return *this;
}

Options& Options::set_real(std::string_view key, double value) {
  return set_text(key, detail::to_text(value));
}

namespace detail {
namespace {

/// Replaces the Unicode characters that editors and web pages put into text by their ASCII forms.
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
    std::string replaced;
    std::size_t done = 0;
    for (auto at = plain.find(from); at != std::string::npos; at = plain.find(from, done)) {
      replaced.append(plain, done, at - done).append(to);
      done = at + from.size();
    }
    plain = replaced.append(plain, done);
  }
  return plain;
}

bool is_space(char c) { return c == ' ' || (c >= '\t' && c <= '\r'); }
bool is_separator(char c) { return c == ',' || c == ';'; }
bool starts_comment(char c) { return c == '#' || c == '!'; }

/// A line that starts with a semicolon is a comment in an INI file, but elsewhere the semicolon
/// separates options. So such a line is blanked if it sets no option, and is otherwise refused as
/// ambiguous.
void blank_ini_comments(std::string& text) {
  for (std::size_t begin = 0; begin < text.size();) {
    const std::size_t end = std::min(text.find_first_of("\r\n", begin), text.size());
    const std::string_view line = std::string_view(text).substr(begin, end - begin);
    const std::size_t first = line.find_first_not_of(" \t");
    if (first != std::string_view::npos && line[first] == ';') {
      if (line.find('=') < line.find_first_of("#!")) {
        fail(ErrorCode::invalid_option, "the line ", quote(line),
             " may be a comment or an option; start a comment with \"#\", or remove the \";\"");
      }
      text.replace(begin, line.size(), line.size(), ' ');
    }
    begin = end + 1;
  }
}

/// A PyTorch option that takes two values, and the two Talweg options that receive them.
struct Pair {
  std::string_view key, first, second;
};

constexpr std::array<Pair, 3> pairs{{{"betas", "beta1", "beta2"},
                                     {"etas", "eta_minus", "eta_plus"},
                                     {"step_sizes", "step_min", "step_max"}}};

/// Splits option text into keys, equals signs and values, and skips spaces and comments.
class Scanner {
 public:
  explicit Scanner(std::string_view text) : rest_(text) {}

  /// Moves to the next key. Returns false at the end of the text.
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
    if (const auto quoted = enclosed("\"'", "\"'")) return *quoted;
    const std::string_view found = word();
    return Scanner(rest_).equals_sign() ? std::string_view() : found;
  }

  /// The values after an equals sign: those in brackets or quotes, or else all before the next key.
  std::vector<std::string> list() {
    skip_space();
    std::string items(enclosed("([{\"'", ")]}\"'").value_or(""));
    for (bool is_open = items.empty(); is_open;) {
      Scanner ahead = *this;
      const std::string_view item = ahead.next() ? ahead.value() : "";
      is_open = !item.empty();
      if (is_open) *this = ahead;
      items.append(" ").append(item);
    }
    std::replace_if(
        items.begin(), items.end(), [](char c) { return is_space(c) || is_separator(c); }, ' ');
    std::vector<std::string> values;
    for (const std::string_view item : split(items, ' ')) {
      if (!item.empty()) values.emplace_back(item);
    }
    return values;
  }

 private:
  /// If the next character is one of `openers`, consumes the text up to the matching character of
  /// `closers`, and returns what lies between the two.
  std::optional<std::string_view> enclosed(std::string_view openers, std::string_view closers) {
    const std::size_t kind = rest_.empty() ? std::string_view::npos : openers.find(rest_.front());
    if (kind == std::string_view::npos) return std::nullopt;
    const std::size_t close = rest_.find(closers[kind], 1);
    if (close == std::string_view::npos) return std::nullopt;
    return take(close + 1).substr(1, close - 1);
  }

  std::string_view take(std::size_t length) {
    const std::string_view taken = rest_.substr(0, length);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  void skip_space() {
    while (!rest_.empty() && (is_space(rest_.front()) || starts_comment(rest_.front()))) {
      take(starts_comment(rest_.front()) ? rest_.find_first_of("\r\n") : 1);
    }
  }

  /// A comma before a digit stays in the word, so that "0,01" is reported whole.
  bool ends_word(std::size_t at) const {
    const char c = rest_[at];
    const bool before_digit = at + 1 < rest_.size() && rest_[at + 1] >= '0' && rest_[at + 1] <= '9';
    return is_space(c) || (starts_comment(c) && !is_within_number(rest_, at)) || c == '=' ||
           (is_separator(c) && !before_digit);
  }

  std::string_view rest_;
};

void check_count(std::size_t keys) {
  if (keys <= most_keys) return;
  fail(ErrorCode::invalid_option, "the options have more than ", most_keys,
       " keys, which is the limit; is this the right text?");
}

/// Reads what follows `key=`. That gives one assignment, or two if the key is in `pairs`.
std::vector<Assignment> scan_values(Scanner& scanner, const std::string& key) {
  for (const auto& [name, first, second] : pairs) {
    if (key != name) continue;
    const std::vector<std::string> values = scanner.list();
    if (values.size() != 2) {
      fail(ErrorCode::invalid_option, "option ", quote(key), " needs two numbers, and has ",
           values.size(), "; write ", first, "=VALUE ", second, "=VALUE");
    }
    return {{std::string(first), values[0]}, {std::string(second), values[1]}};
  }
  const std::string_view value = scanner.value();
  if (value.empty()) {
    fail(ErrorCode::invalid_option, "option ", quote(key), " has no value; write ", key,
         "=VALUE, with a space before the next option");
  }
  return {{key, std::string(value)}};
}

Assignments parse(std::string_view text) {
  if (text.size() > most_bytes) {
    fail(ErrorCode::invalid_option, "the options are ", text.size(),
         " bytes long, and the limit is ", most_bytes, " (1 MiB); is this the right text?");
  }
  if (text.find('\0') != std::string_view::npos) {
    fail(ErrorCode::invalid_option, "the options hold a NUL byte; save them as UTF-8, not UTF-16");
  }
  std::string plain = plain_ascii(text);
  blank_ini_comments(plain);
  Assignments parsed;
  std::size_t keys = 0;
  std::string after;
  for (Scanner scanner(plain); scanner.next();) {
    const std::string_view word = scanner.word();
    if (word.empty()) fail(ErrorCode::invalid_option, "\"=\" has no option name before it", after);
    if (!scanner.equals_sign()) {
      fail(ErrorCode::invalid_option, quote(word), after, " is not an option; write key=value");
    }
    for (Assignment& found : scan_values(scanner, lower_case(word))) {
      const std::string* earlier = parsed.find(found.key);
      if (earlier != nullptr && lower_case(*earlier) != lower_case(found.value)) {
        fail(ErrorCode::invalid_option, "option ", quote(found.key), " is given twice, as ",
             quote(*earlier), " and ", quote(found.value), "; remove one");
      }
      after = concat(" after ", quote(concat(found.key, "=", found.value)));
      parsed.set(std::move(found));
    }
    check_count(++keys);
  }
  return parsed;
}

}  // namespace

Assignments::Assignments(const Options& options) {
  for (const std::string& layer : options.layers()) {
    for (const Assignment& assignment : parse(layer)) set(assignment);
    check_count(items_.size());
  }
}

void Assignments::set(Assignment assignment) {
  erase(assignment.key);
  items_.push_back(std::move(assignment));
}

void Assignments::erase(std::string_view key) {
  const auto same_key = [&](const Assignment& item) { return item.key == key; };
  items_.erase(std::remove_if(items_.begin(), items_.end(), same_key), items_.end());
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
    const bool is_one_word = Scanner(item.value).word() == item.value;
    const std::string_view mark = is_one_word ? "" : "\"";
    text += concat(text.empty() ? "" : " ", item.key, "=", mark, item.value, mark);
  }
  return text;
}

}  // namespace detail
}  // namespace talweg
