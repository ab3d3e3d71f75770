# Lets `pip install` work without any preparation on Debian. It runs before the compilers are
# looked for, because they may be among what is missing.
set(named "")
foreach(variable Kokkos_ROOT Kokkos_DIR CMAKE_PREFIX_PATH MPI_HOME MPI_CXX_COMPILER HDF5_ROOT)
  if(${variable})
    string(REPLACE ";" ":" value "${${variable}}")
    list(APPEND named "-D${variable}=${value}")
  endif()
endforeach()
file(REAL_PATH ${Python_EXECUTABLE} interpreter)
list(APPEND named -DPython_EXECUTABLE=${interpreter})
execute_process(COMMAND bash ${CMAKE_CURRENT_LIST_DIR}/../scripts/lib/prepare_wheel.sh ${named}
                OUTPUT_VARIABLE own_kokkos OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
if(own_kokkos)
  set(TALWEG_OWN_KOKKOS ${own_kokkos} CACHE INTERNAL "")
  set(Kokkos_ROOT ${own_kokkos} CACHE INTERNAL "")
  set(KokkosKernels_ROOT ${own_kokkos} CACHE INTERNAL "")
endif()
