#pragma once

// Real numbers as files store them.

#include <vector>

#include "checkpoint/file.hpp"
#include "command/world.hpp"

namespace talweg::command {

enum class Precision { float16, bfloat16, float32, float64 };

/// How a file's bytes make up an array.
struct Encoding {
  Precision precision = Precision::float64;
  bool is_big_endian = false;
  bool is_column_major = false;
  Shape shape;

  /// A row-major, little-endian array. Integers are written like real numbers of their size.
  static Encoding of(ScalarType type, const Shape& shape);

  std::int64_t element_bytes() const;
  std::int64_t bytes() const { return shape.count() * element_bytes(); }

  /// The narrower of the parameters' two types that holds these numbers.
  ScalarType type() const {
    return precision == Precision::float64 ? ScalarType::float64 : ScalarType::float32;
  }
};

/// Converts between an array's bytes and its elements in memory. It reads into either real type,
/// and writes only the type that the file has.
class EncodedArray : public ArrayIo {
 public:
  explicit EncodedArray(const Encoding& encoding) : encoding_(encoding) {}

  bool is_shared() const final { return false; }
  void select(const ArrayName&, const StoredArray& array) final { type_ = array.type; }
  void read(Interval run, void* elements) final;
  void write(Interval run, const void* elements) final;

 private:
  /// The places count from the array's first byte.
  virtual void get(Interval place, std::byte* bytes) = 0;
  virtual void put(Interval place, const std::byte* bytes) = 0;

  Interval place_of(Interval run) const;
  bool is_swapped() const;

  Encoding encoding_;
  ScalarType type_ = ScalarType::none;
  std::vector<std::byte> buffer_;
};

}  // namespace talweg::command
