#pragma once

#include <memory>
#include <type_traits>

#include "core/settings.hpp"

namespace talweg::detail {

/// The base of a struct whose members are options. One line gives an option its type, name,
/// default, range and meaning:
///
///     struct DecayOptions : OptionStruct {
///       using OptionStruct::OptionStruct;
///       double rho = declare(Option::real("rho", 0.9, zero_to_one, "Decay of the average"));
///     };
///
/// `table_of<DecayOptions>()` lists the rows, and `DecayOptions(&settings)` holds checked values.
/// A choice may be declared as an enum whose enumerators are in the order of the choices.
class OptionStruct {
 public:
  /// Without settings, every member has its default. With a table, each member adds its row to it.
  explicit OptionStruct(const Settings* settings = nullptr, OptionTable* table = nullptr)
      : settings_(settings), table_(table) {}

 protected:
  struct Value {
    double number;

    template <class T, class = std::enable_if_t<std::is_arithmetic_v<T> || std::is_enum_v<T>>>
    operator T() const {
      using Plain = std::conditional_t<std::is_enum_v<T>, int, T>;
      return static_cast<T>(static_cast<Plain>(number));
    }
  };

  Value declare(const Option& option) const {
    if (table_ != nullptr) table_->push_back(option);
    return {settings_ != nullptr ? settings_->real(option.name) : option.default_value};
  }

  /// Declares an Option::text. The result is empty while the option has its default.
  std::string declare_text(const Option& option) const {
    declare(option);
    return settings_ != nullptr ? settings_->text(option.name) : "";
  }

 private:
  // Only the members' initializers use these.
  const Settings* settings_;
  OptionTable* table_;
};

/// The rows that a struct declares, with a function that fills such a struct.
struct DeclaredOptions : OptionTable {
  std::shared_ptr<const OptionStruct> (*read)(const Settings&) = nullptr;
};

template <class Struct>
const DeclaredOptions& table_of() {
  static const DeclaredOptions table = [] {
    DeclaredOptions rows;
    const Struct listed(nullptr, &rows);
    rows.read = [](const Settings& settings) -> std::shared_ptr<const OptionStruct> {
      return std::make_shared<Struct>(&settings);
    };
    return rows;
  }();
  return table;
}

/// Checks the options that a caller has given for one call or object, and returns their values.
/// `owner` completes the error "unknown option … for ".
template <class Struct>
Struct read_options(const Options& given, std::string_view owner) {
  const Settings settings({&table_of<Struct>()}, Assignments(given), owner);
  return Struct(&settings);  // NOLINT(clang-analyzer-core.StackAddressEscape): never read again
}

}  // namespace talweg::detail
