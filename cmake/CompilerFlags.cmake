# Warnings for every target of this project.
function(talweg_set_warnings target)
  if(CMAKE_CXX_COMPILER_ID MATCHES "GNU|Clang|IntelLLVM")
    target_compile_options(${target} PRIVATE -Wall -Wextra -Wshadow
                           $<$<BOOL:${TALWEG_WARNINGS_AS_ERRORS}>:-Werror>)
  endif()
endfunction()

# A loop with a square root or a comparison vectorises only if it need not set errno or preserve
# floating-point flags. Without fused multiply-adds, every vector width and layout gives the same
# bits. None of this reorders arithmetic, as -ffast-math would.
function(talweg_set_kernel_flags target)
  if(CMAKE_CXX_COMPILER_ID MATCHES "GNU|Clang|IntelLLVM")
    target_compile_options(${target} PRIVATE -fno-fast-math -fno-math-errno -fno-trapping-math
                           -ffp-contract=off)
  endif()
  if(CMAKE_CXX_COMPILER_ID MATCHES "Clang|IntelLLVM")
    # A loop that stays scalar, as in a sanitized build, is no mistake.
    target_compile_options(${target} PRIVATE -Wno-pass-failed)
  endif()
endfunction()
