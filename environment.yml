# The toolchain: everything that building Kiln needs. ./dev creates it on first use.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - gxx=14.4
  - sysroot_linux-64=2.28  # so that the binaries run on older Linux
  - cmake=4.4
  - ninja=1.13
  - ccache=4.14
  - cuda-version=13.0
  - cuda-nvrtc=13.0
  - cuda-nvrtc-dev=13.0
  - cuda-driver-dev=13.0
  - cuda-cudart-dev_linux-64=13.0  # holds cuda.h; nothing links cudart
  - cli11=2.7
  - fmt=12.2
  - gtest=1.18
  - nlohmann_json=3.12
  - xsimd=14.2
  - xxhash=0.8
  - dotnet-sdk=8.0
