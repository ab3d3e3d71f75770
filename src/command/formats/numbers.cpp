#include "command/formats/numbers.hpp"

#include <cmath>
#include <cstring>
#include <sstream>

#include "command/formats/npy.hpp"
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

double number_in_text(const InputFile& file) {
  std::string text = file.read(0, longest_text);
  if (text.find('\0') != std::string::npos)
    refuse("it is not text in ASCII or UTF-8. If it is binary, say so, as in FILE:raw,float64");
  if (file.size() > longest_text) refuse("it is longer than the limit of ", longest_text, " bytes");
  if (file.starts_with("\xef\xbb\xbf")) text.erase(0, 3);
  std::replace(text.begin(), text.end(), '\r', '\n');
  std::vector<std::string> words;
  for (const std::string_view line : split(text, '\n')) {
    std::size_t comment = line.find('#');
    if (comment != std::string::npos && is_within_number(line, comment)) comment = line.size();
    std::istringstream stream(std::string(line.substr(0, comment)));
    for (std::string word; stream >> word;) words.push_back(word);
  }
  if (words.empty()) refuse("it holds no number");
  if (words.size() > 1) {
    refuse("it holds ", words.size(), " words, starting with ", quote(words[0]), " and ",
           quote(words[1]), ", and must hold one number alone");
  }
  return parse_number(words.front());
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
    const bool is_text = source.details.empty() && about(source.path, [&] {
                           const InputFile file(source.path);
                           if (file.starts_with(npy_mark) || file.is_hdf5()) return false;
                           value = number_in_text(file);
                           return true;
                         });
    if (is_text) return;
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
