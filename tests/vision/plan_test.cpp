#include "vision/plan.h"

#include "support/fails_with.h"
#include "vision/predictor.h"
#include "vision/stored_options.h"

namespace kiln::vision {
namespace {

constexpr const char* kModel = "dotnet/samples/Demo/assets/defects.onnx";

TEST(StoredVisionOptions, KeepTheirFormat) {
  const std::string text =
      R"({"batch_size":3,"color":"bgr","crop_fraction":0.875,"fill":114.0,"frame_size":{"height":20,"width":10},)"
      R"("head":"end-to-end","input_layout":"nhwc","input_size":{"height":32,"width":64},)"
      R"("interpolation":"antialiased-cubic","labels":["a\"","蓝"],"max_detections":7,"mean":[1.0,-2.0,3.0],)"
      R"("output_layout":"nchw","preset":"yolox","resize":"letterbox","scale":0.003921568859368563,)"
      R"("scores":"probabilities","size_multiple":16,"std":[4.0,5.0,6.0],"task":"pose"})";
  const PredictorOptions options{
      .task = Task::Pose,
      .preprocess = {Preset::Yolox, ResizeKind::Letterbox, Interpolation::AntialiasedCubic, ColorOrder::Bgr,
                     Layout::Nhwc, Size{64, 32}, 1.0F / 255, std::array{1.0F, -2.0F, 3.0F},
                     std::array{4.0F, 5.0F, 6.0F}, 114.0F, 16, 0.875F},
      .head = Head::EndToEnd,
      .output_layout = Layout::Nchw,
      .scores = Scores::Probabilities,
      .labels = {"a\"", "蓝"},
      .max_detections = 7,
      .batch = 3,
      .frame_size = Size{10, 20}};
  EXPECT_EQ(stored_options(options), text);
  EXPECT_EQ(stored_options(with_stored_options({}, text)), text);
  EXPECT_EQ(
      stored_options(with_stored_options(options, R"({"task":"obb","batch_size":9,"labels":["x"],"fill":0})")),
      text);
}

TEST(StoredVisionOptions, AreCheckedOnReading) {
  Source source = Source::open(kModel, {});
  const auto reading = [&](const std::string& text) {
    return [&source, text] {
      source.vision = text;
      options_for(source, {});
    };
  };
  for (const char* damaged : {"[]", "{", R"({"task":2})", R"({"mean":[1,2]})", R"({"scale":1e99})",
                              R"({"labels":[1]})", R"({"batch_size":4294967297})", R"({"batch_size":1.5})",
                              R"({"batch_size":5000})", R"({"frame_size":[1,2]})", R"({"std":[1,0,1]})"}) {
    EXPECT_THAT(reading(damaged), fails_with(ErrorCode::InvalidModel, "cannot load the plan")) << damaged;
  }
  EXPECT_THAT(reading(std::string(100000, '[')), fails_with(ErrorCode::InvalidModel, "nested"));
  EXPECT_THAT(reading(R"({"task":"depth"})"), fails_with(ErrorCode::Unsupported, "the task 'depth'"));
  EXPECT_THAT(reading(R"({"gamma":2})"), fails_with(ErrorCode::Unsupported, "the option 'gamma'"));
}

TEST(PredictorPlan, IgnoresAnEnginesProfilesAndDebugTensors) {
  const Graph model = Source::open(kModel, {}).import();
  const Source plain = Source::open(
      kModel, {.device = DeviceKind::Cpu, .profiles = {Profile{}}, .debug_tensors = {model.outputs[0].name}});
  const auto predictor = Predictor::load_bytes(plain.plan().data, {.engine = {.device = DeviceKind::Cpu}});
  EXPECT_EQ(predictor->task(), Task::Semantic);
  EXPECT_TRUE(predictor->engine().signature().debug_tensors.empty());
  const Source saved = Source::open(predictor->engine().source().plan().data, {});
  EXPECT_TRUE(saved.options.profiles.empty());
  EXPECT_TRUE(saved.options.debug_tensors.empty());
}

}  // namespace
}  // namespace kiln::vision
