#include "capi/export.h"

#include "capi/translate.h"
#include "onnx/quantization.h"

namespace kiln::capi {

void export_qdq(const Source& source, kiln_string path) {
  const Path file = path_from_c(path, "the exported model's path");
  const EngineOptions& options = source.options;
  if (options.precision != Precision::Int8) {
    fail(ErrorCode::InvalidArgument,
         "only an int8 engine has scales to export, and this one's precision is {}; build it with calibration",
         name_of(options.precision));
  }
  const onnx::Quantization quantization{options.ranges, options.layer_precisions};
  write_file(file, {onnx::export_quantized(source.model, source.reading, quantization).text()});
}

}  // namespace kiln::capi
