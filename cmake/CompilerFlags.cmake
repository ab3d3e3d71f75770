# Warnings for every target of this project.
function(talweg_set_warnings target)
  if(CMAKE_CXX_COMPILER_ID MATCHES "GNU|Clang|IntelLLVM")
    target_compile_options(${target} PRIVATE
      "$<$<COMPILE_LANGUAGE:C,CXX>:-Wall;-Wextra;-Wshadow>"
      "$<$<COMPILE_LANG_AND_ID:Fortran,GNU>:-Wall;-Wextra;-std=f2018;-fimplicit-none>"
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
  if(TALWEG_ENABLE_CUDA AND "${Kokkos_CXX_COMPILER_ID};${KOKKOS_CXX_COMPILER_ID}" MATCHES NVIDIA)
    # The flags above reach only nvcc's host compiler.
    target_compile_options(${target} PRIVATE $<$<COMPILE_LANGUAGE:CXX>:--fmad=false>)
  endif()
  if(CMAKE_CXX_COMPILER_ID MATCHES "Clang|IntelLLVM")
    # A loop that stays scalar, as in a sanitized build, is no mistake.
    target_compile_options(${target} PRIVATE -Wno-pass-failed)
  endif()
endfunction()

# Later releases keep every call working, but may lay out the C++ types anew until 1.0.
function(talweg_set_library_properties target)
  set_target_properties(${target} PROPERTIES
    VERSION ${PROJECT_VERSION}
    SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
    POSITION_INDEPENDENT_CODE ON
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}
    ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}
    INSTALL_RPATH_USE_LINK_PATH ON)
  set_property(TARGET ${target} APPEND PROPERTY INSTALL_RPATH "$ORIGIN")
endfunction()
