#include "command/formats/numbers.hpp"

#include <cmath>
#include <cstring>
#include <iterator>
#include <sstream>

#include "command/formats/headerless.hpp"
#include "command/formats/npy.hpp"
#include "command/formats/table.hpp"
#include "command/formats/transfer.hpp"
#include "core/option_table.hpp"

namespace talweg::command {
namespace {

constexpr std::int64_t longest_text = 1 << 16;

std::optional<double> parse_non_finite(std::string_view text) {
  const bool has_sign = !text.empty() && (text[0] == '-' || text[0] == '+');
  const std::string word = lower_case(text.substr(has_sign ? 1 : 0));
  if (word == "nan") return std::nan("");
  if (word == "inf" || word == "infinity") return text[0] == '-' ? -HUGE_VAL : HUGE_VAL;
  return std::nullopt;
}

/// The lines of a text, each without its comment.
std::vector<std::string_view> bare_lines(const std::string& text) {
  std::vector<std::string_view> lines = split(text, '\n');
  for (std::string_view& line : lines) {
    const std::size_t comment = line.find('#');
    if (comment != std::string::npos && !is_within_number(line, comment))
      line = line.substr(0, comment);
  }
  return lines;
}

std::vector<std::string> words_of(std::string_view text) {
  std::istringstream stream{std::string(text)};
  return {std::istream_iterator<std::string>(stream), {}};
}

/// The text has a number alone, or after one label, as in "misfit = 1.5D+02".
double only_number(const std::string& text) {
  std::string all;
  for (const std::string_view line : bare_lines(text)) all += concat(line, "\n");
  const std::size_t sign = all.find_first_of("=:");
  const std::vector<std::string> label =
      words_of(all.substr(0, sign == std::string::npos ? 0 : sign));
  const bool has_label = !label.empty() && std::none_of(label.begin(), label.end(), looks_numeric);
  const std::vector<std::string> words = words_of(all.substr(has_label ? sign + 1 : 0));
  if (words.empty()) refuse("it holds no number");
  if (words.size() > 1) {
    refuse("it holds ", words.size(), " words, starting with ", quote(words[0]), " and ",
           quote(words[1]), ", and must hold one number alone. To take the one after a label, ",
           "write FILE:LABEL");
  }
  return parse_number(words.front());
}

/// The number after "LABEL =" or "LABEL:", if the text has that.
std::optional<double> labelled_number(const std::string& text, const std::string& label) {
  const std::string lower = lower_case(text);
  const std::string wanted = lower_case(label);
  std::optional<double> found;
  std::int64_t number = 0;
  std::int64_t found_in = 0;
  for (const std::string_view line : bare_lines(lower)) {
    ++number;
    for (std::size_t at = line.find(wanted); at != std::string::npos;
         at = line.find(wanted, at + 1)) {
      const std::size_t sign = line.find_first_not_of(" \t\"", at + wanted.size());
      const bool starts_word = at == 0 || std::strchr(" \t,;(\"{", line[at - 1]) != nullptr;
      if (!starts_word || sign == std::string::npos || (line[sign] != '=' && line[sign] != ':'))
        continue;
      if (found)
        refuse("it has ", quote(label), " in line ", found_in, ", and again in line ", number);
      std::string word = words_of(concat(line.substr(sign + 1), " ?")).front();
      word.erase(word.find_last_not_of(",;)}") + 1);
      found = about(concat("line ", found_in = number), [&] { return parse_number(word); });
    }
  }
  return found;
}

/// Returns nothing if the source is an array, or a column of a table.
std::optional<double> number_in_text(const Source& source) {
  if (describes_binary(source.details)) return std::nullopt;
  const InputFile file(source.path);
  if (file.starts_with(npy_mark) || file.is_hdf5()) return std::nullopt;
  if (!source.details.empty()) {
    const std::string text = read_text(file);
    const std::optional<double> found = labelled_number(text, source.details);
    if (!found && text.find_first_of("=:") != std::string::npos)
      refuse("it has no ", quote(source.details + " ="), "; the solver may not have finished");
    return found;
  }
  if (file.size() > longest_text) refuse("it is longer than the limit of ", longest_text, " bytes");
  return only_number(read_text(file));
}

}  // namespace

bool is_number(const std::string& text) {
  std::error_code ignored;
  const bool has_only_digits = text.find_first_not_of("0123456789+-.,eEdD") == std::string::npos;
  const bool may_be_file = text.find_first_of("0123456789") != 0 && fs::exists(text, ignored);
  return parse_non_finite(text) || (has_only_digits && !may_be_file);
}

bool holds_text(const InputFile& file) {
  std::string text = file.read(0, longest_text);
  const bool is_utf16 = file.starts_with("\xff\xfe") || file.starts_with("\xfe\xff");
  text.erase(0, is_utf16 ? 2 : file.starts_with("\xef\xbb\xbf") ? 3 : 0);
  if (is_utf16) text.erase(std::remove(text.begin(), text.end(), '\0'), text.end());
  std::replace_if(
      text.begin(), text.end(),
      [](char c) { return std::strchr("\t\n\f\r,;=", c) != nullptr && c != 0; }, ' ');
  // Of the bytes of binary numbers, most are no letters of ASCII. In text, a few may be.
  const auto others =
      std::count_if(text.begin(), text.end(), [](char c) { return c < ' ' || c > '~'; });
  if (text.find('\0') != std::string::npos || 16 * others > length(text)) return false;
  const std::vector<std::string_view> words = split(text, ' ');
  return std::any_of(words.begin(), words.end(), [](std::string_view word) {
    return parse_non_finite(word) ||
           (word.find_first_of("0123456789") != std::string::npos &&
            word.find_first_not_of("0123456789+-.eEdD") == std::string::npos);
  });
}

double parse_number(std::string_view text) {
  if (const std::optional<double> value = parse_non_finite(text)) return *value;
  try {
    return Option::real("", 0, {}, "").parse(text);
  } catch (const Error&) {
    refuse(quote(text), " is not a number that a double can hold",
           text.find(',') == std::string::npos ? "" : "; write a point for the decimals");
  }
}

double read_number(const World& world, const Source& source) {
  double value = 0;
  ArrayFile array;
  world.on_root([&] {
    const std::optional<double> found = about(source.path, [&] { return number_in_text(source); });
    value = found.value_or(0);
    if (found) return;
    array = examine(source, {});
    if (array.encoding.shape.count() != 1)
      refuse(source.path, ": its shape is ", array.encoding.shape, ", and it must hold one number");
  });
  share(world.comm(), array);
  if (!array.paths.empty())
    read_slab(world, array, Slab::whole(Tensor(&value, array.encoding.shape)));
  world.comm().broadcast(&value, sizeof value, 0);
  return value;
}

}  // namespace talweg::command
