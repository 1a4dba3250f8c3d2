# Builds the backend for Triton Inference Server, and fetches a server to test it in. Sourced by ./dev.

build_triton() { build triton_backend; }

# Installs the server and its client in the folder $1, whole or not at all.
fetch_triton() {
  echo "dev: fetching Triton into $1 (first use only)" >&2
  rm -rf "$1.partial"
  "$tools/python" -m pip install --quiet --disable-pip-version-check --root-user-action=ignore --no-deps --no-compile \
    --only-binary=:all: --target "$1.partial" --requirement "$root/environment-triton.txt" >&2 ||
    die "cannot fetch the packages of environment-triton.txt"
  mv "$1.partial" "$1"
}

# Builds the backend, and sets KILN_TRITON to the folder of the server and its client. Its tests are skipped without it.
use_triton() {
  local glibc hash
  glibc=$(getconf GNU_LIBC_VERSION)
  if ! printf '%s\n' "glibc 2.35" "$glibc" | sort --version-sort --check=quiet; then
    echo "dev: Triton's server needs glibc 2.35, and this is $glibc, so its tests are skipped" >&2
    return
  fi
  build_triton
  use_test_tools
  # The client's compiled parts suit one version of Python.
  hash=$({ "$tools/python" --version && cat "$root/environment-triton.txt"; } | sha256sum | cut -c1-12)
  export KILN_TRITON=$cache/environment-triton-$hash
  [[ -d $KILN_TRITON ]] || (flock 9 && { [[ -d $KILN_TRITON ]] || fetch_triton "$KILN_TRITON"; }) 9>"$KILN_TRITON.lock"
}
