# Defines Kiln::kiln for a project that adds Kiln with FetchContent or add_subdirectory.
# The library is built apart, with its own toolchain. Only a C ABI lies between the two, so their compilers can differ.

if(NOT CMAKE_HOST_SYSTEM_NAME STREQUAL "Linux" OR NOT CMAKE_SYSTEM_NAME STREQUAL "Linux"
   OR NOT CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  message(FATAL_ERROR "Kiln builds as a subproject only on and for x86-64 Linux. For Windows, unpack its archive "
                      "and use find_package(Kiln); see docs/install.md.")
endif()

set(library ${PROJECT_SOURCE_DIR}/build/lib/libkiln.so)
add_custom_target(
  kiln_build
  COMMAND ${CMAKE_COMMAND} -E env --unset=CFLAGS --unset=CXXFLAGS --unset=CPPFLAGS --unset=LDFLAGS --unset=MAKEFLAGS
          --unset=CMAKE_TOOLCHAIN_FILE KILN_UNITY=1 ${PROJECT_SOURCE_DIR}/dev build kiln
  BYPRODUCTS ${library}
  COMMENT "Building Kiln"
  USES_TERMINAL VERBATIM)

add_library(Kiln::kiln SHARED IMPORTED GLOBAL)
set_target_properties(Kiln::kiln PROPERTIES IMPORTED_LOCATION ${library} IMPORTED_SONAME libkiln.so
                                            INTERFACE_INCLUDE_DIRECTORIES ${PROJECT_SOURCE_DIR}/include)
add_dependencies(Kiln::kiln kiln_build)
