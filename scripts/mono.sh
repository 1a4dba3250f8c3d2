# Builds and runs the .NET Framework programs with Mono. Sourced by ./dev.

has_mono() { [[ -d /usr/lib/mono/4.7.2-api ]] && hash mono 2>/dev/null; }

require_mono() { has_mono || die "Mono is missing; on Debian or Ubuntu, install mono-devel"; }

run_winforms_sample() {
  require_mono
  [[ -n ${DISPLAY:-} ]] || die "this sample opens a window, and DISPLAY is not set"
  build kiln
  dotnet build "$root/dotnet/samples/WinForms" --configuration Release --disable-build-servers --verbosity quiet >&2
  exec mono "$root/build/dotnet/bin/WinForms/release/WinForms.exe" "$@"
}
