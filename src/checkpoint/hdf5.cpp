#include "checkpoint/hdf5.hpp"

#include <cerrno>

#include "checkpoint/posix.hpp"
#include "core/tensors.hpp"

namespace talweg::detail::hdf5 {
namespace {

/// Stops one of HDF5's iterations, which then returns it.
constexpr herr_t lacks_memory = 1;

/// A callback for HDF5's iteration functions, which appends `name` to a vector of strings. No
/// exception may propagate through HDF5.
template <class Info>
herr_t collect_name(hid_t, const char* name, const Info*, void* names) noexcept {
  try {
    static_cast<std::vector<std::string>*>(names)->emplace_back(name);
    return 0;
  } catch (const std::exception&) {
    return lacks_memory;
  }
}

/// A lack of memory must not pass for a damaged file.
void check_iteration(herr_t result) {
  if (check(result) == lacks_memory) throw std::bad_alloc();
}

herr_t keep_first_description(unsigned depth, const H5E_error2_t* error, void* text) noexcept {
  if (depth > 0 || error->desc == nullptr) return 0;
  return collect_name<void>(0, error->desc, nullptr, text);
}

/// Returns nothing if the attribute is of a type that Talweg never writes.
std::optional<Attribute> read_if_plain(hid_t object, const std::string& name) {
  const Handle attribute(H5Aopen(object, name.c_str(), H5P_DEFAULT));
  const Handle type(H5Aget_type(attribute));
  const bool is_scalar = H5Sget_simple_extent_type(Handle(H5Aget_space(attribute))) == H5S_SCALAR;
  const auto read = [&](auto value) {
    check(H5Aread(attribute, memory_type(scalar_type_of<decltype(value)>()), &value));
    return value;
  };
  if (is_scalar && scalar_type(type) == ScalarType::int64) return read(std::int64_t{});
  if (is_scalar && scalar_type(type) == ScalarType::float64) return read(double{});
  if (!is_scalar || H5Tget_class(type) != H5T_STRING || check(H5Tis_variable_str(type)) > 0)
    return std::nullopt;
  constexpr std::size_t longest_text = 1 << 24;
  if (H5Tget_size(type) > longest_text)
    fail(ErrorCode::checkpoint_damaged, "attribute ", quote(name), " is too long");
  std::string text(H5Tget_size(type), '\0');
  check(H5Aread(attribute, type, text.data()));
  return text.substr(0, text.find('\0'));
}

}  // namespace

Attribute read_attribute(hid_t object, const std::string& name) {
  if (std::optional<Attribute> value = read_if_plain(object, name)) return *std::move(value);
  fail(ErrorCode::checkpoint_damaged, "attribute ", quote(name), " is not one that Talweg writes");
}

Silence::Silence() {
  if (alive_++ > 0) return;
  restore_ = nullptr;
  H5E_auto2_t handler = nullptr;
  void* data = nullptr;
#ifndef H5_NO_DEPRECATED_SYMBOLS
  // The caller may have installed a handler through HDF5's version 1 API. Querying that handler
  // through the version 2 API is itself an error, which would call the handler.
  unsigned is_current = 1;
  H5E_auto1_t old_handler = nullptr;
  if (H5Eauto_is_v2(H5E_DEFAULT, &is_current) >= 0 && is_current == 0 &&
      H5Eget_auto1(&old_handler, &data) >= 0) {
    restore_ = [old_handler, data] { H5Eset_auto1(old_handler, data); };
    H5Eset_auto1(nullptr, nullptr);
    return;
  }
#endif
  if (H5Eget_auto2(H5E_DEFAULT, &handler, &data) < 0) return;
  restore_ = [handler, data] { H5Eset_auto2(H5E_DEFAULT, handler, data); };
  H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
}

Silence::~Silence() {
  if (--alive_ == 0 && restore_) restore_();
}

void fail_with_cause() {
  std::vector<std::string> found;
  H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, keep_first_description, &found);
  std::string cause = found.empty() ? "an unknown error" : found.front();
  const auto says = [&](std::string_view words) { return cause.find(words) != std::string::npos; };
  if (says("unable to lock") || says("locking disabled"))
    fail(ErrorCode::unavailable, "HDF5 cannot lock the file; set HDF5_USE_FILE_LOCKING=FALSE");
  if (says("locking flag values don't match") || says("locks flag values don't match") ||
      says("close degree doesn't match") || says("already open")) {
    fail(ErrorCode::unavailable,
         "this program has the file open already, in another way; close it first");
  }
  // HDF5 embeds the message of a failed system call in a line of internal details. Keep only the
  // message.
  const std::string marker = "error message = '";
  if (const std::size_t at = cause.find(marker); at != std::string::npos) {
    // A damaged file can make HDF5 ask for an impossible offset, so EINVAL is not reported as a
    // SystemCallError.
    const bool is_bad_offset = cause.find(concat("errno = ", EINVAL, ",")) != std::string::npos;
    cause.erase(0, at + marker.size());
    cause.erase(std::min(cause.size(), cause.find('\'')));
    if (is_bad_offset) fail(ErrorCode::io, cause);
    throw SystemCallError(make_error(ErrorCode::io, cause));
  }
  fail(ErrorCode::io, "HDF5 reports ", quote(cause));
}

