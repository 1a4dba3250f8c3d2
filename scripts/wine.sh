# Runs Windows programs under Wine, with no display. Sourced by ./dev.

# Makes `wine` quiet, gives it a prefix in the cache, and leaves its server running for some seconds.
use_wine() {
  hash wine wineserver 2>/dev/null || die "Wine is missing; on Debian or Ubuntu, install wine and wine64"
  export WINEPREFIX=$cache/wine WINEARCH=win64 WINEDEBUG=${WINEDEBUG:--all}
  # No offer to install Mono or Gecko, no menu entries, and no debugger that waits after a crash.
  export WINEDLLOVERRIDES='mshtml,winemenubuilder.exe,winedbg.exe=d'
  # Wine reads file names and arguments in the locale's encoding.
  export LC_ALL=C.UTF-8
  unset DISPLAY WAYLAND_DISPLAY
  mkdir -p "$WINEPREFIX"
  (
    flock 9
    # The first program starts Wine's services. They would keep its output open, and so stall whoever reads that.
    exec </dev/null >"$WINEPREFIX.log" 2>&1
    wineserver -p20 9>&- || true # It may be running already.
    WINEDLLOVERRIDES="mscoree,$WINEDLLOVERRIDES" wine cmd /c exit 9>&-
  ) 9>"$WINEPREFIX.lock" || die "cannot start Wine; see $WINEPREFIX.log"
}

# Sets KILN_WINDOWS_DOTNET to the dotnet.exe of .NET for Windows, which has no SDK.
use_windows_dotnet() {
  KILN_WINDOWS_DOTNET=$(environment environment-dotnet-windows.yml --platform win-64)/dotnet/dotnet.exe
  export KILN_WINDOWS_DOTNET DOTNET_ROLL_FORWARD=Major DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1
}

run_under_wine() {
  (($#)) || die "name a Windows program, or dotnet"
  local program=$1
  if [[ $program == dotnet ]]; then
    use_windows_dotnet
    program=$KILN_WINDOWS_DOTNET
  fi
  [[ -f $program ]] || die "'$program' is not a file"
  use_wine
  exec wine "$(realpath --no-symlinks "$program")" "${@:2}"
}

# The Linux build is the reference, and what Mono loads. The arguments go to pytest.
test_windows() {
  hash xvfb-run xauth 2>/dev/null || die "Xvfb is missing; on Debian or Ubuntu, install xvfb and xauth"
  require_mono
  build_for_windows
  build
  local solution
  for solution in Kiln.sln WinForms.sln; do
    dotnet build "$root/dotnet/$solution" --configuration Release --disable-build-servers --verbosity quiet >&2
  done
  use_windows_dotnet
  use_test_tools
  KILN_WINDOWS_NVRTC=$(fetched_nvrtc)/win-x64
  export KILN_WINDOWS_NVRTC
  use_wine
  cd "$root"
  run_python -m pytest tests/windows "$@"
}
