#pragma once

#include <vector>

#include "core/settings.hpp"
#include "random/numbering.hpp"
#include "random/philox.hpp"

namespace talweg::detail {

/// The arguments of a Filler: the tensor to fill, its global numbering, the options and the stream.
struct FillRequest {
  const Executor& executor;
  const Tensor& tensor;
  const Numbering& numbering;
  const Settings& settings;
  Stream stream;
};

/// One value of the option `distribution=`: its name, its own options, and the function that fills
/// a tensor.
struct Filler {
  std::string_view name;
  OptionTable options;
  void (*fill)(const FillRequest&);
};

const std::vector<Filler>& fillers();

}  // namespace talweg::detail
