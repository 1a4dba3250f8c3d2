# Creates the conda-forge environments on first use. Sourced by ./dev.
# They live in the user's cache folder, named by their contents, so every clone and worktree shares them.

cache=${KILN_DEV_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/kiln-dev}

# Prints the path of micromamba, mamba or conda.
package_manager() {
  command -v micromamba || command -v mamba || command -v conda || fetched_micromamba
}

fetched_micromamba() {
  local program=$cache/micromamba
  local release=https://github.com/mamba-org/micromamba-releases/releases/download/2.9.0-0/micromamba-linux-64
  if [[ ! -x $program ]]; then
    echo "dev: fetching micromamba" >&2
    curl --fail --location --silent --show-error --output "$program.$$" "$release" ||
      die "cannot fetch micromamba; install micromamba, mamba or conda and try again"
    chmod +x "$program.$$"
    mv "$program.$$" "$program"
  fi
  echo "$program"
}

create_environment() {
  local file=$1 prefix=$2 manager
  manager=$(package_manager)
  echo "dev: creating the environment of ${file##*/} in $prefix (first use only)" >&2
  rm -rf "$prefix"
  MAMBA_ROOT_PREFIX=${MAMBA_ROOT_PREFIX:-$cache/mamba} CONDA_ALWAYS_YES=true MAMBA_ALWAYS_YES=true \
    "$manager" env create --quiet --prefix "$prefix" --file "$file" "${@:3}" >&2 ||
    die "cannot create the environment of ${file##*/}"
  touch "$prefix/.complete"
}

# Prints the folder of the environment that the file $1 describes. Further arguments go to the package manager.
environment() {
  local file=$root/$1 hash prefix
  hash=$(sed -e 's/ *#.*//' -e '/^$/d' "$file" | sha256sum | cut -c1-12)
  prefix=$cache/${1%.yml}-$hash
  if [[ ! -e $prefix/.complete ]]; then
    mkdir -p "$cache"
    (
      flock --nonblock 9 || { echo "dev: waiting for another ./dev to create $prefix" >&2 && flock 9; }
      [[ -e $prefix/.complete ]] || create_environment "$file" "$prefix" "${@:2}"
    ) 9>"$prefix.lock"
  fi
  echo "$prefix"
}

use_toolchain() {
  [[ $(uname -sm) == "Linux x86_64" ]] || die "the toolchain needs x86-64 Linux; on Windows, use WSL"
  KILN_TOOLCHAIN=$(environment environment.yml)
  export KILN_TOOLCHAIN
  export DOTNET_ROOT=$KILN_TOOLCHAIN/lib/dotnet
  export PATH=$KILN_TOOLCHAIN/bin:$DOTNET_ROOT:$PATH
  export DOTNET_CLI_TELEMETRY_OPTOUT=1 DOTNET_NOLOGO=1 DOTNET_GENERATE_ASPNET_CERTIFICATE=false
  export DOTNET_CLI_WORKLOAD_UPDATE_NOTIFY_DISABLE=1
  # Without these, .NET refuses to start on a machine that lacks ICU, and `dotnet new` warns of every language.
  export DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1 DOTNET_SYSTEM_GLOBALIZATION_PREDEFINED_CULTURES_ONLY=false
}

# Finds the image libraries for the preset $1.
use_image_libraries() {
  if [[ $1 == windows ]]; then
    KILN_IMAGE_LIBRARIES=$(environment environment-images-windows.yml --platform win-64)
  else
    KILN_IMAGE_LIBRARIES=$(environment environment-images.yml)
  fi
  export KILN_IMAGE_LIBRARIES
}

# Only this environment's programs are used, by their full path, so it never shadows the toolchain.
use_test_tools() {
  tools=$(environment environment-test.yml)/bin
}
