file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cpp)
list(FILTER sources EXCLUDE REGEX "^command/")
if(TALWEG_ENABLE_MPI)
  list(REMOVE_ITEM sources comm/no_mpi.cpp)
else()
  list(FILTER sources EXCLUDE REGEX "^comm/mpi")
endif()
if(TALWEG_ENABLE_HDF5)
  list(REMOVE_ITEM sources checkpoint/no_hdf5.cpp)
else()
  list(FILTER sources EXCLUDE REGEX "^checkpoint/hdf5")
endif()
foreach(vendor lapack kokkos_kernels cuda rocsolver onemkl)
  string(TOUPPER ${vendor} name)
  if(NOT TALWEG_ENABLE_${name})
    list(REMOVE_ITEM sources dense/${vendor}.cpp)
  endif()
endforeach()

configure_file(${PROJECT_SOURCE_DIR}/cmake/config.h.in ${PROJECT_BINARY_DIR}/include/talweg/config.h)
set(headers ${PROJECT_SOURCE_DIR}/include ${PROJECT_BINARY_DIR}/include)

# The library exports only its API. Tests, benchmarks and the command link its objects instead.
add_library(talweg_objects OBJECT ${sources})
set_target_properties(talweg_objects PROPERTIES POSITION_INDEPENDENT_CODE ON VISIBILITY_INLINES_HIDDEN ON)
target_compile_features(talweg_objects PUBLIC cxx_std_17)
target_include_directories(talweg_objects PUBLIC ${headers} ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(talweg_objects PUBLIC ${TALWEG_PUBLIC_LIBRARIES} ${TALWEG_PRIVATE_LIBRARIES})
talweg_set_warnings(talweg_objects)
talweg_set_kernel_flags(talweg_objects)
talweg_unite_by_folder(talweg_objects)
# GCC would turn the short loops of their passes into string instructions, which are several times slower.
set_source_files_properties(solvers/search/descent_passes.cpp solvers/search/evaluation.cpp solvers/search/points.cpp
                            solvers/search/projected_cg.cpp solvers/vectors/combinations.cpp
                            methods/mma/approximation.cpp methods/sqp/kernels.cpp
                            PROPERTIES COMPILE_OPTIONS $<$<CXX_COMPILER_ID:GNU>:-fno-tree-loop-distribute-patterns>)
# Like a BLAS, a network's kernels need fused multiply-adds for their speed.
set_source_files_properties(network/host_products.cpp network/passes.cpp PROPERTIES
                            COMPILE_OPTIONS $<$<CXX_COMPILER_ID:GNU,Clang,IntelLLVM>:-ffp-contract=fast>)

add_library(talweg ${TALWEG_LIBRARY_TYPE} $<TARGET_OBJECTS:talweg_objects>)
add_library(Talweg::talweg ALIAS talweg)
talweg_set_library_properties(talweg)
target_compile_features(talweg PUBLIC cxx_std_17)
target_include_directories(talweg PUBLIC "$<BUILD_INTERFACE:${headers}>"
                           $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_link_libraries(talweg PUBLIC ${TALWEG_PUBLIC_LIBRARIES} PRIVATE ${TALWEG_PRIVATE_LIBRARIES})
if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
  set(exports ${PROJECT_SOURCE_DIR}/cmake/exports.map)
  target_link_options(talweg PRIVATE LINKER:--version-script=${exports})
  set_target_properties(talweg PROPERTIES LINK_DEPENDS ${exports})
  if(NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize")
    target_link_options(talweg PRIVATE LINKER:--no-undefined)
  endif()
endif()

if(TARGET CLI11::CLI11 AND TARGET nlohmann_json::nlohmann_json)
  add_subdirectory(command)
else()
  message(STATUS "Talweg: without CLI11 and nlohmann_json, the talweg command is not built")
endif()

if(TALWEG_ENABLE_FORTRAN)
  add_subdirectory(bindings/fortran)
endif()
