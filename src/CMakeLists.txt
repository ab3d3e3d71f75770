file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/src/command/")
if(TALWEG_ENABLE_MPI)
  list(FILTER sources EXCLUDE REGEX "/comm/no_mpi.cpp$")
else()
  list(FILTER sources EXCLUDE REGEX "/comm/mpi[a-z_]*.cpp$")
endif()
if(TALWEG_ENABLE_HDF5)
  list(FILTER sources EXCLUDE REGEX "/checkpoint/no_hdf5.cpp$")
else()
  list(FILTER sources EXCLUDE REGEX "/checkpoint/hdf5[a-z_]*.cpp$")
endif()
foreach(vendor lapack kokkos_kernels cuda)
  string(TOUPPER ${vendor} name)
  if(NOT TALWEG_ENABLE_${name})
    list(FILTER sources EXCLUDE REGEX "/dense/${vendor}.cpp$")
  endif()
endforeach()

configure_file(${PROJECT_SOURCE_DIR}/cmake/config.h.in ${PROJECT_BINARY_DIR}/include/talweg/config.h)

add_library(talweg ${TALWEG_LIBRARY_TYPE} ${sources})
add_library(Talweg::talweg ALIAS talweg)
set_target_properties(talweg PROPERTIES
  POSITION_INDEPENDENT_CODE ON
  VISIBILITY_INLINES_HIDDEN ON
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}
  ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}
  INSTALL_RPATH_USE_LINK_PATH ON)
target_compile_features(talweg PUBLIC cxx_std_17)
target_include_directories(talweg
  PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
         $<BUILD_INTERFACE:${PROJECT_BINARY_DIR}/include>
         $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>
  PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(talweg PUBLIC Kokkos::kokkos PRIVATE Threads::Threads)
if(TALWEG_ENABLE_KOKKOS_KERNELS)
  target_link_libraries(talweg PRIVATE Kokkos::kokkoskernels)
endif()
if(TALWEG_ENABLE_LAPACK)
  target_link_libraries(talweg PRIVATE LAPACK::LAPACK)
endif()
if(TALWEG_ENABLE_CUDA)
  target_link_libraries(talweg PRIVATE CUDA::cublas CUDA::cusolver)
endif()
if(TALWEG_ENABLE_MPI)
  target_link_libraries(talweg PUBLIC MPI::MPI_CXX)
endif()
if(TALWEG_ENABLE_HDF5)
  target_link_libraries(talweg PRIVATE HDF5::HDF5)
endif()
if(CMAKE_SYSTEM_NAME STREQUAL "Linux" AND NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize")
  target_link_options(talweg PRIVATE LINKER:--no-undefined)
endif()
talweg_set_warnings(talweg)
talweg_set_kernel_flags(talweg)

file(GLOB command_sources CONFIGURE_DEPENDS command/*.cpp)
add_executable(talweg_command ${command_sources})
file(RELATIVE_PATH library_from_command ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(talweg_command PROPERTIES
  OUTPUT_NAME talweg
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}
  INSTALL_RPATH "$ORIGIN/${library_from_command}"
  INSTALL_RPATH_USE_LINK_PATH ON)
target_include_directories(talweg_command PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(talweg_command PRIVATE Talweg::talweg)
talweg_set_warnings(talweg_command)
