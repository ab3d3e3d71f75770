#pragma once

#include "runtime.hpp"

namespace talweg::python {

/// The network behind a Python object.
class NetworkHandle : public c::Handle<Network> {
 public:
  NetworkHandle() = default;
  ~NetworkHandle() override {
    if (object) natively([&] { object.reset(); });
  }

  /// Runs `work(network)` natively, and waits for its kernels.
  template <class Work>
  void use(const Work& work) {
    natively([&] {
      work(c::object_of(this));
      place.fence();
    });
  }
};

}  // namespace talweg::python
