# MPICH's flags for Fortran would reach the C file too.
if(TALWEG_ENABLE_MPI AND MPI_Fortran_COMPILE_OPTIONS)
  set_property(TARGET MPI::MPI_Fortran PROPERTY INTERFACE_COMPILE_OPTIONS
               "$<$<COMPILE_LANGUAGE:Fortran>:${MPI_Fortran_COMPILE_OPTIONS}>")
endif()

# The C side needs this Fortran compiler's descriptors, but none of the headers beside theirs.
# Another compiler's descriptors have another layout, so only this one's own folders are searched.
file(REAL_PATH ${CMAKE_Fortran_COMPILER} compiler)
cmake_path(GET compiler PARENT_PATH bin)
set(own_folders ${CMAKE_Fortran_IMPLICIT_INCLUDE_DIRECTORIES} ${CMAKE_Fortran_IMPLICIT_LINK_DIRECTORIES})
list(FILTER own_folders EXCLUDE REGEX "^(/usr(/local)?)?/(include|lib[^/]*)(/[^/]*-linux-gnu)?$")
if(CMAKE_Fortran_COMPILER_ID STREQUAL "GNU")
  execute_process(COMMAND ${CMAKE_Fortran_COMPILER} -print-file-name=include
                  OUTPUT_VARIABLE own_folders OUTPUT_STRIP_TRAILING_WHITESPACE)
endif()
find_file(TALWEG_FORTRAN_BINDING_HEADER ISO_Fortran_binding.h REQUIRED NO_DEFAULT_PATH
          PATHS ${own_folders} ${bin}/../include/flang ${bin}/../opt/compiler/include
          PATH_SUFFIXES ../include DOC "The Fortran compiler's own ISO_Fortran_binding.h")
configure_file(${TALWEG_FORTRAN_BINDING_HEADER} include/ISO_Fortran_binding.h COPYONLY)

add_library(talweg_fortran ${TALWEG_LIBRARY_TYPE} c_api.F90 support.F90 parts.F90 arrays.F90 callbacks.F90
            queries.F90 rounds.F90 network.F90 optimizer.F90 checkpoints.F90 functional.F90 gathers.F90
            talweg.F90 describe.c)
add_library(Talweg::fortran ALIAS talweg_fortran)
talweg_set_library_properties(talweg_fortran)
set_target_properties(talweg_fortran PROPERTIES
  EXPORT_NAME fortran
  Fortran_MODULE_DIRECTORY ${PROJECT_BINARY_DIR}/modules)
target_include_directories(talweg_fortran
  PUBLIC $<BUILD_INTERFACE:${PROJECT_BINARY_DIR}/modules>
         $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}/talweg/modules>)
target_include_directories(talweg_fortran SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/include)
target_link_libraries(talweg_fortran PUBLIC talweg)
if(TALWEG_ENABLE_MPI)
  target_link_libraries(talweg_fortran PUBLIC MPI::MPI_Fortran)
endif()
talweg_set_warnings(talweg_fortran)
