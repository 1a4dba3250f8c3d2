# Makes the NuGet packages and the archives. Sourced by ./dev.

# Unpacks the wheel for pip's platform $2, and moves the libraries named after it into the folder $1.
unpack_nvrtc() {
  local folder=$1 platform=$2 python name
  python=$(environment environment-pack.yml)/bin/python
  "$python" -m pip download --quiet --disable-pip-version-check --no-deps --only-binary=:all: --platform "$platform" \
    --requirement "$root/packaging/requirements.txt" --dest "$folder.wheel" >&2 || die "cannot fetch NVRTC for $platform"
  "$python" -m zipfile --extract "$folder.wheel"/*.whl "$folder.wheel"
  mkdir "$folder"
  for name in "${@:3}"; do find "$folder.wheel" -name "$name" -exec mv {} "$folder" \;; done
  mv "$folder.wheel"/*.dist-info/licenses/License.txt "$folder/../nvrtc.txt"
  rm -r "$folder.wheel"
}

# Prints a folder that holds NVRTC in linux-x64/ and win-x64/, and its licence.
fetched_nvrtc() {
  local folder partial
  folder=$cache/nvrtc-$(sha256sum <"$root/packaging/requirements.txt" | cut -c1-12)
  if [[ ! -d $folder ]]; then
    echo "dev: fetching NVRTC for Linux and Windows (first use only)" >&2
    partial=$(mktemp -d "$folder.XXXXXX")
    unpack_nvrtc "$partial/linux-x64" manylinux2010_x86_64 'libnvrtc.so.*' 'libnvrtc-builtins.so.*'
    unpack_nvrtc "$partial/win-x64" win_amd64 'nvrtc64_*_0.dll' 'nvrtc-builtins64_*.dll'
    mv --no-target-directory "$partial" "$folder" || rm -r "$partial"
  fi
  echo "$folder"
}

# Installs the build folder $1 as kiln-VERSION-$2, with NVRTC in its subfolder $3, and archives that as $4.
pack_archive() {
  local name=kiln-$version-$2 format=(czf "out/kiln-$version-$2.$4")
  [[ $4 != zip ]] || format=(cf "out/$name.zip" --format=zip)
  cmake --install "$root/$1" --prefix "$PWD/$name" >/dev/null
  cp "$nvrtc/$2"/* "$name/$3"
  cp "$nvrtc/nvrtc.txt" "$name/share/doc/kiln/licenses"
  cmake -E tar "${format[@]}" "$name"
}

pack_nuget() {
  dotnet pack "$root/dotnet/src/$1" --configuration Release --disable-build-servers --verbosity quiet --output out \
    "-p:KilnLinuxLibrary=$PWD/kiln-$version-linux-x64/lib/libkiln.so" \
    "-p:KilnWindowsLibrary=$PWD/kiln-$version-win-x64/bin/kiln.dll" "-p:KilnNvrtcDirectory=$nvrtc" >&2
}

# dist/ changes only once everything is made.
pack() {
  build_for_windows
  build
  local version nvrtc
  version=$(sed -n 's/^project(Kiln VERSION \([0-9.]*\) .*/\1/p' "$root/CMakeLists.txt")
  nvrtc=$(fetched_nvrtc)
  rm -rf "$root/build/pack"
  mkdir -p "$root/build/pack/out" "$root/dist"
  cd "$root/build/pack"
  pack_archive build linux-x64 lib tar.gz
  pack_archive build/windows win-x64 bin zip
  pack_nuget Kiln.Inference
  pack_nuget Kiln.Inference.Gpu
  local files=(out/*)
  mv "${files[@]}" "$root/dist"
  cd "$root"
  rm -r build/pack
  du --human-readable --apparent-size "${files[@]/#out/dist}"
}
