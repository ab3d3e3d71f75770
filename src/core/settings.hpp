#pragma once

#include <cstdint>
#include <initializer_list>
#include <string_view>
#include <vector>

#include "core/assignments.hpp"
#include "core/option_table.hpp"

namespace talweg::detail {

/// A checked value for every row of some option tables. The tables must outlive it.
/// Code that knows its options reads them from an OptionStruct, which is filled from this.
class Settings {
 public:
  struct Entry {
    const Option* option;
    double value;
    std::string text{};  ///< of an Option::text that is not at its default

    Assignment assignment() const {
      return {std::string(option->name), text.empty() ? option->format(value) : text};
    }
  };

  Settings() = default;

  /// The tables' defaults with `given` on top. `owner` completes "unknown option … for ", and
  /// such an error does not offer the names in `unlisted`.
  Settings(std::initializer_list<const OptionTable*> tables, const Assignments& given,
           std::string_view owner, const std::vector<std::string_view>& unlisted = {});

  /// The entry with this name or alias, or null.
  const Entry* find(std::string_view key) const;

  double real(std::string_view key) const { return at(key).value; }
  std::int64_t integer(std::string_view key) const { return static_cast<std::int64_t>(real(key)); }
  bool flag(std::string_view key) const { return real(key) != 0; }
  std::string_view choice(std::string_view key) const;
  const std::string& text(std::string_view key) const { return at(key).text; }

  /// Every value, spelled out.
  Assignments assignments() const;

  auto begin() const { return entries_.begin(); }
  auto end() const { return entries_.end(); }

 private:
  const Entry& at(std::string_view key) const;
  [[noreturn]] void reject_key(std::string_view key, std::string_view owner,
                               const std::vector<std::string_view>& unlisted = {}) const;

  std::vector<Entry> entries_;
};

/// The index of the choice that `given` makes for `option`. It serves options such as `method`,
/// which decide what the other options are, and so must be read before there are Settings.
inline std::size_t chosen(const Option& option, const Assignments& given) {
  const std::string* text = given.find(option.name);
  return text != nullptr ? static_cast<std::size_t>(option.parse(*text)) : 0;
}

}  // namespace talweg::detail