hid_t stored_type(ScalarType type) {
  if (is_real(type)) return type == ScalarType::float32 ? H5T_IEEE_F32LE : H5T_IEEE_F64LE;
  return type == ScalarType::int32 ? H5T_STD_I32LE : H5T_STD_I64LE;
}

hid_t memory_type(ScalarType type) {
  if (is_real(type)) return type == ScalarType::float32 ? H5T_NATIVE_FLOAT : H5T_NATIVE_DOUBLE;
  return type == ScalarType::int32 ? H5T_NATIVE_INT32 : H5T_NATIVE_INT64;
}

ScalarType scalar_type(hid_t type) {
  for (const ScalarType candidate :
       {ScalarType::float32, ScalarType::float64, ScalarType::int32, ScalarType::int64}) {
    if (check(H5Tequal(type, stored_type(candidate))) > 0) return candidate;
  }
  return ScalarType::none;
}

void free_variable_lengths(hid_t type, hid_t space, void* elements) {
#if H5_VERSION_GE(1, 12, 0)
  H5Treclaim(type, space, H5P_DEFAULT, elements);
#else
  H5Dvlen_reclaim(type, space, H5P_DEFAULT, elements);
#endif
}

Handle make_space(const Shape& shape) {
  if (shape.rank() == 0) return Handle(H5Screate(H5S_SCALAR));
  const std::vector<hsize_t> extents(shape.begin(), shape.end());
  return Handle(H5Screate_simple(shape.rank(), extents.data(), nullptr));
}

Shape shape_of(hid_t space) {
  std::vector<hsize_t> extents(static_cast<std::size_t>(check(H5Sget_simple_extent_ndims(space))));
  check(H5Sget_simple_extent_dims(space, extents.data(), nullptr));
  return extents;
}

void write_attribute(hid_t object, const std::string& name, const Attribute& value) {
  const auto write = [&](hid_t in_file, hid_t in_memory, const void* data) {
    const Handle attribute(
        H5Acreate2(object, name.c_str(), in_file, make_space({}), H5P_DEFAULT, H5P_DEFAULT));
    check(H5Awrite(attribute, in_memory, data));
  };
  if (const auto* integer = std::get_if<std::int64_t>(&value)) {
    write(H5T_STD_I64LE, H5T_NATIVE_INT64, integer);
  } else if (const auto* real = std::get_if<double>(&value)) {
    write(H5T_IEEE_F64LE, H5T_NATIVE_DOUBLE, real);
  } else {
    // The string has a fixed length, because parallel HDF5 1.10 cannot write variable-length
    // strings.
    const auto& text = std::get<std::string>(value);
    const Handle type(H5Tcopy(H5T_C_S1));
    check(H5Tset_size(type, text.size() + 1));
    write(type, type, text.c_str());
  }
}

std::vector<std::string> attribute_names(hid_t object) {
  std::vector<std::string> names;
  check_iteration(
      H5Aiterate2(object, H5_INDEX_NAME, H5_ITER_NATIVE, nullptr, collect_name, &names));
  return names;
}

std::map<std::string, Attribute> read_attributes(hid_t object) {
  std::map<std::string, Attribute> attributes;
  for (const std::string& name : attribute_names(object)) {
    if (std::optional<Attribute> value = read_if_plain(object, name))
      attributes[name] = *std::move(value);
  }
  return attributes;
}

std::vector<std::string> members(hid_t group) {
  std::vector<std::string> names;
  check_iteration(H5Literate(group, H5_INDEX_NAME, H5_ITER_NATIVE, nullptr, collect_name, &names));
  for (const std::string& name : names) {
    H5L_info_t link{};
    check(H5Lget_info(group, name.c_str(), &link, H5P_DEFAULT));
    if (link.type != H5L_TYPE_HARD)
      fail(ErrorCode::checkpoint_damaged, quote(name), " is a link to elsewhere");
  }
  return names;
}

std::vector<std::string> descendants(hid_t group, H5L_type_t kind) {
  using Search = std::pair<H5L_type_t, std::vector<std::string>>;
  const auto collect = [](hid_t id, const char* path, const H5L_info_t* link, void* data) noexcept {
    auto& [wanted, paths] = *static_cast<Search*>(data);
    return link->type == wanted ? collect_name(id, path, link, &paths) : 0;
  };
  Search search{kind, {}};
  check_iteration(H5Lvisit(group, H5_INDEX_NAME, H5_ITER_INC, collect, &search));
  return std::move(search.second);
}

}  // namespace talweg::detail::hdf5
