#pragma once

#include <vector>

#include "core/settings.hpp"
#include "random/numbering.hpp"
#include "random/philox.hpp"

namespace talweg::detail {

struct FillRequest {
  const Executor& executor;
  const Tensor& tensor;
  const Numbering& numbering;
  const Settings& settings;
  Stream stream;
};

/// One value of `distribution=`.
struct Filler {
  std::string_view name;
  OptionTable options;
  void (*fill)(const FillRequest&);
};

const std::vector<Filler>& fillers();

}  // namespace talweg::detail
