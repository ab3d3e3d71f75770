#pragma once

// What `talweg init` has declared. It never changes during a run.

#include <map>
#include <string>
#include <vector>

#include <nlohmann/json.hpp>

namespace talweg::command {

/// Limits are kept as text, because JSON has no infinity.
struct Limits {
  std::string lower = "-inf", upper = "inf";
};

struct ParameterSetup {
  std::string file;     ///< the name of its file or parts, in the run's folder
  std::string details;  ///< of that file, as in a Source
  std::string options;
  Limits bounds;
  std::uint64_t start = 0;  ///< the checksum of its first values
  /// The checksums of the arrays that it has, such as "lower" or "weights".
  std::map<std::string, std::uint64_t> arrays;
};

struct ConstraintSetup {
  Limits limits;
  std::vector<std::string> linear_in;  ///< the parameters that it has coefficients for
};

struct LayerSetup {
  std::string weight, bias, options;
};

struct Setup {
  int version = 1;
  std::string options;
  std::map<std::string, ParameterSetup> parameters;
  std::map<std::string, ConstraintSetup> constraints;
  std::map<std::string, LayerSetup> layers;
  std::int64_t batch = 0;  ///< how many points have folders at a time; 0 if none has
  std::map<std::string, std::uint64_t> templates;  ///< their checksums, by the names of the decks

  /// The key in `ParameterSetup::arrays` of the coefficients in a constraint.
  std::string coefficients_role(const std::string& constraint) const {
    return "coefficients_" + index_of(constraints, constraint);
  }

  /// Where one of a parameter's arrays is in the file of arrays.
  std::string dataset_of(const std::string& parameter, const std::string& role) const {
    return index_of(parameters, parameter) + "/" + role;
  }

 private:
  template <class Map>
  static std::string index_of(const Map& map, const std::string& key) {
    return std::to_string(std::distance(map.begin(), map.find(key)));
  }
};

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Limits, lower, upper)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ParameterSetup, file, details, options, bounds, start, arrays)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ConstraintSetup, limits, linear_in)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(LayerSetup, weight, bias, options)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Setup, version, options, parameters, constraints, layers, batch,
                                   templates)

}  // namespace talweg::command
