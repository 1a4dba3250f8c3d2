#include "calibration/samples.h"

#include "calibration/trials.h"
#include "core/error.h"
#include "runtime/tensor_file.h"
#include "vision/image_file.h"
#include "vision/plan.h"

namespace kiln::calibration {
namespace {

NamedInput as_input(const Tensor& tensor) {
  return {{}, tensor.dtype(), tensor.shape(), tensor.data(), tensor.byte_size()};
}

}  // namespace

Samples::Samples(const Source& source, const Options& options) : options_(options) {
  const Graph model = trial_of(source, Precision::Fp32).import();
  if (options.folder) listing_ = list_samples(*options.folder, model.inputs);
  if (listing_.images.empty() && options.images.empty()) return;
  validate(options.vision);
  try {
    feed_.emplace(model, vision::options_for(source, options.vision), options.is_for_predictor);
  } catch (const Error& error) {
    if (options.is_for_predictor || error.code() != ErrorCode::Unsupported) throw;
    fail(ErrorCode::InvalidArgument, "this model must be calibrated from tensors, not images ({})",
         error.what());
  }
}

size_t Samples::size() const {
  return listing_.images.size() + listing_.samples.size() + options_.images.size() + options_.samples.size();
}

void Samples::with_inputs(size_t index, const std::function<void(std::span<const NamedInput>)>& use) const {
  const auto use_picture = [&](const vision::ImageView& picture) {
    const Tensor tensor = feed_->input_for(picture);
    use(std::array{as_input(tensor)});
  };
  const auto use_tensors = [&] {
    if (!options_.folder) return use(options_.samples[index]);
    std::vector<Tensor> tensors;
    std::vector<NamedInput> inputs;
    for (const Path& file : listing_.samples[index].files)
      inputs.push_back(as_input(tensors.emplace_back(load_tensor(file))));
    return use(inputs);
  };
  if (feed_) {
    with_picture(index, use_picture);
  } else {
    naming(index, use_tensors);
  }
}

void Samples::with_picture(size_t index, const std::function<void(const vision::ImageView&)>& use) const {
  naming(index, [&] {
    const vision::Image image = options_.folder ? vision::load_image(listing_.images[index]) : vision::Image();
    vision::ImageView view = options_.folder ? image.view() : options_.images[index];
    if (options_.folder) view.window = options_.window;
    use(view);
  });
}

void Samples::naming(size_t index, const std::function<void()>& body) const {
  try {
    body();
  } catch (const Error& error) {
    if (error.code() == ErrorCode::Cancelled || error.code() == ErrorCode::Device) throw;
    const std::string name =
        options_.folder
            ? fmt::format("'{}'", to_utf8(feed_ ? listing_.images[index] : listing_.samples[index].place))
            : fmt::format("{} {}", feed_ ? "image" : "sample", index);
    const bool is_named = std::string_view(error.what()).find(name) != std::string_view::npos;
    fail(error.code(), "cannot calibrate{}: {}", is_named ? "" : " on " + name, error.what());
  }
}

}  // namespace kiln::calibration
