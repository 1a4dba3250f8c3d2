#include "core/error.h"
#include "core/log.h"
#include "core/npy.h"
#include "runtime/stored_options.h"
#include "verify/baseline.h"
#include "verify/origin.h"
#include "verify/pictures.h"
#include "verify/stored_prediction.h"
#include "verify/stored_settings.h"
#include "vision/image_file.h"
#include "vision/image_list.h"

namespace kiln::verify {
namespace {

void check_recordable(const Options& options, bool is_predictor) {
  if (options.baseline || options.reference_model || !options.reference_outputs.empty())
    fail(ErrorCode::InvalidArgument, "a baseline is recorded from the model alone, so give no reference");
  validate(options, is_predictor);
}

Json manifest_for(const Engine& engine, const Options& options) {
  return {{"origin", json_of(origin_of(engine))},
          {"engine", Json::parse(stored_options(engine.source().options))},
          {"settings", stored_settings(options)}};
}

Json store_tensors(const NamedTensors& tensors, std::string_view part, FolderWriter& folder) {
  Json list = Json::array();
  for (const auto& [name, tensor] : tensors) {
    // NumPy lacks these types, so their bits are saved.
    const bool as_bits = tensor.dtype() == DType::BF16 || is_narrow(tensor.dtype());
    const DType bits = size_of(tensor.dtype()) == 1 ? DType::U8 : DType::U16;
    const Tensor saved(as_bits ? bits : tensor.dtype(), tensor.shape(), tensor.data(), nullptr);
    const std::string file = folder.add(fmt::format("{}/{}.npy", part, list.size()),
                                        [&](const Path& path) { save_npy(saved, path); });
    list.push_back({{"name", name}, {"file", file}});
    if (as_bits) list.back()["onnx_type"] = static_cast<int>(tensor.dtype());
  }
  return list;
}

/// The file's own, if every file system can hold it.
std::string plain_extension(const Path& file) {
  const std::string extension = to_utf8(file.extension());
  const auto is_plain = [](unsigned char each) {
    return each == '.' || (each < 128 && std::isalnum(each) != 0);
  };
  return extension.size() > 1 && std::ranges::all_of(extension, is_plain) ? extension : "";
}

}  // namespace

void record_baseline(const Engine& engine, const Options& options, const Path& folder) {
  check_recordable(options, false);
  FolderWriter writer(folder);
  std::vector<std::string> notes;
  const NamedTensors inputs = complete_inputs(engine, options.inputs, notes);
  for (const std::string& note : notes) log(LogLevel::Warning, "{}", note);
  const NamedTensors outputs = outputs_of(engine, inputs);
  for (const auto& [name, tensor] : outputs) {
    if (vision::error_between(tensor, tensor).shared_nans > 0)
      fail(ErrorCode::InvalidArgument, "output '{}' holds NaN, so no check of this baseline could pass", name);
  }
  Json manifest = manifest_for(engine, options);
  manifest["inputs"] = store_tensors(inputs, "inputs", writer);
  manifest["outputs"] = store_tensors(outputs, "results", writer);
  writer.finish(manifest);
}

void record_baseline(const vision::Predictor& predictor, const Options& options, const Path& folder) {
  check_recordable(options, true);
  const std::vector<Path> files = vision::list_images(options.images);
  FolderWriter writer(folder);
  Options settled = options;
  if (!settled.predict.confidence && predictor.usual_confidence() > 0)
    settled.predict.confidence = predictor.usual_confidence();

  Json images = Json::array();
  PictureSet pictures = pictures_at(files);
  // Read once, so that the copy is what the model saw.
  pictures.load = [&](size_t index) {
    const Bytes file = read_file(files[index]);
    const std::string copy = writer.add(fmt::format("inputs/{}{}", index, plain_extension(files[index])),
                                        [&](const Path& path) { write_file(path, {file.text()}); });
    images.push_back({{"name", pictures.names[index]}, {"file", copy}});
    return vision::decode_image(file.data, pictures.names[index]);
  };
  for_each_batch(pictures, predictor.batch(), settled, [&](size_t index, std::span<const vision::Image> batch) {
    for (const vision::Prediction& prediction : predict_leniently(predictor, batch, settled)) {
      images[index]["result"] = store_prediction(prediction, fmt::format("results/{}", index), writer);
      ++index;
    }
  });
  Json manifest = manifest_for(predictor.engine(), settled);
  manifest["predictor"] = Json::parse(predictor.engine().source().vision);
  manifest["labels"] = predictor.labels();
  manifest["images"] = std::move(images);
  writer.finish(manifest);
}

}  // namespace kiln::verify
