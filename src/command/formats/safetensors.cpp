// A safetensors file has the length of a JSON header, that header, and then the arrays end to end.
// The format has no library for C or C++.

#include <utility>

#include "command/formats/input_file.hpp"
#include "command/formats/npy.hpp"
#include "command/formats/weights.hpp"

namespace talweg::command {
namespace {

constexpr std::int64_t length_bytes = 8;
constexpr std::uint64_t longest_json = 100'000'000;  ///< the limit of the format's own reader
constexpr const char* metadata_key = "__metadata__";

Interval offsets_in(const nlohmann::json& pair, std::int64_t data_bytes) {
  const bool is_pair = pair.is_array() && pair.size() == 2 && pair[0].is_number_unsigned() &&
                       pair[1].is_number_unsigned();
  if (!is_pair || pair[0].get<std::uint64_t>() > pair[1].get<std::uint64_t>())
    refuse("its offsets are damaged");
  if (pair[1].get<std::uint64_t>() > static_cast<std::uint64_t>(data_bytes))
    refuse("it lies beyond the end of the file");
  return {pair[0].get<std::int64_t>(), pair[1].get<std::int64_t>()};
}

StoredWeight weight_at(const std::string& path, Interval place, nlohmann::json& fields) {
  static const std::map<std::string, Precision> precisions{{"F16", Precision::float16},
                                                           {"BF16", Precision::bfloat16},
                                                           {"F32", Precision::float32},
                                                           {"F64", Precision::float64}};
  if (!fields["dtype"].is_string()) refuse("it has no type");
  const auto type = fields["dtype"].get<std::string>();
  if (type == "BOOL" || type[0] == 'I' || type[0] == 'U') return {};
  if (precisions.count(type) == 0) refuse("it has the type ", quote(type), ", which is not known");
  ArrayFile array;
  array.encoding = {precisions.at(type), false, false, shape_in(fields["shape"])};
  if (array.encoding.bytes() != place.size())
    refuse("its shape ", array.encoding.shape, " does not fit its ", place.size(), " bytes");
  array.paths = {path};
  array.extents = {{0, place}};
  return StoredWeight::in(array);
}

}  // namespace

StoredWeights open_safetensors(const std::string& path) {
  const InputFile file(path);
  const std::uint64_t json_bytes = integer_in(file.read(0, length_bytes));
  if (json_bytes > longest_json)
    refuse("its header takes ", json_bytes, " bytes, and the limit is ", longest_json);
  const std::int64_t start = length_bytes + static_cast<std::int64_t>(json_bytes);
  if (start > file.size()) refuse("it ends within its header");
  auto header =
      nlohmann::json::parse(file.read(length_bytes, start - length_bytes), nullptr, false);
  if (!header.is_object()) refuse("its header is damaged");
  header.erase(metadata_key);

  StoredWeights weights;
  std::vector<std::pair<std::int64_t, std::int64_t>> places;
  for (auto item = header.begin(); item != header.end(); ++item) {
    about(concat("the array ", quote(item.key())), [&] {
      if (!item->is_object()) refuse("its description is damaged");
      const Interval own = offsets_in((*item)["data_offsets"], file.size() - start);
      places.emplace_back(own.begin, own.end);
      weights[item.key()] = weight_at(path, {start + own.begin, start + own.end}, *item);
    });
  }
  std::sort(places.begin(), places.end());
  places.emplace_back(file.size() - start, 0);
  std::int64_t reached = 0;
  for (const auto& [begin, end] : places) {
    if (begin != std::exchange(reached, end)) refuse("its arrays overlap, or leave gaps");
  }
  return weights;
}

void write_safetensors(const World& world, const std::string& path, const Weights& weights) {
  if (weights.count(metadata_key) > 0) refuse("safetensors keeps the name ", metadata_key);
  nlohmann::json header = {{metadata_key, {{"format", "pt"}}}};
  std::map<std::string, Interval> places;
  std::int64_t total = 0;
  // The wider types come first, so that every array is aligned.
  for (const ScalarType type :
       {ScalarType::float64, ScalarType::int64, ScalarType::float32, ScalarType::int32}) {
    for (const auto& [name, slab] : weights) {
      if (slab.data.type != type) continue;
      const Interval place = places[name] = {total, total + slab.data.size() * size_of(type)};
      total = place.end;
      const Shape& shape = slab.data.shape;
      header[name] = {{"dtype", concat(is_real(type) ? "F" : "I", 8 * size_of(type))},
                      {"shape", std::vector<std::int64_t>(shape.begin(), shape.end())},
                      {"data_offsets", {place.begin, place.end}}};
    }
  }
  std::string text = header.dump();
  text.resize(divide_up(length(text), length_bytes) * length_bytes, ' ');
  text.insert(0, little_endian(text.size(), length_bytes));
  create_file(path).write(0, text.data(), length(text));
  for (const auto& [name, slab] : weights) {
    ArrayFile array;
    array.encoding = Encoding::of(slab.data.type, slab.data.shape);
    array.paths = {path};
    array.extents = {{0, {length(text) + places[name].begin, length(text) + places[name].end}}};
    write_slab(world, array, slab);
  }
}

}  // namespace talweg::command
