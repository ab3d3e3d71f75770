#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <talweg/options.hpp>

namespace talweg::detail {

struct Assignment {
  std::string key;    ///< in lower case
  std::string value;  ///< as typed
};

/// `key=value` words that have been split up, but not yet checked against an option table.
class Assignments {
 public:
  Assignments() = default;

  /// Throws if the text is not a list of `key=value` words, gives one key two values, or is huge.
  explicit Assignments(const Options& options);

  /// Replaces any earlier value of the key.
  void set(Assignment assignment);

  void erase(std::string_view key);

  /// Returns a copy in which the values of `overrides` are added, and replace those of equal keys.
  Assignments with(const Assignments& overrides) const;

  /// The value of `key`, or null.
  const std::string* find(std::string_view key) const;

  /// The assignments as `key=value` words, separated by spaces.
  std::string text() const;

  bool empty() const { return items_.empty(); }
  auto begin() const { return items_.begin(); }
  auto end() const { return items_.end(); }

 private:
  std::vector<Assignment> items_;
};

}  // namespace talweg::detail
