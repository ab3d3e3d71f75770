include(CMakePackageConfigHelpers)

set(package_directory ${CMAKE_INSTALL_LIBDIR}/cmake/Talweg)
install(TARGETS talweg EXPORT TalwegTargets)
if(TARGET talweg_command)
  install(TARGETS talweg_command)
endif()
install(DIRECTORY include/talweg ${PROJECT_BINARY_DIR}/include/talweg TYPE INCLUDE)
install(EXPORT TalwegTargets NAMESPACE Talweg:: DESTINATION ${package_directory})
if(TALWEG_ENABLE_FORTRAN)
  install(TARGETS talweg_fortran EXPORT TalwegFortranTargets)
  install(DIRECTORY ${PROJECT_BINARY_DIR}/modules DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/talweg)
  install(EXPORT TalwegFortranTargets NAMESPACE Talweg:: DESTINATION ${package_directory})
endif()

# A wrapper such as mpicxx is often a link that can be switched, so this follows it to the last link
# that is named after it. Open MPI's wrapper program acts by the name it is called by.
function(talweg_pin result path)
  while(IS_SYMLINK "${path}")
    file(READ_SYMLINK "${path}" next)
    get_filename_component(folder "${path}" DIRECTORY)
    get_filename_component(next "${next}" ABSOLUTE BASE_DIR "${folder}")
    if(NOT next MATCHES "/(mpi|h5)[^/]*$")
      break()
    endif()
    set(path "${next}")
  endwhile()
  set(${result} "${path}" PARENT_SCOPE)
endfunction()

set(TALWEG_PREFERENCES "")
foreach(variable Kokkos_DIR KokkosKernels_DIR MPI_C_COMPILER MPI_CXX_COMPILER MPI_Fortran_COMPILER
        HDF5_DIR HDF5_C_COMPILER_EXECUTABLE CUDAToolkit_NVCC_EXECUTABLE rocblas_DIR rocsolver_DIR
        MKL_DIR)
  if(${variable})
    talweg_pin(path "${${variable}}")
    string(APPEND TALWEG_PREFERENCES "_talweg_prefer(${variable} \"${path}\")\n")
  endif()
endforeach()
configure_package_config_file(cmake/TalwegConfig.cmake.in TalwegConfig.cmake
                              INSTALL_DESTINATION ${package_directory})
write_basic_package_version_file(TalwegConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/TalwegConfig.cmake
              ${PROJECT_BINARY_DIR}/TalwegConfigVersion.cmake cmake/TalwegKokkos.cmake
              cmake/TalwegMkl.cmake
        DESTINATION ${package_directory})

# pkg-config. A C or Fortran compiler must be told of all that a static Talweg needs.
set(pc_libraries -ltalweg)
if(TALWEG_ENABLE_FORTRAN)
  list(PREPEND pc_libraries -ltalweg_fortran)
  set(pc_modules " -I\${includedir}/talweg/modules")
endif()
if(TALWEG_LIBRARY_TYPE STREQUAL "STATIC")
  if("OPENMP" IN_LIST Kokkos_DEVICES)
    find_package(OpenMP QUIET COMPONENTS CXX)  # Kokkos 3 gives only a flag
  endif()
  set(kernels "")
  if(TALWEG_ENABLE_KOKKOS_KERNELS)
    set(kernels ${TALWEG_KERNELS_TARGET})
  endif()
  foreach(target ${kernels} Kokkos::kokkoscontainers Kokkos::kokkoscore CUDA::cusolver
          CUDA::cublas CUDA::cudart CUDA::cuda_driver roc::rocsolver roc::rocblas hip::amdhip64
          MKL::mkl_sycl_lapack MKL::mkl_sycl_blas MKL::mkl_intel_lp64 MKL::mkl_sequential MKL::mkl_core)
    if(TARGET ${target})
      list(APPEND pc_libraries $<TARGET_LINKER_FILE:${target}>)
    endif()
  endforeach()
  list(APPEND pc_libraries ${MPI_CXX_LIBRARIES} ${LAPACK_LIBRARIES} ${OpenMP_CXX_LIBRARIES})
  foreach(library IN LISTS HDF5_C_LIBRARIES CMAKE_CXX_IMPLICIT_LINK_LIBRARIES CMAKE_DL_LIBS)
    if(TARGET ${library})
      list(APPEND pc_libraries $<TARGET_LINKER_FILE:${library}>)
    elseif(IS_ABSOLUTE ${library})
      list(APPEND pc_libraries ${library})
    else()
      list(APPEND pc_libraries -l${library})
    endif()
  endforeach()
  list(APPEND pc_libraries -pthread)
endif()
file(RELATIVE_PATH prefix_from_pc ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_PREFIX})
configure_file(cmake/talweg.pc.in talweg.pc.in @ONLY)
file(GENERATE OUTPUT ${PROJECT_BINARY_DIR}/talweg.pc INPUT ${PROJECT_BINARY_DIR}/talweg.pc.in)
install(FILES ${PROJECT_BINARY_DIR}/talweg.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
