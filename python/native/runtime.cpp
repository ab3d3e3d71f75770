#include "runtime.hpp"

#include "core/kokkos_versions.hpp"

namespace talweg::python {
namespace {

bool has_exited = false;

void check(int code) {
  if (code != TALWEG_SUCCESS) throw Error(static_cast<ErrorCode>(code), talweg_last_error());
}

void translate(const std::exception_ptr& thrown, void*) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    const bool is_input =
        error.code() == ErrorCode::invalid_argument || error.code() == ErrorCode::invalid_option;
    const nb::object type =
        nb::module_::import_("talweg._errors").attr(is_input ? "InputError" : "Error");
    // A path in the text need not be UTF-8.
    const nb::object text = nb::bytes(error.what()).attr("decode")("utf-8", "replace");
    PyErr_SetObject(type.ptr(), type(text, error.code()).ptr());
  }
}

void end_kokkos() {
  const nb::gil_scoped_release released;
  const std::lock_guard turn(native_turn());
  detail::admit_this_thread();
  has_exited = true;
  talweg_finalize();
}

/// GCC's OpenMP would wait for ever, in a forked child, for the threads of its parent.
void end_idle_threads() {
#if defined(KOKKOS_ENABLE_OPENMP) && !defined(__clang__)
  if (Kokkos::is_initialized()) omp_pause_resource_all(omp_pause_soft);
#endif
}

}  // namespace

std::recursive_mutex& native_turn() {
  static auto* const turn = new std::recursive_mutex;  // objects may outlive the statics
  return *turn;
}

void prepare_thread() {
  detail::admit_this_thread();
  if (Kokkos::is_initialized() || has_exited) return;
  check(talweg_initialize());
  detail::admit_this_thread();
}

Guarded::~Guarded() {
  if (object) natively([&] { object.reset(); });
}

void Guarded::call_python(const std::function<void()>& work) {
  is_in_function_ = true;
  native_turn().unlock();
  std::string message;
  {
    const nb::gil_scoped_acquire acquired;
    try {
      work();
    } catch (const nb::python_error& error) {
      failure_ = std::current_exception();
      message = nb::repr(error.value()).c_str();
    } catch (const std::exception& error) {
      failure_ = std::current_exception();
      message = error.what();
    }
  }
  native_turn().lock();
  is_in_function_ = false;
  if (failure_) detail::fail(ErrorCode::invalid_argument, "it raised ", message);
}

void Guarded::refuse_within_function() const {
  if (!is_in_function_) return;
  detail::fail(ErrorCode::invalid_argument, "a function that the optimizer has called cannot make ",
               "this call on it; fill the arrays that are bound already");
}

void bind_runtime(nb::module_& module) {
  using namespace nb::literals;
  nb::set_leak_warnings(false);
  nb::register_exception_translator(translate);
  nb::module_::import_("atexit").attr("register")(nb::cpp_function(end_kokkos));
  nb::module_::import_("os").attr("register_at_fork")("before"_a =
                                                          nb::cpp_function(end_idle_threads));
  module.def("version", version, "The version of the library, as major.minor.patch.");
  module.def("build_options", build_options,
             "What the library was built with, as key=value words.");
  module.def(
      "set_stream",
      [](std::uintptr_t stream) {
        // NOLINTNEXTLINE(performance-no-int-to-ptr): this is how Python's libraries give streams
        natively([&] { check(talweg_set_stream(reinterpret_cast<void*>(stream))); });
      },
      "stream"_a, "The CUDA or HIP stream for optimizers created from now on; 0 is Kokkos's own.");
}

}  // namespace talweg::python

NB_MODULE(_core, module) {
  using namespace talweg::python;
  bind_reports(module);
  bind_runtime(module);
  bind_option_tables(module);
  bind_handles(module);
  bind_optimizer(module);
  bind_checkpoints(module);
  bind_fillers(module);
}
