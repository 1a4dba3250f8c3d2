# The `kiln` command, a client of the public API alone.

kiln_find_sources(sources GLOB cli/*.cpp)
if(NOT sources)
  add_custom_target(kiln_cli)
  return()
endif()

add_executable(kiln_cli ${sources})
set_target_properties(kiln_cli PROPERTIES OUTPUT_NAME kiln)
target_link_libraries(kiln_cli PRIVATE kiln kiln_dependencies)
target_link_options(kiln_cli PRIVATE ${KILN_STATIC_RUNTIME})
kiln_set_rpath(kiln_cli $ORIGIN $ORIGIN/../lib)
