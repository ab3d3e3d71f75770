#include "checkpoint/contents.hpp"

#include <algorithm>
#include <charconv>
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
  void put(std::int64_t number) {
    text_ += std::to_string(number);
    text_ += ' ';
  }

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

/// Parses the output of Writer, and throws on any other text.
class Reader {
 public:
  explicit Reader(std::string_view text) : rest_(text) {}

  void get(std::string& word) { word = take(static_cast<std::size_t>(number(0, length(rest_)))); }

  void get(Attribute& attribute) {
    const std::int64_t kind = number(0, 2);
    if (kind == 0) {
      attribute = number();
    } else if (kind == 1) {
      attribute = same_bits<double>(number());
    } else {
      get(attribute.emplace<std::string>());
    }
  }

  void get(StoredArray& array) {
    array.type = static_cast<ScalarType>(number(1, 4));
    array.shape = Shape::filled(static_cast<int>(number(0, max_rank)), 0);
    for (int axis = 0; axis < array.shape.rank(); ++axis) array.shape[axis] = number(0);
    array.checksum = same_bits<std::uint64_t>(number());
  }

  void get(Record& record) {
    get(record.attributes);
    get(record.arrays);
  }

  template <class Value>
  void get(std::map<std::string, Value>& named) {
    for (std::int64_t count = number(0); count > 0; --count) {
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

  std::int64_t number(std::int64_t least = INT64_MIN, std::int64_t most = INT64_MAX) {
    const std::size_t end = rest_.find(' ');
    std::int64_t value = 0;
    if (end == std::string_view::npos ||
        std::from_chars(rest_.data(), rest_.data() + end, value).ec != std::errc() ||
        value < least || value > most)
      fail(ErrorCode::checkpoint_damaged, "its table of packed parameters is malformed");
    rest_.remove_prefix(end + 1);
    return value;
  }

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

std::string serialize_packed(const Contents& contents) {
  const auto is_packed = [](const auto& named) { return named.second.is_packed; };
  const auto& records = contents.parameters;
  Writer writer;
  writer.put(Record());
  writer.put(std::int64_t{std::count_if(records.begin(), records.end(), is_packed)});
  for (const auto& [name, record] : records) {
    if (!record.is_packed) continue;
    writer.put(name);
    writer.put(record);
  }
  writer.put(std::int64_t{0});
  return writer.text();
}

void pack_small_parameters(Contents& contents) {
  const auto is_small = [](const auto& named) { return named.second.bytes() < 1 << 20; };
  constexpr std::size_t many = 1024;
  std::vector<Record*> small;
  for (auto& [name, record] : contents.parameters) {
    if (std::all_of(record.arrays.begin(), record.arrays.end(), is_small)) small.push_back(&record);
  }
  for (Record* record : small) record->is_packed = small.size() > many;
}

std::int64_t format_version_of(const Contents& contents) {
  const auto is_packed = [](const auto& named) { return named.second.is_packed; };
  return std::any_of(contents.parameters.begin(), contents.parameters.end(), is_packed) ? 2 : 1;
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
