#include <zlib.h>

#include "common/idx.hpp"

#include "support/field.hpp"

namespace test {
namespace {

std::string idx(const std::vector<std::uint32_t>& extents, const std::string& elements) {
  std::string bytes{0, 0, 8, static_cast<char>(extents.size())};
  for (const std::uint32_t extent : extents) {
    for (int shift = 24; shift >= 0; shift -= 8) bytes += static_cast<char>(extent >> shift);
  }
  return bytes + elements;
}

class Idx : public testing::Test {
 protected:
  std::string gzipped(const std::string& bytes) const {
    gzFile file = gzopen((folder_ / "scratch").c_str(), "wb");
    gzwrite(file, bytes.data(), static_cast<unsigned>(bytes.size()));
    gzclose(file);
    return read_file(folder_ / "scratch");
  }

  example::LabelledImages read(const std::string& images, const std::string& labels) const {
    write_file(folder_ / "set-images-idx3-ubyte.gz", images);
    write_file(folder_ / "set-labels.idx1-ubyte", labels);
    return example::read_idx(folder_.path().string(), "set");
  }

  void expect_error(const std::string& images, const std::string& labels,
                    const std::string& words) const {
    EXPECT_THAT([&] { read(images, labels); },
                testing::ThrowsMessage<std::runtime_error>(testing::ContainsRegex(words)));
  }

  const Folder folder_;
  const std::string pixels_ = std::string(784, '\5') + std::string(784, '\xff');
  const std::string images_ = idx({2, 28, 28}, pixels_);
  const std::string labels_ = idx({2}, "\3\11");
};

TEST_F(Idx, ReadsPlainAndGzippedAlike) {
  for (const auto& set : {read(images_, labels_), read(gzipped(images_), gzipped(labels_))}) {
    EXPECT_EQ(std::string(set.pixels.begin(), set.pixels.end()), pixels_);
    EXPECT_THAT(set.labels, testing::ElementsAre(3, 9));
  }
}

TEST_F(Idx, NamesTheDamagedFile) {
  std::string corrupt = gzipped(images_);
  corrupt[corrupt.size() - 6] ^= 1;  // in the CRC
  expect_error(corrupt, labels_, "images.*damaged");
  expect_error(corrupt.substr(0, corrupt.size() - 9), labels_, "images.*cut short");
  expect_error(images_.substr(0, 900), labels_, "images.*cut short");
  expect_error("", labels_, "images.*header");
  expect_error(images_ + "x", labels_, "images.*longer");
  expect_error(labels_, labels_, "images.*not an IDX file");
  expect_error(idx({0xffffffff, 28, 28}, pixels_), labels_, "images.*cut short");
  expect_error(idx({2, 14, 56}, pixels_), labels_, "28x28");
  expect_error(images_, idx({1}, "\3"), "labels.*1 labels for 2 images");
  expect_error(images_, idx({2}, "\3\12"), "labels.*label 10");
}

}  // namespace
}  // namespace test
