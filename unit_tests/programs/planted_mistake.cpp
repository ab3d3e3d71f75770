// Makes one of the mistakes that only a GPU punishes, or none. It ends with 0 if the result is
// right.

#include <string_view>

#include <talweg/kokkos.hpp>

#include "core/launch.hpp"

using namespace talweg::detail;

struct Double {
  DevicePointer<double> x;

  KOKKOS_FUNCTION void operator()(std::int64_t i) const { x[i] *= 2; }
};

int main(int argc, char** argv) {
  const std::string_view mistake = argc > 1 ? argv[1] : "";
  const Kokkos::ScopeGuard kokkos(argc, argv);
  const Executor executor{DeviceSpace()};
  const Buffer buffer = executor.allocate("x", sizeof(double));
  auto* on_device = static_cast<double*>(buffer.get());

  double staging = 21;
  executor.upload(on_device, &staging, sizeof staging);
  if (mistake != "missing_fence") executor.fence();
  staging = 0;
  launch(executor, "double", 1, Double{DevicePointer<double>(on_device)});
  executor.fence();

  double result = 0;
  if (mistake == "host_read") {
    result = *on_device;
  } else {
    executor.download(&result, on_device, sizeof result);
  }
  return result == 42 ? 0 : 1;
}
