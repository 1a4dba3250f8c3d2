# Compiler and linker settings shared by every target.

set(CMAKE_C_STANDARD 99)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_C_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

add_compile_options(-Wall -Wextra -Werror -Wno-missing-field-initializers)
add_compile_options($<$<COMPILE_LANGUAGE:C>:-pedantic-errors>)
add_compile_definitions(KILN_VERSION="${PROJECT_VERSION}")
if(WIN32)
  add_compile_definitions(NOMINMAX= WIN32_LEAN_AND_MEAN=)
  set(KILN_STATIC_RUNTIME -static)
else()
  # For programs too, so that they can share a precompiled header with a library.
  add_compile_options(-fPIC)
  set(KILN_STATIC_RUNTIME -static-libstdc++ -static-libgcc)
endif()

if(KILN_SANITIZER)
  set(CMAKE_CXX_FLAGS_RELEASE "-O1")
  add_compile_options(-fsanitize=${KILN_SANITIZER} -fno-omit-frame-pointer -w)
  add_link_options(-fsanitize=${KILN_SANITIZER})
  # A sanitizer must see the one C++ runtime that every part of the process uses.
  set(KILN_STATIC_RUNTIME "")
endif()

set(CMAKE_UNITY_BUILD_RELOCATABLE ON)
find_program(KILN_CCACHE ccache)
if(KILN_CCACHE)
  # base_dir makes paths relative, so that clones and worktrees share their results.
  set(CMAKE_CXX_COMPILER_LAUNCHER
      ${KILN_CCACHE} base_dir=${PROJECT_SOURCE_DIR} depend_mode=true pch_external_checksum=true
      sloppiness=pch_defines,time_macros,include_file_mtime,include_file_ctime)
endif()

if(MINGW)
  # A file joined from many has more sections than an ordinary object can hold.
  add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-Wa,-mbig-obj>)
endif()
