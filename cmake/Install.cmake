include(CMakePackageConfigHelpers)

set(package_directory ${CMAKE_INSTALL_LIBDIR}/cmake/Talweg)
install(TARGETS talweg EXPORT TalwegTargets)
install(TARGETS talweg_command)
install(DIRECTORY include/talweg ${PROJECT_BINARY_DIR}/include/talweg TYPE INCLUDE)
install(EXPORT TalwegTargets NAMESPACE Talweg:: DESTINATION ${package_directory})
configure_package_config_file(cmake/TalwegConfig.cmake.in TalwegConfig.cmake
                              INSTALL_DESTINATION ${package_directory})
write_basic_package_version_file(TalwegConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/TalwegConfig.cmake
              ${PROJECT_BINARY_DIR}/TalwegConfigVersion.cmake
        DESTINATION ${package_directory})
