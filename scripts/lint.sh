# The linters and formatters. Sourced by ./dev. Each takes files, and by default every file of its kind.

linters=(clang-format ruff mypy dotnet tidy)

# Sets `files` to the arguments after `--` or, with none, to the project's files that match those before it.
select_files() {
  local patterns=() file
  while [[ $1 != -- ]]; do
    patterns+=("$1")
    shift
  done
  shift
  files=("$@")
  ((${#files[@]} == 0)) || return 0
  while IFS= read -r -d '' file; do
    [[ ! -e $file ]] || files+=("$file")
  done < <(git ls-files -z --cached --others --exclude-standard -- "${patterns[@]}")
}

clang_format() {
  local mode=$1
  shift
  select_files '*.c' '*.cpp' '*.h' '*.hpp' '*.cu' '*.cuh' -- "$@"
  "$tools/clang-format" --Werror "$mode" "${files[@]}"
}

lint_clang-format() { clang_format --dry-run "$@"; }

lint_ruff() {
  local status=0
  "$tools/ruff" check --quiet "$@" || status=1
  "$tools/ruff" format --quiet --diff "$@" || status=1
  return $status
}

lint_mypy() {
  select_files '*.py' ':!tests/' -- "$@"
  ((${#files[@]} == 0)) || "$tools/mypy" --no-error-summary "${files[@]}"
}

lint_dotnet() {
  dotnet format dotnet/Kiln.sln --verify-no-changes --severity warn ${1:+--include} "$@"
  ! has_mono ||
    dotnet format dotnet/WinForms.sln --verify-no-changes --severity warn --exclude dotnet/src ${1:+--include} "$@"
}

tidy_flags() {
  flags=(-std=gnu++20 -w --target=x86_64-conda-linux-gnu "--gcc-toolchain=$KILN_TOOLCHAIN"
    "--sysroot=$KILN_TOOLCHAIN/x86_64-conda-linux-gnu/sysroot" -isystem "$KILN_TOOLCHAIN/include"
    -isystem "$KILN_TOOLCHAIN/targets/x86_64-linux/include" -isystem "$KILN_IMAGE_LIBRARIES/include"
    -I. -Iinclude -Isrc -Itests -DXXH_INLINE_ALL= '-DKILN_VERSION=""')
}

tidy_file() {
  tidy_flags
  case $1 in
    *_avx2.cpp) flags+=(-mavx2 -mfma -mf16c) ;;
    *_avx512.cpp) flags+=(-march=x86-64-v4) ;;
    tests/* | */test_*.dir/*) flags+=(-include-pch build/tidy/kiln_test_support.pch) ;;
    *) flags+=(-include-pch build/tidy/kiln_internal.pch) ;;
  esac
  local report
  report=$("$tools/clang-tidy" --quiet "$1" -- "${flags[@]}" 2>&1) || { echo "$report" && return 1; }
}

# Replaces in `files` those that the build joins by the joined files.
join_files() {
  local joined=(build/CMakeFiles/*.dir/Unity/*.cxx) parts
  parts=$(sed -n "s|^#include \"\(.*\)\"$|\1|p" "${joined[@]}")
  mapfile -t files < <(printf '%s\n' "${files[@]}" | grep --invert-match --fixed-strings --line-regexp "$parts")
  files=("${joined[@]}" "${files[@]}")
}

# Files for Windows need its headers, so their only check is the cross-build's warnings.
lint_tidy() {
  select_files '*.cpp' ':!*_windows.cpp' ':!cmake/' -- "$@"
  configure linux build
  [[ -z ${KILN_UNITY:-} ]] || (($#)) || join_files
  mkdir -p build/tidy
  tidy_flags
  # Precompiling the headers that the build precompiles halves clang-tidy's time.
  local target
  for target in kiln_internal kiln_test_support; do
    "$tools/clang-22" "${flags[@]}" -fpch-instantiate-templates -x c++-header \
      "build/CMakeFiles/$target.dir/cmake_pch.hxx" -o "build/tidy/$target.pch"
  done
  export tools
  export -f tidy_flags tidy_file
  printf '%s\0' "${files[@]}" | xargs -0 -n1 -P"$jobs" bash -c 'tidy_file "$0"'
}

lint() {
  use_toolchain
  use_test_tools
  cd "$root"
  if (($#)); then
    [[ " ${linters[*]} " == *" $1 "* ]] || die "unknown linter '$1'; choose from: ${linters[*]}"
    "lint_$1" "${@:2}"
    return
  fi
  local linter failed=()
  for linter in "${linters[@]}"; do
    echo "== $linter" >&2
    "$root/dev" lint "$linter" || failed+=("$linter")
  done
  fail_if_any "${failed[@]}"
}

format() {
  use_toolchain
  use_test_tools
  cd "$root"
  clang_format -i
  "$tools/ruff" check --quiet --fix-only
  "$tools/ruff" format --quiet
  dotnet format dotnet/Kiln.sln --severity warn
  ! has_mono || dotnet format dotnet/WinForms.sln --severity warn --exclude dotnet/src
}
