# Adds the backend to NVIDIA's Triton image. An example: it has not been built. See docs/triton.md.
# Its context is the folder that holds `backends`.
ARG TRITON_IMAGE
FROM ${TRITON_IMAGE}
COPY backends/kiln /opt/tritonserver/backends/kiln
