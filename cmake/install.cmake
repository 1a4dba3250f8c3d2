# What `cmake --install` copies: the library, its headers, the command, the notices, and the package for find_package.

include(CMakePackageConfigHelpers)

install(TARGETS kiln EXPORT Kiln RUNTIME DESTINATION bin LIBRARY DESTINATION lib ARCHIVE DESTINATION lib)
install(TARGETS kiln_cli RUNTIME DESTINATION bin)
install(DIRECTORY include/kiln DESTINATION include)
install(FILES LICENSE NOTICE DESTINATION share/doc/kiln)
install(DIRECTORY packaging/licenses DESTINATION share/doc/kiln)

install(EXPORT Kiln NAMESPACE Kiln:: FILE KilnConfig.cmake DESTINATION lib/cmake/Kiln)
# Every release serves the programs of those before it.
write_basic_package_version_file(KilnConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/KilnConfigVersion.cmake DESTINATION lib/cmake/Kiln)
