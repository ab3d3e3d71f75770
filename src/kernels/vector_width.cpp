#include "kernels/vector_width.hpp"

#include <cstdlib>
#include <string_view>

namespace talweg::detail {

VectorWidth vector_width() {
#ifdef TALWEG_CHOOSE_VECTOR_WIDTH
  const char* variable = std::getenv("TALWEG_VECTOR_WIDTH");
  const std::string_view limit = variable != nullptr ? variable : "";
  if (limit != "baseline" && __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
    const bool widest = limit != "avx2" && __builtin_cpu_supports("avx512f");
    return widest ? VectorWidth::avx512 : VectorWidth::avx2;
  }
#endif
  return VectorWidth::baseline;
}

}  // namespace talweg::detail
