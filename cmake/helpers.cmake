# Sets `result` to the files that match the patterns, less those written for the other platform.
function(kiln_find_sources result mode)
  file(${mode} sources CONFIGURE_DEPENDS ${ARGN})
  if(WIN32)
    list(FILTER sources EXCLUDE REGEX "_posix\\.cpp$")
  else()
    list(FILTER sources EXCLUDE REGEX "_windows\\.cpp$")
  endif()
  set(${result} ${sources} PARENT_SCOPE)
endfunction()

# Precompiles the listed system headers for `target`.
function(kiln_precompile target)
  target_precompile_headers(${target} PRIVATE ${ARGN})
  target_compile_options(${target} PUBLIC $<$<COMPILE_LANGUAGE:CXX>:-fpch-preprocess>)
  # GCC never writes the same precompiled header twice. ccache reads this file in its place.
  file(CONFIGURE OUTPUT CMakeFiles/${target}.dir/cmake_pch.hxx.gch.sum CONTENT "${KILN_TOOLCHAIN} ${ARGN}")
endfunction()

# Makes `target` look for libraries in the listed folders alone, so that it can be copied to another machine.
# conda's GCC adds its own folder to every link, which is why the path is rewritten afterwards.
function(kiln_set_rpath target)
  if(WIN32)
    return()
  endif()
  set_target_properties(${target} PROPERTIES BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH "${ARGN}")
  list(JOIN ARGN ":" rpath)
  add_custom_command(
    TARGET ${target} POST_BUILD
    COMMAND ${CMAKE_COMMAND} -DFILE=$<TARGET_FILE:${target}> -DRPATH=${rpath}
            --log-level=WARNING -P ${PROJECT_SOURCE_DIR}/cmake/set_rpath.cmake
    VERBATIM)
endfunction()
