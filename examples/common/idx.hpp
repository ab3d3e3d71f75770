#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace example {

/// 28×28 grey images in ten classes, as in MNIST and Fashion-MNIST.
struct LabelledImages {
  static constexpr std::int64_t pixels_per_image = 784;
  static constexpr std::int64_t classes = 10;

  std::vector<std::uint8_t> pixels;
  std::vector<std::uint8_t> labels;

  std::int64_t size() const { return static_cast<std::int64_t>(labels.size()); }
};

/// Reads PREFIX-images-idx3-ubyte and PREFIX-labels-idx1-ubyte, gzipped or plain. Throws an error
/// that names the file and what is wrong with it.
LabelledImages read_idx(const std::string& folder, const std::string& prefix);

}  // namespace example
