#include "runtime/tensor_file.h"

#include "core/error.h"
#include "core/npy.h"
#include "onnx/onnx.h"

namespace kiln {

Tensor load_tensor(const Path& path) {
  const Bytes file = read_file(path);
  const std::string source = to_utf8(path);
  if (is_npy(file) || path.extension() == ".npy") return parse_npy(file, source);
  try {
    return onnx::parse_tensor(file, source);
  } catch (const Error& error) {
    if (path.extension() == ".pb" || error.code() != ErrorCode::InvalidArgument) throw;
    fail(error.code(), "'{}' is not a tensor; Kiln reads NumPy .npy and ONNX TensorProto .pb files", source);
  }
}

}  // namespace kiln
