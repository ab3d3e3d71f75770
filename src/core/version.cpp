#include <talweg/version.hpp>

#include <Kokkos_Core.hpp>

#include <talweg/config.h>

#include "core/text.hpp"

namespace talweg {

const char* version() { return TALWEG_VERSION; }

const char* build_options() {
  static const std::string text = detail::concat(
      "version=" TALWEG_VERSION " kokkos=", KOKKOS_VERSION / 10000, ".", KOKKOS_VERSION / 100 % 100,
      ".", KOKKOS_VERSION % 100, " execution_space=", Kokkos::DefaultExecutionSpace::name(),
      " " TALWEG_LIBRARIES);
  return text.c_str();
}

}  // namespace talweg
