# The runtime of the Web sample. The toolchain's SDK can build that sample, but cannot run it.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - dotnet-aspnetcore=8.0
