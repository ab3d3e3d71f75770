#pragma once

// What the files of the C API share.

#include <optional>
#include <string>

#include <talweg/talweg.h>
#include <talweg/talweg.hpp>

#include "core/errors.hpp"

namespace talweg::c {

/// The execution instance that talweg_set_stream chose last. It is empty for Kokkos's default.
const std::optional<Execution>& chosen_instance();

/// Where the caller's arrays are, on the host or the device, as the option `memory=` says.
struct Place {
  bool on_device = false;
  const std::optional<Execution>* instance = &chosen_instance();

  /// Looks for `memory=device`. Malformed options are left for the call that uses them to report.
  static Place named_in(const char* options);

  Execution execution() const;
  void fence() const;

  /// Wraps a C array. Never throws: the call that receives the tensor reports what is wrong with
  /// it.
  Tensor tensor(const talweg_array* array) const;

  /// Wraps `data` as a dense, row-major tensor with the shape and type of `model`. A null pointer
  /// gives an empty Tensor.
  Tensor like(const Tensor& model, const void* data) const;
};

/// Describes a tensor for C. The result points into `tensor` for its shape and strides.
inline talweg_array array_of(const Tensor& tensor) {
  return {tensor.data, static_cast<int>(tensor.type), tensor.rank(), tensor.shape.begin(),
          tensor.strides.begin()};
}

/// Returns the options without `memory=`, for calls whose C++ form does not know that option.
Options without_memory(const char* options);

/// Records the exception in flight as this thread's last error, and returns its code.
int record_error() noexcept;

/// Runs `work`, and turns any exception into an error code, so that none crosses into C.
template <class Work>
int guarded(const Work& work) noexcept {
  try {
    work();
    return TALWEG_SUCCESS;
  } catch (...) {
    return record_error();
  }
}

void require_kokkos();

template <class T>
T& required(T* pointer, std::string_view what) {
  if (pointer == nullptr) detail::fail(ErrorCode::invalid_argument, what, " is NULL");
  return *pointer;
}

/// Throws unless one of the caller's functions has returned 0.
inline void check_callback(int code) {
  if (code != 0) detail::fail(ErrorCode::invalid_argument, "it returned ", code);
}

inline std::string text(const char* characters) { return characters != nullptr ? characters : ""; }

/// Pairs the names with the arrays. A missing array or a repeated name gives an invalid tensor, so
/// that the call which receives it fails, on every rank if it is collective.
inline NamedTensors named_tensors(const Place& place, int count, const char* const* names,
                                  const talweg_array* arrays) {
  NamedTensors tensors;
  for (int k = 0; k < count; ++k) {
    const auto [at, is_new] =
        tensors.emplace(names != nullptr ? text(names[k]) : "",
                        place.tensor(arrays != nullptr ? arrays + k : nullptr));
    if (!is_new) tensors[at->first + " (given twice)"] = {};
  }
  return tensors;
}

/// Converts a talweg_part. Never throws: the call that receives the distribution reports what is
/// wrong with it.
Distribution distribution(const talweg_part* part, const Tensor& tensor);

/// An object whose contents talweg_finalize must release before Kokkos is finalized.
class Resource {
 public:
  Resource();
  Resource(const Resource&) = delete;
  Resource& operator=(const Resource&) = delete;
  virtual ~Resource();
  virtual void release() = 0;
};

/// What an opaque C handle points to.
template <class Object>
struct Handle : Resource {
  Place place;
  std::optional<Object> object;

  void release() override { object.reset(); }
};

template <class Object>
Object& object_of(Handle<Object>* handle) {
  if (!required(handle, "the handle").object) {
    detail::fail(ErrorCode::unavailable, "this handle ended with talweg_finalize");
  }
  return *handle->object;
}

/// Sets `*out` to a new handle that `fill` has filled, or to null on failure.
template <class CHandle, class Fill>
int create(CHandle** out, const Fill& fill) noexcept {
  return guarded([&] {
    if (out != nullptr) *out = nullptr;
    auto handle = std::make_unique<CHandle>();
    fill(*handle);
    // `out` is checked only after `fill`, which may be collective, so that no other rank is left
    // waiting.
    CHandle*& result = required(out, "the place for the new handle");
    result = handle.release();
  });
}

}  // namespace talweg::c

struct talweg_product {
  const std::map<std::string, talweg::ProductArrays>* arrays = nullptr;
};

struct talweg_optimizer : talweg::c::Handle<talweg::Optimizer> {
  talweg::StepReport report;
  talweg_product requested;
  std::optional<talweg::TaylorReport> taylor;
  std::string jacobian_text;
};

namespace talweg::c {

/// Runs `work(optimizer)`, and waits for its kernels.
template <class Work>
int with_optimizer(talweg_optimizer* handle, const Work& work) noexcept {
  return guarded([&] {
    work(object_of(handle));
    handle->place.fence();
  });
}

/// Runs `work(parameter)` on one of the optimizer's parameters, and waits for its kernels.
template <class Work>
int with_parameter(talweg_optimizer* handle, const char* name, const Work& work) noexcept {
  return with_optimizer(handle, [&](Optimizer& opt) { work(opt.parameter(text(name))); });
}

}  // namespace talweg::c
