#!/usr/bin/env bash
# Runs the checks that need a GPU from binaries built elsewhere. See "Checking on a GPU" in docs/development.md.
set -uo pipefail

stages=(kernels alone models memcheck racecheck synccheck bench)
if (($# == 0)) || [[ ! -x $1/bin/kiln ]]; then
  echo "Usage: $0 BUILD_FOLDER [STAGE...], where a stage is one of: ${stages[*]}" >&2
  exit 2
fi
build=$(cd "$1" && pwd)
shift
(($#)) || set -- "${stages[@]}"
cd "$(dirname "$0")/.." || exit 2
export KILN=$build/bin/kiln KILN_EXPORTS=${KILN_EXPORTS:-$build/exports} PYTHONUNBUFFERED=1
logs=${KILN_LOGS:-$build/logs}
mkdir -p "$logs"

# Runs the test programs' cases that match the filter $2, a process for each core, under the command that follows it.
gpu_tests() {
  local log=$logs/$1.log filter=$2 program shards shard pid pids status=0
  shift 2
  shards=$(nproc)
  for program in "$build"/tests/test_{api,backend_cuda,runtime,train,vision}; do
    pids=()
    for ((shard = 0; shard < shards; shard++)); do
      GTEST_TOTAL_SHARDS=$shards GTEST_SHARD_INDEX=$shard \
        "$@" "$program" --gtest_filter="$filter" >>"$log.$shard" 2>&1 &
      pids+=($!)
    done
    for pid in "${pids[@]}"; do wait "$pid" || status=1; done
  done
  cat "$log".* >"$log"
  rm "$log".*
  echo "$(grep -c '^\[       OK' "$log") of $(grep -c '^\[ RUN' "$log") tests passed; see $log"
  grep -E '^\[  FAILED.*ms\)|SUMMARY' "$log" | sort | uniq -c | head -20
  return $status
}

run_stage() {
  case $1 in
    kernels) gpu_tests "$1" 'Gpu*-*.Alone*' ;;
    alone) gpu_tests "$1" 'Gpu*.Alone*' ;;
    models) python3 -m pytest -q -n auto -k cuda tests/python ;;
    memcheck | racecheck | synccheck)
      # The slower two tools check only the kernels, less the largest case. Driver errors are what some tests expect.
      local filter='Gpu*-*.Alone*:*_sm75_*:*_sm86_*' options=(--report-api-errors no)
      [[ $1 == memcheck ]] || filter='Gpu*native_fp16:Gpu*native_fp32:Gpu/Suppression*:Gpu/Masks*-*matmul_every_tactic*'
      [[ $1 == memcheck ]] || options=()
      gpu_tests "$1" "$filter" compute-sanitizer --tool "$1" "${options[@]}" --error-exitcode 1 --require-cuda-init no
      ;;
    bench) python3 bench/compare.py --kiln "$KILN" --compile --json "$logs/bench.json" ;;
    *) echo "unknown stage '$1'; choose from: ${stages[*]}" >&2 && return 2 ;;
  esac
}

"$KILN" doctor || exit 3
failed=0
for stage in "$@"; do
  start=$SECONDS
  result=passed
  run_stage "$stage" || { result=FAILED && failed=1; }
  echo "== $stage $result in $((SECONDS - start)) s"
done
exit $failed
