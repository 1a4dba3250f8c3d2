# Builds and runs the fuzzers. Sourced by ./dev.

fuzz_targets=(npy metadata image plan tensor onnx cache checkpoint)

# Fuzzes the target $1 for $2 seconds. Further arguments go to libFuzzer; files among them are replayed instead.
run_fuzzer() {
  local folder=$root/build/fuzz
  local inputs=("$folder/corpus/$1" "$folder/seeds/$1") argument
  cmake --build "$folder" --parallel "$jobs" --target "fuzz_$1" >&2 || return
  mkdir -p "$folder/corpus/$1" "$folder/findings"
  for argument in "${@:3}"; do [[ $argument == -* ]] || inputs=(); done
  ((${#inputs[@]} == 0)) || "$tools/python" "$root/tests/python/fuzz_seeds.py" "$1" "$folder/seeds/$1" || return
  # Recording the whole stack of each allocation would slow the search. A replay does record them.
  ((${#inputs[@]} == 0)) || local -x ASAN_OPTIONS=malloc_context_size=2
  # The sanitizers need their own layout of the address space.
  ASAN_SYMBOLIZER_PATH=$KILN_CLANG/bin/llvm-symbolizer UBSAN_OPTIONS=print_stacktrace=1 \
    setarch -R "$folder/bin/fuzz_$1" -max_total_time="$2" -max_len=16384 -timeout=25 -malloc_limit_mb=1024 \
    -rss_limit_mb=3072 -print_final_stats=1 -artifact_prefix="$folder/findings/$1-" "${@:3}" "${inputs[@]}"
}

fuzz() {
  local targets=("${fuzz_targets[@]}") seconds=60 target failed=()
  if [[ ${1:-} == [a-z]* ]]; then
    [[ " ${fuzz_targets[*]} " == *" $1 "* ]] || die "unknown fuzz target '$1'; choose from: ${fuzz_targets[*]}"
    targets=("$1")
    shift
  fi
  if [[ ${1:-} =~ ^[0-9]+$ ]]; then
    seconds=$1
    shift
  fi
  use_toolchain
  use_test_tools
  KILN_CLANG=$(environment environment-fuzz.yml)
  export KILN_CLANG
  configure fuzz build/fuzz "$KILN_CLANG"
  for target in "${targets[@]}"; do run_fuzzer "$target" "$seconds" "$@" || failed+=("$target"); done
  fail_if_any "${failed[@]}"
}
