# The libFuzzer programs. A sanitized build is slow, so each is built from only the sources that it reaches.

add_compile_options(-fsanitize=fuzzer-no-link,float-cast-overflow -fno-sanitize-recover=all -gline-tables-only
                    -ffunction-sections -fdata-sections)
add_compile_definitions(_GLIBCXX_ASSERTIONS=)
# What is never reached may call into sources that are left out.
add_link_options(-fsanitize=fuzzer LINKER:--gc-sections LINKER:-z,start-stop-gc)
include_directories(include src tests)

kiln_find_sources(sources GLOB src/core/*.cpp)
add_library(fuzz_core STATIC ${sources} tests/fuzz/verdict.cpp)
target_link_libraries(fuzz_core PUBLIC kiln_dependencies)
target_precompile_headers(fuzz_core PRIVATE ${KILN_COMMON_HEADERS})

# Adds a library of the files that match the patterns.
function(kiln_fuzz_library name)
  kiln_find_sources(sources GLOB_RECURSE ${ARGN})
  add_library(${name} STATIC ${sources})
  target_link_libraries(${name} PUBLIC fuzz_core)
  target_precompile_headers(${name} REUSE_FROM fuzz_core)
endfunction()

kiln_fuzz_library(fuzz_labels src/vision/labels.cpp src/vision/literal.cpp src/vision/metadata.cpp)
kiln_fuzz_library(fuzz_archives src/train/archive.cpp src/train/safetensors.cpp src/train/torchsharp.cpp)
kiln_fuzz_library(fuzz_codecs src/vision/codecs/*.cpp src/vision/formats.cpp src/vision/image.cpp)
target_link_libraries(fuzz_codecs PUBLIC kiln_image_libraries)
kiln_fuzz_library(
  fuzz_compiler src/graph/*.cpp src/ops/*.cpp src/onnx/*.cpp src/passes/*.cpp src/backend/arena_sizing.cpp
  src/backend/cpu/*.cpp src/runtime/opt_shape.cpp src/runtime/profiles.cpp src/runtime/signature.cpp
  src/runtime/stage_shapes.cpp tests/fuzz/loading.cpp tests/fuzz/mutation.cpp)
# Tracing comparisons is slow, and the mutator already knows the numbers that matter.
target_compile_options(fuzz_compiler PRIVATE -fno-sanitize-coverage=trace-cmp)
# Its speed matters, and its coverage would only mislead.
set_source_files_properties(tests/fuzz/mutation.cpp PROPERTIES COMPILE_OPTIONS -fno-sanitize=all SKIP_PRECOMPILE_HEADERS ON)
kiln_fuzz_library(
  fuzz_plans src/runtime/options.cpp src/runtime/plan_file.cpp src/runtime/source.cpp src/runtime/stored_options.cpp
  src/backend/cuda/cache.cpp src/backend/cuda/compiler.cpp src/backend/cuda/device.cpp src/backend/cuda/pack.cpp
  src/backend/cuda/target.cpp src/runtime/calibration_record.cpp src/vision/plan.cpp src/vision/preprocessing.cpp
  src/vision/stored_options.cpp)
target_sources(fuzz_plans PRIVATE ${embedded_source})
target_link_libraries(fuzz_plans PUBLIC fuzz_compiler)

# Adds the program fuzz_NAME, which gives its inputs to read_NAME() in tests/fuzz/NAME.cpp.
function(kiln_fuzzer name library)
  cmake_parse_arguments(PARSE_ARGV 2 fuzzer "" MUTATOR "")
  configure_file(cmake/fuzzer.cpp.in generated/fuzz_${name}.cpp @ONLY)
  add_executable(fuzz_${name} tests/fuzz/${name}.cpp ${PROJECT_BINARY_DIR}/generated/fuzz_${name}.cpp)
  target_link_libraries(fuzz_${name} PRIVATE ${library})
  target_precompile_headers(fuzz_${name} REUSE_FROM fuzz_core)
endfunction()

kiln_fuzzer(npy fuzz_core)
kiln_fuzzer(metadata fuzz_labels)
kiln_fuzzer(image fuzz_codecs)
kiln_fuzzer(plan fuzz_plans MUTATOR mutate_plan)
kiln_fuzzer(tensor fuzz_compiler MUTATOR mutate_message)
kiln_fuzzer(onnx fuzz_compiler MUTATOR mutate_message)
kiln_fuzzer(cache fuzz_compiler)
kiln_fuzzer(checkpoint fuzz_archives)
