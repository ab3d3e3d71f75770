#include "runtime.hpp"

#include <chrono>
#include <thread>

#include "core/kokkos_versions.hpp"

namespace talweg::python {
namespace {

std::optional<std::thread::id> exiting_thread;
int forks = 0;  ///< between the process that imported the module and this one
auto* turn = new std::recursive_mutex;  // objects may outlive the statics

[[noreturn]] void sleep_for_ever() {
  while (true) std::this_thread::sleep_for(std::chrono::hours(1));
}

/// Runs `work`, which throws nothing, unless Python ends the thread within it.
template <class Work>
[[gnu::noinline]] void outlasting_python(const Work& work) {
  struct Net {
    bool is_spread = true;
    ~Net() {
      if (is_spread) sleep_for_ever();
    }
  } net;
  work();
  net.is_spread = false;
}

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
  const WithoutGil released;
  const std::lock_guard own(native_turn());
  detail::admit_this_thread();
  exiting_thread = std::this_thread::get_id();
  talweg_finalize();
}

/// Waits until no thread is inside Talweg, so that the child finds everything whole.
void prepare_to_fork() {
  const WithoutGil released;
  native_turn().lock();
#if defined(KOKKOS_ENABLE_OPENMP) && !defined(__clang__)
  // GCC's OpenMP would wait for ever, in the child, for the threads of its parent.
  if (Kokkos::is_initialized()) omp_pause_resource_all(omp_pause_soft);
#endif
}

}  // namespace

WithoutGil::~WithoutGil() {
  outlasting_python([this] { PyEval_RestoreThread(state_); });
}

std::recursive_mutex& native_turn() { return *turn; }

void prepare_thread() {
  if (exiting_thread && exiting_thread != std::this_thread::get_id()) {
    native_turn().unlock();
    sleep_for_ever();
  }
  detail::admit_this_thread();
  if (Kokkos::is_initialized() || exiting_thread) return;
  check(talweg_initialize());
  detail::admit_this_thread();
}

Guarded::Guarded() : born_after_(forks), used_after_(forks) {}

Guarded::~Guarded() {
  if (!object) return;
  // A parent's optimizer may have a thread and communicators that this process cannot end.
  natively([&] {
    static auto* const inherited = std::make_unique<std::vector<Optimizer>>().release();
    if (born_after_ != forks) inherited->push_back(std::move(*object));
    object.reset();
  });
}

void Guarded::call_python(const std::function<void()>& work) {
  is_in_function_ = true;
  native_turn().unlock();
  std::string message;
  PyGILState_STATE gil{};
  outlasting_python([&] {
    gil = PyGILState_Ensure();
    try {
      work();
    } catch (const nb::python_error& error) {
      failure_ = std::current_exception();
      PyObject* const text = PyObject_Repr(error.value().ptr());
      message = text != nullptr ? nb::steal<nb::str>(text).c_str() : "an exception";
      PyErr_Clear();
    } catch (const std::exception& error) {
      failure_ = std::current_exception();
      message = error.what();
    }
    PyGILState_Release(gil);
  });
  native_turn().lock();
  prepare_thread();
  is_in_function_ = false;
  if (failure_) detail::fail(ErrorCode::invalid_argument, "it raised ", message);
}

void Guarded::refuse_if_forked_amid_call() {
  if (used_after_ == forks) return;
  if (!mutex_.try_lock()) {
    detail::fail(ErrorCode::unavailable, "this process was forked while a thread was using the ",
                 "optimizer; make a new one here, or fork between its steps");
  }
  mutex_.unlock();
  used_after_ = forks;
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
  nb::module_::import_("os").attr("register_at_fork")(
      "before"_a = nb::cpp_function(prepare_to_fork),
      "after_in_parent"_a = nb::cpp_function([] { turn->unlock(); }),
      "after_in_child"_a = nb::cpp_function([] {
        turn = new std::recursive_mutex;
        ++forks;
      }));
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
  bind_network(module);
  bind_optimizer(module);
  bind_checkpoints(module);
  bind_fillers(module);
  bind_functional(module);
  bind_gathers(module);
  bind_tracker(module);
}
