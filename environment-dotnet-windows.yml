# The .NET runtime for `./dev wine dotnet`, from conda-forge's win-64 packages.
channels:
  - conda-forge
  - nodefaults
dependencies:
  # Under Wine 8, .NET 8 crashes on exceptions that are thrown again, as by an await, and 10 in a finalizer.
  - dotnet-runtime=9.0
