#pragma once

#include <functional>
#include <map>
#include <string>
#include <type_traits>
#include <vector>

#include "core/tensors.hpp"

namespace talweg::detail {

/// A solver's list of the numbers and arrays that it keeps for the whole optimizer. Checkpoints
/// save and load whatever is listed, so a solver needs no code of its own for that. The list points
/// to the solver's members.
struct StateRecord {
  struct Number {
    std::string name;
    bool is_integer;
    double largest;  ///< a load refuses an integer that is negative or larger than this
    std::function<double()> get;
    std::function<void(double)> set;
  };

  /// Which ranks hold an array.
  enum class Place {
    replicated,  ///< all ranks have the same values, in host memory
    owner,       ///< only the rank `owner` has it
    summed,      ///< each rank has a share, and the array is the sum of those shares
  };

  /// A dense vector.
  struct Array {
    std::string name;
    Tensor data;  ///< empty on a rank that does not hold it
    ScalarType type;
    std::int64_t size;
    Place place;
    int owner = 0;               ///< the rank that holds it, or that adds up the shares
    bool may_be_absent = false;  ///< whether a load accepts a file without it
  };

  /// Whether all ranks have the same values, or each has its own.
  enum class Copies { alike, by_rank };

  /// A vector of doubles whose length changes during a run.
  struct Varying {
    std::string name;
    Tensor data;
    Copies copies;
    /// A load allocates a vector of the stored length, and passes it once it has set the numbers.
    /// It passes no array if the file has `by_rank` copies for another number of ranks.
    std::function<void(const Tensor&)> adopt;
    bool is_on_host = false;
  };

  std::string name;
  std::map<std::string, std::string> identity{};  ///< a load refuses a file that has other texts
  std::vector<Number> numbers{};
  std::vector<Array> arrays{};
  std::vector<Varying> varying{};

  /// Lists a double, an integer, a bool or an enum.
  template <class T>
  void add(std::string key, T& value, double largest = 0x1p62) {
    using Plain = std::conditional_t<std::is_enum_v<T>, int, T>;
    numbers.push_back(
        {std::move(key), !std::is_floating_point_v<T>, largest,
         [&value] { return static_cast<double>(static_cast<Plain>(value)); },
         [&value](double stored) { value = static_cast<T>(static_cast<Plain>(stored)); }});
  }

  /// Lists numbers that every rank has alike.
  void add(std::string key, std::vector<double>& values) {
    arrays.push_back({std::move(key), Tensor(values.data(), {length(values)}), ScalarType::float64,
                      length(values), Place::replicated});
  }

  /// The same, for a vector that a load resizes.
  void add_varying(std::string key, std::vector<double>& values) {
    const auto adopt = [&values](const Tensor& loaded) {
      const auto* first = static_cast<const double*>(loaded.data);
      values.assign(first, first + loaded.size());
    };
    varying.push_back(
        {std::move(key), Tensor(values.data(), {length(values)}), Copies::alike, adopt, true});
  }
};

}  // namespace talweg::detail
