#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace talweg {

/// A set of `key=value` options, given as text or set one by one. docs/options.md lists the keys.
///
/// Nothing is checked here. The call that receives the options checks them, so that a mistake on
/// one rank becomes an error on all.
class Options {
 public:
  /// An empty set, so that every option has its default.
  Options() = default;

  /// From text such as "method=adam lr=1e-3". A null pointer counts as empty text.
  Options(const char* text) : Options(std::string_view(text != nullptr ? text : "")) {}

  /// From `key=value` text in a std::string.
  Options(const std::string& text) : Options(std::string_view(text)) {}

  /// From `key=value` text in a std::string_view. The text is copied.
  Options(std::string_view text) : layers_{std::string(text)} {}

  /// Sets one option to a number, a bool or a word, replacing any earlier value.
  template <class Value>
  Options& set(std::string_view key, const Value& value) {
    if constexpr (std::is_same_v<Value, bool>) {
      return set_text(key, value ? "true" : "false");
    } else if constexpr (std::is_integral_v<Value>) {
      return set_text(key, std::to_string(value));
    } else if constexpr (std::is_floating_point_v<Value>) {
      return set_real(key, static_cast<double>(value));
    } else {
      return set_text(key, value);
    }
  }

  /// Adds `overrides`, whose values take precedence over the values already set.
  Options& update(const Options& overrides);

  /// The texts given so far, in order. Later texts take precedence over earlier texts.
  const std::vector<std::string>& layers() const { return layers_; }

 private:
  Options& set_text(std::string_view key, std::string_view value);
  Options& set_real(std::string_view key, double value);

  std::vector<std::string> layers_;
};

/// The names that `method=` takes.
std::vector<std::string> method_names();

/// Every option with its default, range and meaning, as Markdown tables.
std::string option_reference();

}  // namespace talweg
