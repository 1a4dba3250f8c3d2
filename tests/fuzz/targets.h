// What the fuzzers call. Each reads one file of its kind, and may throw whatever a user would be told.
#pragma once

#include <functional>

#include "core/files.h"
#include "core/tensor.h"

namespace kiln::fuzz {

void read_npy(std::string_view file);
/// The bytes are a file of labels, and also lines of "key=value", which are a model's metadata.
void read_metadata(std::string_view file);
/// A BMP or a TIFF.
void read_image(std::string_view file);
/// The checksum and the length in the header are put right first. No kernel is loaded.
void read_plan(std::string_view file);
/// A TensorProto.
void read_tensor(std::string_view file);
void read_onnx(std::string_view file);
/// A TensorRT calibration cache.
void read_cache(std::string_view file);
/// Safetensors, or TorchSharp's format.
void read_checkpoint(std::string_view file);

/// False if `read` throws the Error that a bad file deserves. Any other exception is a finding, and passes
/// through.
bool accepts(const std::function<void()>& read);

/// A copy in memory of exactly its size, so that a read past the end is caught.
Bytes file_of(std::string_view bytes);

/// Reads every byte, so that a tensor that is larger than its memory is caught.
void touch(const Tensor& tensor);

}  // namespace kiln::fuzz
