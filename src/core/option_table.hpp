#pragma once

#include <cmath>
#include <limits>
#include <string>
#include <string_view>
#include <vector>

namespace talweg::detail {

/// An interval of allowed values.
struct Range {
  static constexpr double unbounded = std::numeric_limits<double>::infinity();

  double low = -unbounded;
  double high = unbounded;
  bool low_included = true;
  bool high_included = true;

  bool contains(double value) const;
};

inline constexpr Range non_negative{0};
inline constexpr Range positive{0, Range::unbounded, false};
inline constexpr Range zero_to_one{0, 1};
inline constexpr Range below_one{0, 1, true, false};

/// The default of a numeric option whose value Talweg chooses unless the caller gives one. Users
/// write it as `auto`. It is a NaN, so test for it with is_automatic.
inline constexpr double automatic = std::numeric_limits<double>::quiet_NaN();

inline bool is_automatic(double value) { return std::isnan(value); }

/// When an option may change.
enum class Lifetime {
  changeable,  ///< at any time; loading a checkpoint restores it unless the caller gave it
  structural,  ///< until the first update; a checkpoint with another value is refused
  setup,       ///< at construction only; it describes the run, so loading ignores it
};

/// One row of an option table, which describes one option. Every kind of value is held as a double.
struct Option {
  enum class Kind { real, integer, flag, choice, text };

  std::string_view name;
  Kind kind = Kind::real;
  double default_value = 0;  ///< the default value
  Range range;
  std::string_view meaning;
  std::vector<std::string_view> choices;
  Lifetime lifetime = Lifetime::changeable;
  std::string_view alias;

  static Option real(std::string_view name, double default_value, Range range,
                     std::string_view meaning);
  static Option integer(std::string_view name, double default_value, Range range,
                        std::string_view meaning);
  static Option flag(std::string_view name, bool default_value, std::string_view meaning);
  /// The first choice is the default.
  static Option choice(std::string_view name, std::vector<std::string_view> choices,
                       std::string_view meaning);
  /// An option that takes free text, such as a path. `forms` describes the accepted values for the
  /// user, and its first entry is the default.
  static Option text(std::string_view name, std::vector<std::string_view> forms,
                     std::string_view meaning);

  bool may_be_automatic() const { return is_automatic(default_value); }

  /// Each of these four returns a copy of the option, with another lifetime or with an alias.
  Option with_lifetime(Lifetime how_long) const;
  Option structural() const { return with_lifetime(Lifetime::structural); }
  Option setup() const { return with_lifetime(Lifetime::setup); }
  Option also_called(std::string_view other_name) const;

  /// Reads a value as people type it. Throws an error that names the option and the fix.
  double parse(std::string_view text) const;

  /// The text that `parse` reads back as `value`.
  std::string format(double value) const;

  /// The allowed values, in words.
  std::string allowed() const;
};

using OptionTable = std::vector<Option>;

/// The row with this name or alias, or null.
const Option* find_option(const OptionTable& table, std::string_view key);

}  // namespace talweg::detail
