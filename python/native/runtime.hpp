#pragma once

// How Python's threads, exceptions and exit meet Kokkos.

#include <nanobind/nanobind.h>

#include <mutex>

#include "bindings/c_support.hpp"

namespace talweg::python {

namespace nb = nanobind;

/// Releases the GIL while it lives. Once the interpreter is ending, Python ends any other thread
/// that asks for the GIL, by an unwinding that C++ does not survive. Such a thread sleeps here
/// instead.
class WithoutGil {
 public:
  WithoutGil() : state_(PyEval_SaveThread()) {}
  WithoutGil(const WithoutGil&) = delete;
  WithoutGil& operator=(const WithoutGil&) = delete;
  ~WithoutGil();

 private:
  PyThreadState* state_;
};

/// Kokkos and HDF5 serve one thread at a time. Take this only after releasing the GIL, because its
/// holder may need the GIL to let go of an array.
std::recursive_mutex& native_turn();

/// With the turn: starts Kokkos if need be, and lets this thread use it. If another thread has
/// ended Kokkos as the interpreter exits, it gives the turn up and never returns.
void prepare_thread();

/// Runs `work` without the GIL. It must touch no Python object.
template <class Work>
decltype(auto) natively(const Work& work) {
  const WithoutGil released;
  const std::lock_guard turn(native_turn());
  prepare_thread();
  return work();
}

/// The native object behind a Python object.
template <class Object>
class Held : public c::Handle<Object> {
 public:
  Held() = default;
  ~Held() override {
    if (this->object) natively([&] { this->object.reset(); });
  }

  /// Runs `work(object)` natively, and waits for its kernels.
  template <class Work>
  void use(const Work& work) {
    natively([&] {
      work(c::object_of(this));
      this->place.fence();
    });
  }
};

using NetworkHandle = Held<Network>;

/// The optimizer behind a Python object. Python's functions live in that object's `__dict__`, where
/// the garbage collector sees them.
class Guarded : public c::Handle<Optimizer> {
 public:
  Guarded();
  ~Guarded() override;

  /// Runs `work(optimizer)` natively. If a Python function has failed in it, its own exception is
  /// raised. This is for calls that such a function may make too.
  template <class Work>
  decltype(auto) use(const Work& work) {
    refuse_if_forked_amid_call();
    const WithoutGil released;
    const std::lock_guard own(mutex_);
    const std::lock_guard turn(native_turn());
    prepare_thread();
    try {
      return work(c::object_of(this));
    } catch (const Error&) {
      if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
      throw;
    }
  }

  /// The same, for any other call. It waits for its kernels.
  template <class Work>
  decltype(auto) change(const Work& work) {
    return use([&](Optimizer& optimizer) {
      refuse_within_function();
      if constexpr (std::is_void_v<decltype(work(optimizer))>) {
        work(optimizer);
        place.fence();
      } else {
        auto result = work(optimizer);
        place.fence();
        return result;
      }
    });
  }

  /// From within `use`: runs `work` with the GIL. If that throws, the call fails on every rank.
  void call_python(const std::function<void()>& work);

 private:
  void refuse_within_function() const;
  void refuse_if_forked_amid_call();

  std::recursive_mutex mutex_;
  std::exception_ptr failure_;
  bool is_in_function_ = false;
  int born_after_, used_after_;  ///< numbers of forks
};

void bind_runtime(nb::module_& module);
void bind_reports(nb::module_& module);
void bind_option_tables(nb::module_& module);
void bind_handles(nb::module_& module);
void bind_network(nb::module_& module);
void bind_optimizer(nb::module_& module);
void bind_checkpoints(nb::module_& module);
void bind_fillers(nb::module_& module);
void bind_functional(nb::module_& module);
void bind_gathers(nb::module_& module);
void bind_tracker(nb::module_& module);

}  // namespace talweg::python
