#include "common/idx.hpp"

#include <zlib.h>

#include <algorithm>
#include <filesystem>
#include <memory>
#include <stdexcept>

namespace example {
namespace {

namespace fs = std::filesystem;

/// Some archive tools write a dot before "idx".
std::string locate(const std::string& folder, const std::string& stem, const std::string& ending) {
  for (const char* separator : {"-", "."}) {
    for (const char* compression : {"", ".gz"}) {
      const fs::path path = fs::path(folder) / stem += separator + ending + compression;
      if (fs::is_regular_file(path)) return path.string();
    }
  }
  throw std::runtime_error("there is no " + stem + "-" + ending + " or " + stem + "-" + ending +
                           ".gz in \"" + folder + "\"; name the data's folder with --data");
}

/// An IDX file of unsigned bytes. zlib passes a plain file through.
class IdxFile {
 public:
  explicit IdxFile(std::string path)
      : path_(std::move(path)), file_(gzopen(path_.c_str(), "rb"), gzclose) {
    if (!file_) reject("it cannot be opened");
  }

  /// The elements, after checking that each item has these extents.
  std::vector<std::uint8_t> read_items(const std::vector<std::int64_t>& extents) {
    const auto rank = static_cast<std::int64_t>(extents.size()) + 1;
    if (read_word() != 0x800 + rank) {
      reject("it is not an IDX file of bytes with " + std::to_string(rank) + " axes");
    }
    std::int64_t count = read_word();
    if (count == 0) reject("it holds no items");
    for (const std::int64_t extent : extents) {
      if (read_word() != extent) reject("its images are not 28x28");
      count *= extent;
    }
    std::vector<std::uint8_t> elements = read(count);
    if (static_cast<std::int64_t>(elements.size()) < count) {
      reject("it is cut short: its header promises " + std::to_string(count) + " bytes, and " +
             std::to_string(elements.size()) + " follow");
    }
    // Reading on to the end also makes zlib check its CRC.
    if (!read(1).empty()) reject("it is longer than its header says");
    return elements;
  }

  [[noreturn]] void reject(const std::string& why) const {
    throw std::runtime_error("cannot read " + path_ + ": " + why);
  }

 private:
  /// Up to `count` bytes. Memory grows with what arrives, as a damaged header may claim terabytes.
  std::vector<std::uint8_t> read(std::int64_t count) {
    std::vector<std::uint8_t> bytes;
    for (std::int64_t got = 1; count > 0 && got > 0; count -= got) {
      const auto wanted = static_cast<unsigned>(std::min<std::int64_t>(count, 1 << 20));
      const std::size_t had = bytes.size();
      bytes.resize(had + wanted);
      got = gzread(file_.get(), bytes.data() + had, wanted);
      int code = Z_OK;
      gzerror(file_.get(), &code);
      if (code == Z_BUF_ERROR) reject("its gzip stream is cut short");
      if (code != Z_OK)
        reject(code == Z_ERRNO ? "reading it failed" : "its gzip stream is damaged");
      bytes.resize(had + static_cast<std::size_t>(got));
    }
    return bytes;
  }

  std::int64_t read_word() {
    const std::vector<std::uint8_t> bytes = read(4);
    if (bytes.size() < 4) reject("it is cut short in its header");
    std::int64_t word = 0;
    for (const std::uint8_t byte : bytes) word = word * 256 + byte;
    return word;
  }

  std::string path_;
  std::unique_ptr<gzFile_s, int (*)(gzFile)> file_;
};

}  // namespace

LabelledImages read_idx(const std::string& folder, const std::string& prefix) {
  IdxFile images(locate(folder, prefix + "-images", "idx3-ubyte"));
  IdxFile labels(locate(folder, prefix + "-labels", "idx1-ubyte"));
  LabelledImages set{images.read_items({28, 28}), labels.read_items({})};
  const auto image_count =
      static_cast<std::int64_t>(set.pixels.size()) / LabelledImages::pixels_per_image;
  if (image_count != set.size()) {
    labels.reject("it has " + std::to_string(set.size()) + " labels for " +
                  std::to_string(image_count) + " images");
  }
  const int largest = *std::max_element(set.labels.begin(), set.labels.end());
  if (largest >= LabelledImages::classes) {
    labels.reject("it has the label " + std::to_string(largest) + ", and the classes are 0 to 9");
  }
  return set;
}

}  // namespace example
