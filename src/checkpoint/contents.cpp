#include "checkpoint/contents.hpp"

#include <cstring>

#include "core/tensors.hpp"

namespace talweg::detail {
namespace {

template <class To, class From>
To same_bits(From from) {
  To to{};
  std::memcpy(&to, &from, sizeof to);
  return to;
}

/// Serializes Contents. A number is written as its decimal digits and a space. A string is written
/// as its length, in that format, followed by its bytes.
class Writer {
 public:
  void put(std::int64_t number) { text_ += concat(number, " "); }
  void put(double number) { put(same_bits<std::int64_t>(number)); }

  void put(const std::string& word) {
    put(length(word));
    text_ += word;
  }

  void put(const Attribute& attribute) {
    put(static_cast<std::int64_t>(attribute.index()));
    std::visit([this](const auto& value) { this->put(value); }, attribute);
  }

  void put(const StoredArray& array) {
    put(static_cast<std::int64_t>(array.type));
    put(std::int64_t{array.shape.rank()});
    for (const std::int64_t extent : array.shape) put(extent);
    put(same_bits<std::int64_t>(array.checksum));
  }

  void put(const Record& record) {
    put(record.attributes);
    put(record.arrays);
  }

  template <class Value>
  void put(const std::map<std::string, Value>& named) {
    put(length(named));
    for (const auto& [name, value] : named) {
      put(name);
      put(value);
    }
  }

  const std::string& text() const { return text_; }

 private:
  std::string text_;
};

/// Parses the output of Writer. The text always comes from this program and never from a file, so
/// it is not validated.
class Reader {
 public:
  explicit Reader(std::string_view text) : rest_(text) {}

  void get(std::string& word) { word = take(static_cast<std::size_t>(number())); }

  void get(Attribute& attribute) {
    const std::int64_t kind = number();
    if (kind == 0) {
      attribute = number();
    } else if (kind == 1) {
      attribute = same_bits<double>(number());
    } else {
      get(attribute.emplace<std::string>());
    }
  }

  void get(StoredArray& array) {
    array.type = static_cast<ScalarType>(number());
    array.shape = Shape::filled(static_cast<int>(number()), 0);
    for (int axis = 0; axis < array.shape.rank(); ++axis) array.shape[axis] = number();
    array.checksum = same_bits<std::uint64_t>(number());
  }

  void get(Record& record) {
    get(record.attributes);
    get(record.arrays);
  }

  template <class Value>
  void get(std::map<std::string, Value>& named) {
    for (std::int64_t count = number(); count > 0; --count) {
      std::string name;
      get(name);
      get(named[name]);
    }
  }

 private:
  std::string take(std::size_t count) {
    std::string taken(rest_.substr(0, count));
    rest_.remove_prefix(taken.size());
    return taken;
  }

  std::int64_t number() { return std::stoll(take(rest_.find(' ') + 1)); }

  std::string_view rest_;
};

}  // namespace

std::string serialize(const Contents& contents) {
  Writer writer;
  writer.put(contents.root);
  writer.put(contents.parameters);
  writer.put(contents.shared);
  return writer.text();
}

Contents deserialize(std::string_view text) {
  Contents contents;
  Reader reader(text);
  reader.get(contents.root);
  reader.get(contents.parameters);
  reader.get(contents.shared);
  return contents;
}

}  // namespace talweg::detail
