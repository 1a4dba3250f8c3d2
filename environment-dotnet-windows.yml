# The .NET runtime for `./dev wine dotnet`, from conda-forge's win-64 packages.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - dotnet-runtime=8.0
