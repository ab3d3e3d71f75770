file(GLOB_RECURSE command_sources CONFIGURE_DEPENDS *.cpp)
add_executable(talweg_command ${command_sources})
set_target_properties(talweg_command PROPERTIES
  OUTPUT_NAME talweg
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}
  INSTALL_RPATH_USE_LINK_PATH ON)
target_link_libraries(talweg_command PRIVATE talweg_objects CLI11::CLI11 nlohmann_json::nlohmann_json)
talweg_set_warnings(talweg_command)
talweg_unite_by_folder(talweg_command)

# Not by libzip's own CMake package, which on Debian fails unless its programs are installed too.
find_path(LIBZIP_INCLUDE_DIR zip.h)
find_library(LIBZIP_LIBRARY zip)
if(LIBZIP_INCLUDE_DIR AND LIBZIP_LIBRARY)
  target_compile_definitions(talweg_command PRIVATE TALWEG_ENABLE_LIBZIP)
  target_include_directories(talweg_command SYSTEM PRIVATE ${LIBZIP_INCLUDE_DIR})
  target_link_libraries(talweg_command PRIVATE ${LIBZIP_LIBRARY})
else()
  message(STATUS "Talweg: without libzip, the talweg command takes no .npz files")
endif()

find_path(LIBCSV_INCLUDE_DIR csv.h)
find_library(LIBCSV_LIBRARY csv)
if(LIBCSV_INCLUDE_DIR AND LIBCSV_LIBRARY)
  target_compile_definitions(talweg_command PRIVATE TALWEG_ENABLE_LIBCSV)
  target_include_directories(talweg_command SYSTEM PRIVATE ${LIBCSV_INCLUDE_DIR})
  target_link_libraries(talweg_command PRIVATE ${LIBCSV_LIBRARY})
else()
  message(STATUS "Talweg: without libcsv, the talweg command takes no CSV files")
endif()
