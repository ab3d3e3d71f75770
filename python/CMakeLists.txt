find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_beside_python
                OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
find_package(nanobind CONFIG REQUIRED HINTS ${nanobind_beside_python})

file(GLOB native_sources CONFIGURE_DEPENDS native/*.cpp)
nanobind_add_module(talweg_python NB_SUPPRESS_WARNINGS ${native_sources})
target_link_libraries(talweg_python PRIVATE talweg_objects)
talweg_set_warnings(talweg_python)
talweg_unite_by_folder(talweg_python)
# The variables in Kokkos's headers must stay visible; see exports.map.
set_target_properties(talweg_python PROPERTIES
  OUTPUT_NAME _core CXX_VISIBILITY_PRESET default INSTALL_RPATH_USE_LINK_PATH ON)
target_compile_options(talweg_python PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-attributes>)
if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
  # The process may also load a libtalweg of another version.
  target_link_options(talweg_python PRIVATE LINKER:-Bsymbolic-functions
                      LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/exports.map)
endif()

if(SKBUILD)
  set(package talweg)
else()
  set(TALWEG_PYTHON_INSTALL_DIR lib/python${Python_VERSION_MAJOR}.${Python_VERSION_MINOR}/site-packages
      CACHE STRING "Where the Python package goes, within the prefix")
  set(package ${TALWEG_PYTHON_INSTALL_DIR}/talweg)
  install(DIRECTORY talweg/ DESTINATION ${package} PATTERN __pycache__ EXCLUDE)
endif()
install(TARGETS talweg_python DESTINATION ${package} COMPONENT python)
if(NOT SKBUILD)
  return()
endif()

# A wheel has the command too, and any Kokkos that was built for it.
set(programs talweg_python)
if(TARGET talweg_command)
  list(APPEND programs talweg_command)
  install(TARGETS talweg_command DESTINATION ${package} COMPONENT python)
endif()
if(TALWEG_OWN_KOKKOS)
  set_target_properties(${programs} PROPERTIES INSTALL_RPATH "$ORIGIN/lib")
  foreach(library kokkoscore kokkoscontainers kokkoskernels)
    file(REAL_PATH ${TALWEG_OWN_KOKKOS}/lib/lib${library}.so file)
    install(PROGRAMS ${file} DESTINATION ${package}/lib COMPONENT python
            RENAME $<TARGET_SONAME_FILE_NAME:Kokkos::${library}>)
  endforeach()
  install(FILES ${TALWEG_OWN_KOKKOS}/LICENSE DESTINATION ${package}/lib RENAME LICENSE.kokkos
          COMPONENT python)
endif()
