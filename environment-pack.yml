# For ./dev pack, which takes NVRTC from NVIDIA's own wheels.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - pip
