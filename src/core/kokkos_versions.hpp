#pragma once

// Everything that differs between Kokkos 3.4 and 5.

#include <Kokkos_Core.hpp>

#include <optional>
#include <string>

namespace talweg::detail {

#if KOKKOS_VERSION >= 30700
using Kokkos::exp;
using Kokkos::fabs;
using Kokkos::pow;
using Kokkos::sqrt;
#else
using Kokkos::Experimental::exp;
using Kokkos::Experimental::fabs;
using Kokkos::Experimental::pow;
using Kokkos::Experimental::sqrt;
#endif

template <class Space>
void fence_instance(const Space& space, [[maybe_unused]] const std::string& label) {
#if KOKKOS_VERSION >= 30600
  space.fence(label);
#else
  space.fence();
#endif
}

/// Whether Kokkos has been finalized. Before Kokkos 3.7 there is no way to ask, so this returns
/// false; initializing those versions a second time does no harm.
inline bool kokkos_has_ended() {
#if KOKKOS_VERSION >= 30700
  return Kokkos::is_finalized();
#else
  return false;
#endif
}

/// Without a `device`, Kokkos chooses one by the process's rank on its node.
inline void start_kokkos_quietly(std::optional<int> device) {
#if KOKKOS_VERSION >= 30700
  Kokkos::InitializationSettings settings;
  settings.set_disable_warnings(true);
  if (device) settings.set_device_id(*device);
#else
  Kokkos::InitArguments settings;
  settings.disable_warnings = true;
  if (device) settings.device_id = *device;
#endif
  Kokkos::initialize(settings);
}

/// Lets this thread launch host kernels, once the thread that has started Kokkos has called it too.
/// Before Kokkos 3.7, OpenMP serves only that thread. Two threads must not launch at once.
inline void admit_this_thread() {
#if defined(KOKKOS_ENABLE_OPENMP) && KOKKOS_VERSION < 30700
  static Kokkos::Impl::OpenMPExec* shared = nullptr;
  auto& own = Kokkos::Impl::t_openmp_instance;
  if (own != nullptr) shared = own;
  own = shared;
#endif
}

}  // namespace talweg::detail
