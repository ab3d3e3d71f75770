# Takes the place of CMake's own, which cannot run SimGrid's programs and would find another MPI.
find_path(SMPI_INCLUDE_DIR smpi.h PATH_SUFFIXES smpi REQUIRED)
find_library(SMPI_LIBRARY simgrid REQUIRED)
add_library(MPI::MPI_CXX INTERFACE IMPORTED GLOBAL)
target_include_directories(MPI::MPI_CXX INTERFACE ${SMPI_INCLUDE_DIR})
target_compile_definitions(MPI::MPI_CXX INTERFACE SMPI_NO_OVERRIDE_MALLOC)
target_link_libraries(MPI::MPI_CXX INTERFACE ${SMPI_LIBRARY})
set(MPI_FOUND ON)
