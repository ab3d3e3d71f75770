#include "checkpoint/hdf5_layout.hpp"

#include <set>

#include "core/hash.hpp"

namespace talweg::detail::hdf5 {
namespace {

/// Escapes a name so that it is a single HDF5 link and not a path. Otherwise "a" and "a/b" would
/// collide.
std::string link_name(std::string_view name) {
  if (name == ".") return "%2E";
  std::string link;
  for (const char c : name) link += c == '/' ? "%2F" : (c == '%' ? "%25" : std::string(1, c));
  return link;
}

std::int64_t contents_checksum(const Contents& contents) {
  return static_cast<std::int64_t>(Hash().text(serialize(contents)).value());
}

Handle create_group(hid_t parent, const std::string& name) {
  return Handle(H5Gcreate2(parent, name.c_str(), H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT));
}

Handle open_group(hid_t parent, const std::string& name) {
  return Handle(H5Gopen2(parent, name.c_str(), H5P_DEFAULT));
}

/// Removes an attribute from a record, and returns its value.
template <class T>
T extract(Record& record, const std::string& name) {
  T value = record.get<T>(name);
  record.attributes.erase(name);
  return value;
}

/// Returns -1 unless the dataset's elements lie in the file as they do in this machine's memory.
std::int64_t address_of(hid_t dataset, const StoredArray& array) {
  if (check(H5Tequal(stored_type(array.type), memory_type(array.type))) == 0) return -1;
  if (array.shape.count() == 0) return 0;
  const haddr_t address = H5Dget_offset(dataset);
  return address == HADDR_UNDEF ? -1 : static_cast<std::int64_t>(address);
}

double bytes_without_overflow(const StoredArray& array) {
  double bytes = static_cast<double>(size_of(array.type));
  for (const std::int64_t extent : array.shape)
    bytes *= extent < 0 ? 1e300 : static_cast<double>(extent);
  return bytes;
}

/// A dataset's type, shape and address.
StoredArray inspect(hid_t dataset, const std::string& link) {
  StoredArray array;
  array.type = scalar_type(Handle(H5Dget_type(dataset)));
  array.shape = shape_of(Handle(H5Dget_space(dataset)));
  const bool is_chunked = H5Pget_layout(Handle(H5Dget_create_plist(dataset))) == H5D_CHUNKED;
  const double room = is_chunked ? 0x1p62 : static_cast<double>(H5Dget_storage_size(dataset));
  if (array.type == ScalarType::none || !array.shape.valid() ||
      !(bytes_without_overflow(array) <= room))
    fail(ErrorCode::checkpoint_damaged, "array ", quote(link), " has an impossible type or size");
  array.address = address_of(dataset, array);
  return array;
}

/// Reads the metadata of a group's arrays. Each array is keyed by its link name, or with
/// `are_extras` by its attribute `name`.
std::map<std::string, StoredArray> read_arrays(hid_t group, bool are_extras) {
  std::map<std::string, StoredArray> arrays;
  for (const std::string& link : members(group)) {
    const Handle dataset(H5Dopen2(group, link.c_str(), H5P_DEFAULT));
    const Record own{read_attributes(dataset), {}};
    if (own.attributes.count("checksum") == 0) {
      fail(ErrorCode::checkpoint_damaged, "dataset ", quote(link),
           " has no checksum; if it is one of your own, move it to the file's root");
    }
    StoredArray& array = arrays[are_extras ? own.get<std::string>("name") : link];
    array = inspect(dataset, link);
    array.checksum = static_cast<std::uint64_t>(own.get<std::int64_t>("checksum"));
  }
  return arrays;
}

/// Drops any attribute that the user has added to a parameter, such as its units.
void keep_own_attributes(Record& parameter) {
  static const std::set<std::string_view> own{"apart",      "failed_refreshes", "method",
                                              "mu_product", "opening_options",  "options",
                                              "start_size", "state_version",    "step"};
  for (auto next = parameter.attributes.begin(); next != parameter.attributes.end();)
    next = own.count(next->first) > 0 ? std::next(next) : parameter.attributes.erase(next);
}

std::string packed_link(std::string_view name, const StoredArray& array) {
  return concat(link_name(name), ".", array.type);
}

/// Lays the packed parameters' arrays of each name and type end to end. `address_for(link, all)`
/// gets each such dataset's type and shape, and returns its address.
template <class AddressFor>
void place_packed_arrays(Contents& contents, const AddressFor& address_for) {
  std::map<std::pair<std::string_view, ScalarType>, std::vector<StoredArray*>> datasets;
  for (auto& [owner, record] : contents.parameters) {
    if (!record.is_packed) continue;
    for (auto& [name, array] : record.arrays) datasets[{name, array.type}].push_back(&array);
  }
  for (const auto& [key, arrays] : datasets) {
    StoredArray all{key.second, {0}, 0, std::nullopt};
    for (StoredArray* array : arrays) {
      if (!(bytes_without_overflow(*array) <= 0x1p32))
        fail(ErrorCode::checkpoint_damaged, "a packed array has an impossible size");
      array->packed_at = std::exchange(all.shape[0], all.shape[0] + array->shape.count());
    }
    const std::int64_t address = address_for(packed_link(key.first, all), all);
    for (StoredArray* array : arrays)
      array->address = address < 0 ? -1 : address + array->packed_at * size_of(all.type);
  }
}

void write_packed_records(hid_t root, const Contents& contents) {
  const std::string text = serialize_packed(contents);
  const Handle table(H5Dcreate2(root, "packed/records", H5T_STD_U8LE, make_space({length(text)}),
                                H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT));
  check(H5Dwrite(table, H5T_NATIVE_UINT8, H5S_ALL, H5S_ALL, H5P_DEFAULT, text.data()));
}

void read_packed_records(hid_t root, Contents& contents) {
  const Handle group = open_group(root, "packed");
  members(group);  // refuses links to elsewhere
  const Handle table(H5Dopen2(group, "records", H5P_DEFAULT));
  const Shape shape = shape_of(Handle(H5Dget_space(table)));
  constexpr std::int64_t longest_table = std::int64_t{1} << 31;
  if (shape.rank() != 1 || shape[0] < 0 || shape[0] > longest_table)
    fail(ErrorCode::checkpoint_damaged, "its table of packed parameters has an impossible size");
  std::string text(shape[0], '\0');
  check(H5Dread(table, H5T_NATIVE_UINT8, H5S_ALL, H5S_ALL, H5P_DEFAULT, text.data()));
  Contents packed = deserialize(text);
  for (auto& [name, record] : packed.parameters) record.is_packed = true;
  contents.parameters.merge(packed.parameters);
  place_packed_arrays(contents, [&](const std::string& link, const StoredArray& all) {
    const StoredArray found = inspect(Handle(H5Dopen2(group, link.c_str(), H5P_DEFAULT)), link);
    if (found.type != all.type || found.shape != all.shape)
      fail(ErrorCode::checkpoint_damaged, "array ", quote(link), " does not match its table");
    return found.address;
  });
}

}  // namespace

void create_layout(hid_t root, Contents& contents) {
  H5G_info_t info{};
  check(H5Gget_info(root, &info));
  if (info.nlinks > 0) fail(ErrorCode::invalid_argument, "the group is not empty; pass a new one");
  for (const char* name :
       {"checksum", "format", "format_version", "options", "period_weights", "step"}) {
    if (check(H5Aexists(root, name)) > 0)
      fail(ErrorCode::invalid_argument, "the group has an attribute ", quote(name),
           ", and a checkpoint needs that name; pass a new group");
  }
  // Allocate each array's space at creation, so that writing its elements changes no metadata.
  const Handle properties(H5Pcreate(H5P_DATASET_CREATE));
  check(H5Pset_alloc_time(properties, H5D_ALLOC_TIME_EARLY));
  check(H5Pset_fill_time(properties, H5D_FILL_TIME_NEVER));
  const auto create = [&](hid_t group, const std::string& link, StoredArray& array) {
    Handle dataset(H5Dcreate2(group, link.c_str(), stored_type(array.type), make_space(array.shape),
                              H5P_DEFAULT, properties, H5P_DEFAULT));
    array.address = address_of(dataset, array);
    return dataset;
  };
  const Handle extras = create_group(root, "extras");
  for (auto& [name, array] : contents.root.arrays)
    write_attribute(create(extras, link_name(name), array), "name", name);
  for_groups(contents, [&](const char* title, std::map<std::string, Record>& records) {
    const Handle parent = create_group(root, title);
    for (auto& [owner, record] : records) {
      if (record.is_packed) continue;
      const Handle group = create_group(parent, link_name(owner));
      write_attribute(group, "name", owner);
      for (const auto& [name, value] : record.attributes) write_attribute(group, name, value);
      for (auto& [name, array] : record.arrays) create(group, link_name(name), array);
    }
  });
  if (format_version_of(contents) == 1) return;
  const Handle packed = create_group(root, "packed");
  place_packed_arrays(contents, [&](const std::string& link, StoredArray all) {
    create(packed, link, all);
    return all.address;
  });
}

void finish_layout(hid_t root, const Contents& contents) {
  for_arrays(contents, [&](const ArrayName& name, const StoredArray& array) {
    if (array.packed_at >= 0) return;
    write_attribute(open_array(root, name, array), "checksum",
                    static_cast<std::int64_t>(array.checksum));
  });
  if (format_version_of(contents) > 1) write_packed_records(root, contents);
  for (const auto& [name, value] : contents.root.attributes) write_attribute(root, name, value);
  write_attribute(root, "checksum", contents_checksum(contents));
  write_attribute(root, "format", std::string("talweg"));
  write_attribute(root, "format_version", format_version_of(contents));
}

Contents read_layout(hid_t root) {
  if (check(H5Aexists(root, "format_version")) == 0)
    fail(ErrorCode::checkpoint_damaged, "it is HDF5, but not a Talweg checkpoint");
  Contents contents;
  // Read only Talweg's own attributes of the root, because the caller may have added others of any
  // type.
  const auto fetch = [&](const std::string& name) {
    if (check(H5Aexists(root, name.c_str())) > 0)
      contents.root.attributes[name] = read_attribute(root, name);
  };
  fetch("format_version");
  const auto version = extract<std::int64_t>(contents.root, "format_version");
  if (version > format_version) {
    fail(ErrorCode::checkpoint_mismatch, "it has format version ", version,
         ", and this Talweg reads up to ", format_version, "; use a newer Talweg");
  }
  for (const char* name : {"checksum", "step", "options", "period_weights"}) fetch(name);
  const auto checksum = extract<std::int64_t>(contents.root, "checksum");
  contents.root.arrays = read_arrays(open_group(root, "extras"), true);
  for_groups(contents, [&](const char* title, std::map<std::string, Record>& records) {
    const Handle parent = open_group(root, title);
    for (const std::string& link : members(parent)) {
      const Handle group = open_group(parent, link);
      Record record{read_attributes(group), read_arrays(group, false)};
      const auto name = extract<std::string>(record, "name");
      records[name] = std::move(record);
    }
  });
  for (auto& [name, record] : contents.parameters) keep_own_attributes(record);
  if (version > 1) read_packed_records(root, contents);
  if (contents_checksum(contents) != checksum)
    fail(ErrorCode::checkpoint_damaged, "its names, options or counters fail their checksum");
  return contents;
}

Handle open_array(hid_t root, const ArrayName& name, const StoredArray& array) {
  const std::string path = array.packed_at >= 0 ? concat("packed/", packed_link(name.array, array))
                                                : concat(name.group, "/", link_name(name.record),
                                                         "/", link_name(name.array));
  return Handle(H5Dopen2(root, path.c_str(), H5P_DEFAULT));
}

}  // namespace talweg::detail::hdf5
