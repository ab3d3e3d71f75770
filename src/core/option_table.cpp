#include "core/option_table.hpp"

#include <algorithm>
#include <cmath>
#include <locale>
#include <optional>
#include <sstream>

#include "core/errors.hpp"
#include "core/hash.hpp"

namespace talweg::detail {
namespace {

/// 2⁵³ − 1. Every integer up to this limit is exact as a double, and no larger integer rounds down
/// to the limit.
constexpr double largest_integer = 9007199254740991.0;

/// The length of the decimal number at the start of `text`, or 0 if there is none. The text must be
/// in lower case. The number may have a C exponent (1e-3) or a Fortran exponent (1d-3).
std::size_t number_length(std::string_view text) {
  const auto after = [&](std::size_t at, std::string_view any_of) {
    return at < text.size() && any_of.find(text[at]) != std::string_view::npos ? at + 1 : at;
  };
  const auto after_digits = [&](std::size_t at) {
    return std::min(text.find_first_not_of("0123456789", at), text.size());
  };
  const std::size_t start = after(0, "+-");
  const std::size_t point = after_digits(start);
  const std::size_t fraction = after(point, ".");
  const std::size_t end = after_digits(fraction);
  if (point == start && end == fraction) return 0;
  if (after(end, "ed") == end) return end;
  const std::size_t exponent = after(end + 1, "+-");
  return after_digits(exponent) == exponent ? end : after_digits(exponent);
}

/// Restores the "e" that Fortran's output omits from a three-digit exponent, as in 1.0000-100.
std::string with_exponent_letter(std::string text) {
  const std::size_t end = number_length(text);
  const bool lacks_letter = text.size() == end + 4 && text.find('.') < end &&
                            text.find_first_of("ed") == std::string::npos &&
                            text.find_last_not_of("0123456789") == end &&
                            (text[end] == '-' || text[end] == '+');
  return lacks_letter ? text.insert(end, "e") : text;
}

/// Whether the point in a number such as 10.000 may separate thousands, as it does in German.
bool may_be_grouped(std::string_view text) {
  const std::size_t first = text.find_first_not_of("+-");
  const std::size_t point = text.find('.');
  return point != std::string_view::npos && point > first && point <= first + 3 &&
         text[first] != '0' && text.size() == point + 4 &&
         text.find_last_not_of("0123456789") == point;
}

/// Returns no value if the number overflows or underflows a double.
std::optional<double> convert_number(std::string text) {
  std::replace(text.begin(), text.end(), 'd', 'e');
  std::istringstream stream(text);
  stream.exceptions(std::ios::badbit);  // or a lack of memory would pass for a bad number
  stream.imbue(std::locale::classic());
  double value = 0;
  if (!(stream >> value) || !std::isfinite(value)) return std::nullopt;
  if (value == 0 && text.find_first_of("123456789") < text.find('e')) return std::nullopt;
  return value + 0.0;  // turns -0 into 0
}

[[noreturn]] void reject(const Option& option, std::string_view text, std::string_view problem,
                         std::string_view fix = {}) {
  fail(ErrorCode::invalid_option, "option ", quote(option.name), " is ", quote(text), ", which is ",
       problem, "; ", fix.empty() ? concat("it takes ", option.allowed()) : std::string(fix));
}

std::string did_you_mean(const Option& option, std::string_view value) {
  return value.empty() ? "" : concat("did you mean ", option.name, "=", value, "?");
}

/// Throws the error for a value whose first `length` characters are a number, and whose remaining
/// characters are not part of that number.
[[noreturn]] void reject_tail(const Option& option, std::string_view typed, std::size_t length) {
  std::string text = lower_case(typed);
  const bool comma = text[length] == ',';
  if (comma && option.kind == Option::Kind::integer) {
    reject(option, typed, "not a number", "write a whole number without commas");
  }
  const bool has_exponent = text.find_first_of("ed") < length;
  const bool is_letter = text[length] >= 'a' && text[length] <= 'z';
  if ((is_letter && !has_exponent) || text[length] == '%') {
    reject(option, typed, "not a plain number",
           concat(quote(typed.substr(length)),
                  " may be a multiplier or a unit, so write the number out, as 10000 for 10k"));
  }
  if (comma) text[length] = '.';
  // Suggest the number without its tail, unless the tail has digits: "1/3" does not mean 1.
  const std::size_t kept = number_length(text);
  text.resize(text.find_first_of("0123456789", kept) == std::string::npos ? kept : 0);
  reject(option, typed, comma ? "written with a comma for the decimal point" : "not a number",
         did_you_mean(option, text));
}

double parse_number(const Option& option, std::string_view typed) {
  std::string text = with_exponent_letter(lower_case(typed));
  if (text == "auto" && option.may_be_automatic()) return automatic;
  const std::size_t length = number_length(text);
  if (length == 0) reject(option, typed, "not a finite number");
  if (length < text.size()) reject_tail(option, typed, length);
  if (option.kind == Option::Kind::integer && may_be_grouped(text)) {
    const std::size_t point = text.find('.');
    const std::string whole = text.substr(0, point);
    reject(option, typed, "ambiguous",
           concat("the point may separate thousands or decimals, so write ", whole,
                  text.substr(point + 1), " or ", whole));
  }
  const std::optional<double> value = convert_number(text);
  if (!value) reject(option, typed, "beyond the range of a double");
  if (option.kind == Option::Kind::integer) {
    if (*value != std::floor(*value)) reject(option, typed, "not a whole number");
    if (std::abs(*value) > largest_integer) reject(option, typed, "too large");
  }
  if (!option.range.contains(*value)) reject(option, typed, "out of range");
  return *value;
}

double parse_flag(const Option& option, std::string_view typed) {
  const std::string text = lower_case(typed);
  for (const char* word : {"true", ".true.", "t", ".t.", "yes", "y", "on", "1"}) {
    if (text == word) return 1;
  }
  for (const char* word : {"false", ".false.", "f", ".f.", "no", "n", "off", "0"}) {
    if (text == word) return 0;
  }
  reject(option, typed, "neither true nor false",
         did_you_mean(option, closest(text, {"true", "false"})));
}

double parse_choice(const Option& option, std::string_view typed) {
  const std::string text = lower_case(typed);
  const auto found = std::find(option.choices.begin(), option.choices.end(), text);
  if (found == option.choices.end()) {
    reject(option, typed, "unknown", did_you_mean(option, closest(text, option.choices)));
  }
  return static_cast<double>(found - option.choices.begin());
}

/// Returns 0 for the default, and otherwise a positive hash of the text. The hash only serves to
/// tell texts apart; Settings stores the text itself.
double parse_text(const Option& option, std::string_view typed) {
  if (typed.find_first_of("\"\r\n") != std::string_view::npos)
    reject(option, typed, "not usable", "it may hold no double quote and no line break");
  if (lower_case(typed) == option.choices.front()) return 0;
  return static_cast<double>(Hash().text(typed).value() >> 12U) + 1;
}

Option make_option(std::string_view name, Option::Kind kind, double default_value, Range range,
                   std::string_view meaning) {
  return {name, kind, default_value, range, meaning, {}, Lifetime::changeable, {}};
}

}  // namespace

bool Range::contains(double value) const {
  return (low_included ? value >= low : value > low) &&
         (high_included ? value <= high : value < high);
}

Option Option::real(std::string_view name, double default_value, Range range,
                    std::string_view meaning) {
  return make_option(name, Kind::real, default_value, range, meaning);
}

Option Option::integer(std::string_view name, double default_value, Range range,
                       std::string_view meaning) {
  return make_option(name, Kind::integer, default_value, range, meaning);
}

Option Option::flag(std::string_view name, bool default_value, std::string_view meaning) {
  return make_option(name, Kind::flag, default_value ? 1 : 0, {}, meaning);
}

Option Option::choice(std::string_view name, std::vector<std::string_view> choices,
                      std::string_view meaning) {
  Option option = make_option(name, Kind::choice, 0, {}, meaning);
  option.choices = std::move(choices);
  return option;
}

Option Option::text(std::string_view name, std::vector<std::string_view> forms,
                    std::string_view meaning) {
  Option option = choice(name, std::move(forms), meaning);
  option.kind = Kind::text;
  return option;
}

Option Option::with_lifetime(Lifetime how_long) const {
  Option option = *this;
  option.lifetime = how_long;
  return option;
}

Option Option::also_called(std::string_view other_name) const {
  Option option = *this;
  option.alias = other_name;
  return option;
}

double Option::parse(std::string_view text) const {
  if (kind == Kind::flag) return parse_flag(*this, text);
  if (kind == Kind::choice) return parse_choice(*this, text);
  if (kind == Kind::text) return parse_text(*this, text);
  return parse_number(*this, text);
}

std::string Option::format(double value) const {
  if (kind == Kind::flag) return value != 0 ? "true" : "false";
  if (kind == Kind::choice) return std::string(choices[static_cast<std::size_t>(value)]);
  if (kind == Kind::text) return std::string(choices.front());
  return is_automatic(value) ? "auto" : to_text(value);
}

std::string Option::allowed() const {
  if (kind == Kind::flag) return "true or false";
  if (kind == Kind::choice || kind == Kind::text) return enumerate(choices, "or");
  std::string noun = concat(may_be_automatic() ? "auto, or " : "",
                            kind == Kind::integer ? "an integer" : "a number");
  if (std::isfinite(range.high)) {
    return concat(noun, " in ", range.low_included ? "[" : "(", range.low, ", ", range.high,
                  range.high_included ? "]" : ")");
  }
  if (std::isfinite(range.low)) return concat(noun, range.low_included ? " >= " : " > ", range.low);
  return noun;
}

const Option* find_option(const OptionTable& table, std::string_view key) {
  for (const Option& option : table) {
    if (option.name == key || (!key.empty() && option.alias == key)) return &option;
  }
  return nullptr;
}

}  // namespace talweg::detail
