#pragma once

// HDF5's C interface, with owned handles and checked calls.

#include <hdf5.h>

#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "checkpoint/contents.hpp"

namespace talweg::detail::hdf5 {

/// Stops HDF5 from printing errors while an instance exists. Destroying the last instance restores
/// the caller's error handler.
class Silence {
 public:
  Silence();
  Silence(const Silence&) = delete;
  Silence& operator=(const Silence&) = delete;
  ~Silence();

 private:
  // A thread-safe HDF5 has a handler for each thread.
  inline static thread_local int alive_ = 0;
  inline static thread_local std::function<void()> restore_;
};

/// Throws ErrorCode::io with the cause that HDF5 recorded.
[[noreturn]] void fail_with_cause();

template <class Result>
Result check(Result result) {
  if (result < 0) fail_with_cause();
  return result;
}

/// Owns an HDF5 identifier of any kind, and releases it on destruction.
class Handle {
 public:
  Handle() = default;
  explicit Handle(hid_t id) : id_(check(id)) {}
  Handle(Handle&& other) noexcept : id_(other.release()) {}

  Handle& operator=(Handle&& other) noexcept {
    std::swap(id_, other.id_);
    return *this;
  }

  ~Handle() {
    if (id_ >= 0) H5Idec_ref(id_);
  }

  operator hid_t() const { return id_; }
  hid_t release() { return std::exchange(id_, H5I_INVALID_HID); }

 private:
  hid_t id_ = H5I_INVALID_HID;
};

/// The text of a call such as H5Fget_name, which takes a buffer and its size, and returns the
/// length.
template <class Call>
std::string text_from(const Call& call) {
  std::string text(static_cast<std::size_t>(check(call(nullptr, 0))) + 1, '\0');
  check(call(text.data(), text.size()));
  text.pop_back();
  return text;
}

/// The HDF5 type of elements in a file, which is always little-endian.
hid_t stored_type(ScalarType type);
hid_t memory_type(ScalarType type);

/// The inverse of `stored_type`, or ScalarType::none.
ScalarType scalar_type(hid_t type);

/// Frees what a read has allocated for strings and lists of variable length.
void free_variable_lengths(hid_t type, hid_t space, void* elements);

Handle make_space(const Shape& shape);
Shape shape_of(hid_t space);

void write_attribute(hid_t object, const std::string& name, const Attribute& value);
Attribute read_attribute(hid_t object, const std::string& name);

/// Leaves out any attribute of a type that Talweg never writes.
std::map<std::string, Attribute> read_attributes(hid_t object);

/// The names of a group's members.
std::vector<std::string> members(hid_t group);

/// The names of an object's attributes.
std::vector<std::string> attribute_names(hid_t object);

/// The paths of a group's links of one kind, at any depth. The hard ones lead to its own objects.
std::vector<std::string> descendants(hid_t group, H5L_type_t kind = H5L_TYPE_HARD);

}  // namespace talweg::detail::hdf5
