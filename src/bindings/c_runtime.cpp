#include <list>
#include <mutex>
#include <set>

#include "bindings/c_support.hpp"
#include "core/assignments.hpp"
#include "core/back_ends.hpp"
#include "core/mock_device.hpp"
#include "core/settings.hpp"

namespace talweg::c {
namespace {

thread_local std::string last_error;

struct Runtime {
  std::mutex mutex;
  bool started_kokkos = false;
  std::set<Resource*> resources;
  /// The execution instances that have been chosen. None is erased, because Places point at them.
  std::list<std::optional<Execution>> instances{1};
};

Runtime& runtime() {
  // Never freed, because handles may be destroyed while the program exits.
  static auto* const one = new Runtime;
  return *one;
}

}  // namespace

const std::optional<Execution>& chosen_instance() {
  const std::lock_guard lock(runtime().mutex);
  return runtime().instances.back();
}

Place Place::named_in(const char* options) {
  try {
    const detail::Assignments given(options);
    const std::string* memory = given.find("memory");
    return {memory != nullptr && detail::lower_case(*memory) == "device"};
  } catch (const Error&) {
    return {};
  }
}

Execution Place::execution() const {
  require_kokkos();
  if (on_device) return *instance ? **instance : Execution(Kokkos::DefaultExecutionSpace());
  return Kokkos::DefaultHostExecutionSpace();
}

void Place::fence() const {
  static const std::string label = "talweg::c::fence";
  detail::mock_device::drain();
  if (on_device && *instance)
    return detail::fence_instance((*instance)->as<Kokkos::DefaultExecutionSpace>(), label);
  if (on_device) return detail::fence_instance(Kokkos::DefaultExecutionSpace(), label);
  detail::fence_instance(Kokkos::DefaultHostExecutionSpace(), label);
}

Tensor Place::tensor(const talweg_array* array) const {
  Tensor made;
  if (array == nullptr) return made;
  made.data = array->data;
  // A type of 0 would mean "no array", so it is replaced by an invalid type.
  made.type = static_cast<ScalarType>(array->dtype != 0 ? array->dtype : -1);
  made.shape = Shape::from(array->shape, array->ndim);
  made.strides = array->strides != nullptr ? Shape::from(array->strides, array->ndim)
                                           : row_major_strides(made.shape);
  made.memory = on_device ? memory_of<Kokkos::DefaultExecutionSpace::memory_space>() : Memory::host;
  made.writable = true;
  return made;
}

Tensor Place::like(const Tensor& model, const void* data) const {
  const talweg_array array{const_cast<void*>(data), static_cast<int>(model.type), model.rank(),
                           model.shape.begin(), nullptr};
  return tensor(data != nullptr ? &array : nullptr);
}

Options without_memory(const char* options) {
  Options rest;
  for (const auto& [key, value] : detail::Assignments(options)) {
    if (key == "memory") {
      detail::Option::choice("memory", {"host", "device"}, "").parse(value);
    } else {
      rest.set(key, value);
    }
  }
  return rest;
}

int record_error() noexcept {
  try {
    const Error error = detail::current_error();
    last_error = error.what();
    return static_cast<int>(error.code());
  } catch (...) {
    last_error.clear();
    return TALWEG_OUT_OF_MEMORY;
  }
}

void require_kokkos() {
  if (!Kokkos::is_initialized()) {
    detail::fail(ErrorCode::unavailable, "Kokkos is not running; call talweg_initialize first");
  }
}

Distribution distribution(const talweg_part* part, const Tensor& tensor) {
  if (part == nullptr || part->kind == TALWEG_REPLICATED) return Replicated();
  if (part->kind == TALWEG_BOX) {
    return Box{Shape::from(part->global_shape, tensor.rank()),
               Shape::from(part->offset, tensor.rank())};
  }
  if (part->kind == TALWEG_INDEXED)
    return Indexed{Tensor(part->ids, {tensor.rank() > 0 ? tensor.shape[0] : 0})};
  if (part->kind == TALWEG_OWNED) return OwnedBy{part->owner};
  return Box{Shape::from(nullptr, -1), {}};
}

Resource::Resource() {
  const std::lock_guard lock(runtime().mutex);
  runtime().resources.insert(this);
}

Resource::~Resource() {
  const std::lock_guard lock(runtime().mutex);
  runtime().resources.erase(this);
}

}  // namespace talweg::c

using namespace talweg;

int talweg_initialize() {
  return c::guarded([] {
    const std::lock_guard lock(c::runtime().mutex);
    if (Kokkos::is_initialized()) return;
    if (detail::kokkos_has_ended()) {
      detail::fail(ErrorCode::unavailable, "Kokkos has been finalized, and cannot start again");
    }
    detail::start_kokkos_quietly(detail::callers_device());
    c::runtime().started_kokkos = true;
  });
}

int talweg_finalize() {
  return c::guarded([] {
    const std::lock_guard lock(c::runtime().mutex);
    if (!std::exchange(c::runtime().started_kokkos, false) || !Kokkos::is_initialized()) return;
    for (c::Resource* resource : c::runtime().resources) resource->release();
    Kokkos::finalize();
  });
}

int talweg_set_stream(void* stream) {
  return c::guarded([&] {
    c::require_kokkos();
    std::optional<Execution> chosen;
    if (stream != nullptr) chosen = detail::instance_on(stream);
    const std::lock_guard lock(c::runtime().mutex);
    Kokkos::push_finalize_hook(
        [kept = &c::runtime().instances.emplace_back(chosen)] { kept->reset(); });
  });
}

int talweg_copy(const char* options, const talweg_array* to, const talweg_array* from) {
  return c::guarded([&] {
    const detail::Settings none({}, detail::Assignments(c::without_memory(options)), "a copy");
    const c::Place place = c::Place::named_in(options);
    copy(place.execution(), place.tensor(to), place.tensor(from));
  });
}

const char* talweg_last_error() { return c::last_error.c_str(); }
