# Talweg over SimGrid's MPI, for run.sh. SimGrid loads the program as a module.
cmake_minimum_required(VERSION 3.20)
project(SimulatedCluster LANGUAGES C CXX)

set(CMAKE_MODULE_PATH ${PROJECT_SOURCE_DIR})
set(TALWEG_ENABLE_HDF5 OFF CACHE BOOL "")
add_subdirectory(../.. talweg EXCLUDE_FROM_ALL)

add_library(step_time MODULE step_time.cpp)
target_link_libraries(step_time PRIVATE talweg_objects)
target_link_options(step_time PRIVATE LINKER:-Bsymbolic-functions)
