add_executable(talweg_command diff.cpp inspect.cpp main.cpp methods.cpp)
set_target_properties(talweg_command PROPERTIES
  OUTPUT_NAME talweg
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}
  INSTALL_RPATH_USE_LINK_PATH ON)
target_link_libraries(talweg_command PRIVATE talweg_objects CLI11::CLI11 nlohmann_json::nlohmann_json)
talweg_set_warnings(talweg_command)
talweg_unite_by_folder(talweg_command)
