# kiln_internal is everything in src/, for the tests. kiln is the shared library, which exports the C ABI alone.

kiln_find_sources(sources GLOB_RECURSE src/*.cpp)

file(GLOB embedded CONFIGURE_DEPENDS src/backend/cuda/kernels/*.cu src/backend/cuda/kernels/*.cuh src/ops/scalar.h src/ops/resample.h
     src/ops/pixels.h src/ops/picture_sampling.h src/ops/decoding.h src/ops/roi_sampling.h src/ops/cell.h)
set(embedded_source ${PROJECT_BINARY_DIR}/generated/embedded.cpp)
add_custom_command(
  OUTPUT ${embedded_source}
  COMMAND ${CMAKE_COMMAND} "-DFILES=${embedded}" -DOUTPUT=${embedded_source} -P ${PROJECT_SOURCE_DIR}/cmake/embed.cmake
  DEPENDS ${embedded} cmake/embed.cmake
  COMMENT "Embedding the CUDA kernels"
  VERBATIM)

set(hot_sources ${sources})
list(FILTER hot_sources INCLUDE REGEX "/src/(backend/cpu|ops|vision/(codecs|drawing))/")
if(NOT KILN_FUZZ)
  set_property(SOURCE ${hot_sources} APPEND PROPERTY COMPILE_OPTIONS -O3)
endif()
# Otherwise its loops that clamp are not vectorised. No result changes.
set_property(SOURCE src/backend/cpu/picture.cpp APPEND PROPERTY COMPILE_OPTIONS -fno-trapping-math)

set(codec_sources ${sources})
list(FILTER codec_sources INCLUDE REGEX "/src/vision/codecs/")
set_property(SOURCE ${codec_sources} APPEND PROPERTY COMPILE_OPTIONS -isystem${KILN_CODECS_DIR}/include)

configure_file(cmake/font.cpp.in generated/font.cpp @ONLY)
list(APPEND sources ${PROJECT_BINARY_DIR}/generated/font.cpp)
set_property(SOURCE ${PROJECT_BINARY_DIR}/generated/font.cpp PROPERTY SKIP_PRECOMPILE_HEADERS ON)

# The linker keeps the first copy of an inline function, so the files for wider instruction sets go last.
set(avx2_options -mavx2 -mfma -mf16c)
if(MINGW)
  # GCC cannot align the Windows stack to 32 bytes, yet spills with aligned moves.
  list(APPEND avx2_options -Wa,-muse-unaligned-vector-move)
endif()
set(avx512_options ${avx2_options} -mavx512f -mavx512bw -mavx512cd -mavx512dq -mavx512vl)
set(wide_sources)
foreach(set avx2 avx512)
  set(own ${sources})
  list(FILTER own INCLUDE REGEX "_${set}\\.cpp$")
  list(REMOVE_ITEM sources ${own})
  list(APPEND wide_sources ${own})
  if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
    set_property(SOURCE ${own} APPEND PROPERTY COMPILE_OPTIONS ${${set}_options})
    set_property(SOURCE ${own} PROPERTY SKIP_PRECOMPILE_HEADERS ON)
  endif()
endforeach()

add_library(kiln_internal STATIC ${sources} ${wide_sources} ${embedded_source})
target_include_directories(kiln_internal PUBLIC include src)
target_compile_definitions(kiln_internal PRIVATE KILN_BUILDING_LIBRARY=)
target_link_libraries(kiln_internal PUBLIC kiln_dependencies PRIVATE kiln_image_libraries)
kiln_join_by_folder(kiln_internal ${sources})
if(KILN_UNITY)
  # GCC takes a joined file for a header, in which a class must not hold a private type.
  target_compile_options(kiln_internal PRIVATE -Wno-subobject-linkage)
endif()
kiln_precompile(kiln_internal ${KILN_COMMON_HEADERS})

file(CONFIGURE OUTPUT generated/empty.cpp CONTENT "// CMake wants a source file in every target.\n")
set(KILN_EMPTY_SOURCE ${PROJECT_BINARY_DIR}/generated/empty.cpp)

add_library(kiln SHARED ${KILN_EMPTY_SOURCE})
target_include_directories(kiln PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:include>)
# CMake's WHOLE_ARCHIVE needs --push-state, which LLD lacks on Windows.
target_link_libraries(kiln PRIVATE -Wl,--whole-archive kiln_internal -Wl,--no-whole-archive)
# The static C++ runtime brings megabytes of debug information.
target_link_options(kiln PRIVATE ${KILN_STATIC_RUNTIME} $<$<CONFIG:Release>:LINKER:--strip-debug>)
kiln_set_rpath(kiln $ORIGIN)
if(WIN32)
  set_target_properties(kiln PROPERTIES PREFIX "" IMPORT_PREFIX "" IMPORT_SUFFIX .lib)
else()
  target_link_options(kiln PRIVATE LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/exports.map LINKER:-z,defs)

  # The library looks for NVRTC beside itself.
  file(GLOB nvrtc ${KILN_CUDA_DIR}/lib/libnvrtc.so.?? ${KILN_CUDA_DIR}/lib/libnvrtc-builtins.so.??.?)
  file(MAKE_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
  foreach(path IN LISTS nvrtc)
    cmake_path(GET path FILENAME name)
    file(CREATE_LINK ${path} ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/${name} SYMBOLIC)
  endforeach()
endif()
