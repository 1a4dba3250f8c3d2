#include "vision/presets.h"

namespace kiln::vision {
namespace {

void use_imagenet(PresetValues& values, Task task) {
  values.mean = {0.485F, 0.456F, 0.406F};
  values.deviation = {0.229F, 0.224F, 0.225F};
  values.interpolation = Interpolation::AntialiasedBilinear;
  // Any other task must see the whole picture.
  if (task != Task::Classify) return;
  values.resize = ResizeKind::Crop;
  values.crop_fraction = 224.0F / 256;
}

void use_ultralytics(PresetValues& values, const Description& description) {
  if (description.task == Task::Classify) {
    values.resize = ResizeKind::Crop;
    values.interpolation = Interpolation::AntialiasedBilinear;
    return;
  }
  values.resize = description.head == Head::RtDetr ? ResizeKind::Stretch : ResizeKind::Letterbox;
  values.size_multiple = 32;
}

void use_yolox(PresetValues& values) {
  values.resize = ResizeKind::Letterbox;
  values.color = ColorOrder::Bgr;
  values.scale = 1;
  values.top_left = true;
}

}  // namespace

PresetValues preset_values(const Description& description) {
  PresetValues values;
  if (description.task != Task::Semantic) {
    values.size = description.task == Task::Classify ? Size{224, 224} : Size{640, 640};
  }
  switch (description.preset) {
    case Preset::Imagenet: use_imagenet(values, description.task); break;
    case Preset::Ultralytics: use_ultralytics(values, description); break;
    case Preset::Yolox: use_yolox(values); break;
    case Preset::Auto: break;
  }
  if (description.size) values.size = description.size;
  if (description.stride) values.size_multiple = description.stride;
  return values;
}

}  // namespace kiln::vision
