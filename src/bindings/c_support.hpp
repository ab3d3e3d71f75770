#pragma once

// What the files of the C API share.

#include <optional>
#include <string>

#include <talweg/talweg.h>
#include <talweg/talweg.hpp>

#include "core/errors.hpp"

namespace talweg::c {

/// Where `memory=` puts the arrays.
struct Place {
  bool on_device = false;

  /// Looks for `memory=device`. Malformed options are left for their receiver to report.
  static Place named_in(const char* options);

  Execution execution() const;
  void fence() const;

  /// Never throws: the call that receives the tensor reports what is wrong with it.
  Tensor tensor(const talweg_array* array) const;

  /// Dense and row-major, shaped and typed like `model`. A null pointer gives no tensor.
  Tensor like(const Tensor& model, const void* data) const;
};

/// For calls whose C++ form does not know `memory=`.
Options without_memory(const char* options);

/// Records the exception in flight as this thread's last error, and returns its code.
int record_error() noexcept;

/// Keeps exceptions from crossing into C.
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

inline std::string text(const char* characters) { return characters != nullptr ? characters : ""; }

/// The handles that talweg_finalize has to empty before Kokkos ends.
void remember(talweg_optimizer* handle);
void forget(talweg_optimizer* handle);

}  // namespace talweg::c

struct talweg_optimizer {
  talweg::c::Place place;
  std::optional<talweg::Optimizer> optimizer;
  talweg::StepReport report;
};
