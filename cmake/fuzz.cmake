# The libFuzzer programs. A sanitized build is slow, so each is built from only the sources that it reaches.

add_compile_options(-fsanitize=fuzzer-no-link,float-cast-overflow -fno-sanitize-recover=all -gline-tables-only
                    -ffunction-sections -fdata-sections)
add_compile_definitions(_GLIBC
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
