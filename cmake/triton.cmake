# The backend for Triton Inference Server, a client of the public API alone. Its folder is complete, to be copied into a
# server's `backends`.

set(folder ${PROJECT_BINARY_DIR}/triton/backends/kiln)
kiln_find_sources(sources GLOB integrations/triton/*.cpp)
add_library(triton_kiln MODULE ${sources})
# Compiled as one file, as the command is.
set_target_properties(triton_kiln PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${folder} UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
# It does no heavy work.
target_compile_options(triton_kiln PRIVATE -O1)
target_link_libraries(triton_kiln PRIVATE kiln kiln_dependencies)
# Triton's functions stay undefined until the server loads it. It is never unloaded, because a batcher's worker may still
# be returning from its callback.
target_link_options(triton_kiln PRIVATE ${KILN_STATIC_RUNTIME} -s LINKER:-z,nodelete
                    LINKER:--version-script=${PROJECT_SOURCE_DIR}/integrations/triton/exports.map)
kiln_set_rpath(triton_kiln $ORIGIN)

add_custom_target(
  triton_backend
  COMMAND ${CMAKE_COMMAND} -E copy_if_different $<TARGET_FILE:kiln> ${folder}/$<TARGET_SONAME_FILE_NAME:kiln>
  VERBATIM)
add_dependencies(triton_backend triton_kiln)
