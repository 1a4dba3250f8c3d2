#include "kiln/vision.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>

#include "fixtures.h"
#include "kiln/cuda.hpp"

extern "C" kiln_status count_defects_in_c(const char* model, const char* picture, int64_t* areas);

namespace kiln::testing {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

constexpr const char* kModel = "dotnet/samples/Demo/assets/defects.onnx";
constexpr const char* kSample = "dotnet/samples/Demo/assets/sample.png";
constexpr const char* kTrueMask = "dotnet/samples/Demo/assets/sample.mask.png";

std::vector<uint8_t> rgb_of(const Image& image) {
  std::vector<uint8_t> pixels(size_t{3} * image.size().width * image.size().height);
  image.copy_to(std::as_writable_bytes(std::span(pixels)), 0, PixelFormat::Rgb8);
  return pixels;
}

/// The message of a call that was refused for its arguments.
std::string refusal(kiln_status status) {
  kiln_string message{};
  kiln_last_error(&message);
  return status == KILN_ERROR_INVALID_ARGUMENT ? abi::copy(message) : "status " + std::to_string(status);
}

TEST(Vision, AnEncodedPictureDecodesToTheSamePixels) {
  const Image part = Image::load(kSample).region({3, 5, 41, 17});
  std::vector<std::byte> before(size_t{3} * 41 * 17);
  std::vector<std::byte> after(before.size());
  part.copy_to(before, 0, PixelFormat::Rgb8);
  Image::decode(part.encode(ImageEncoding::Png)).copy_to(after, 0, PixelFormat::Rgb8);
  EXPECT_EQ(after, before);
}

TEST(Vision, APlanKeepsItsOptionsThroughRefitting) {
  const TempFolder folder;
  const Image picture = Image::load(kSample);
  const Predictor built = Predictor::load(kModel, {.labels = {"good", "bad"}});
  built.save(folder / "plan");
  EXPECT_EQ(model_kind(folder / "plan"), ModelKind::PredictorPlan);
  EXPECT_EQ(model_kind(kModel), ModelKind::Onnx);

  std::vector<NamedTensor> zeros;
  for (const TensorInfo& weight : built.weights())
    zeros.emplace_back(weight.name, Tensor(weight.dtype, weight.shape));
  const Predictor blank = Predictor::load_bytes(built.refit(zeros).save_bytes());
  EXPECT_THAT(blank.predict(picture).areas(), ElementsAre(480 * 320, 0));

  const Predictor restored = blank.refit_from(folder / "plan");
  EXPECT_THAT(restored.labels(), ElementsAre("good", "bad"));
  EXPECT_EQ(restored.predict(picture).areas(), built.predict(picture).areas());
  EXPECT_THAT(restored.inspect(), HasSubstr(R"("task":"semantic")"));
  EXPECT_THAT([&] { (void)built.refit({{"absent", zeros[0].tensor}}); },
              fails_with(ErrorCode::InvalidArgument, "'absent'"));
}

TEST(Vision, SegmentsAPictureFromCppAndC) {
  const Image picture = Image::load(kSample);
  const Prediction result = Predictor::load(kModel).predict(picture);
  EXPECT_EQ(result.task, Task::Semantic);
  EXPECT_THAT(*result.labels, ElementsAre("background", "defect"));

  const std::vector<uint8_t> found = rgb_of(result.class_map_image());
  const std::vector<uint8_t> truth = rgb_of(Image::load(kTrueMask));
  ASSERT_EQ(found.size(), truth.size());
  double both = 0;
  double total = 0;
  for (size_t i = 0; i < found.size(); ++i) {
    both += found[i] && truth[i] ? 2 : 0;
    total += found[i] + (truth[i] ? 1 : 0);
  }
  EXPECT_GT(both / total, 0.9);

  int64_t in_regions = 0;
  for (const Region& region : result.regions()) in_regions += region.area;
  std::array<int64_t, 2> areas{};
  ASSERT_EQ(count_defects_in_c(kModel, kSample, areas.data()), KILN_OK);
  EXPECT_THAT(areas, ElementsAre(480 * 320 - in_regions, in_regions));
  EXPECT_THAT(result.areas(), ElementsAre(areas[0], areas[1]));
  EXPECT_NE(rgb_of(result.overlay(picture)), rgb_of(picture));
}

TEST(Vision, APaddedBottomUpBufferGivesTheSameDetections) {
  const char* shared = std::getenv("KILN_SHARED");
  if (!shared) GTEST_SKIP() << "KILN_SHARED does not name the folder of trained models and photos";
  const std::filesystem::path root = shared;
  const auto detector = Predictor::load(root / "models/yolox_nano.onnx", {.preset = Preset::Yolox});
  const Image photo = Image::load(root / "images/coffee.png");
  const int stride = 4 * photo.size().width + 5;
  std::vector<std::byte> buffer(static_cast<size_t>(stride) * photo.size().height, std::byte{255});
  photo.copy_to(buffer, -stride, PixelFormat::Bgra8);

  const std::array pictures = {photo, Image::wrap(buffer, photo.size(), -stride, PixelFormat::Bgra8)};
  const std::vector<Prediction> results = detector.predict(pictures, {.confidence = 0.7F});
  ASSERT_EQ(results[0].detections.size(), 2);
  EXPECT_NEAR(results[0].detections[0].score, 0.898, 0.02);
  const auto numbers = [](const Prediction& result) {
    std::vector<std::tuple<int, float, float, float, float, float>> rows;
    for (const Detection& d : result.detections) {
      rows.emplace_back(d.class_id, d.score, d.box.x1, d.box.y1, d.box.x2, d.box.y2);
    }
    return rows;
  };
  EXPECT_EQ(numbers(results[1]), numbers(results[0]));
}

TEST(Vision, AnOverlayChecksAPredictionThatTheCallerMade) {
  const Image picture = Image::load(kSample);
  Prediction made{.task = Task::Segment,
                  .size = picture.size(),
                  .labels = std::make_shared<std::vector<std::string>>(1, "pit"),
                  .detections = {{.score = 1, .box = {9, 9, 90, 90}, .mask = {{{9, 9, 2, 1}, {255, 0}}}}}};
  const auto draw = [&] { return made.overlay(picture); };
  EXPECT_NE(rgb_of(draw()), rgb_of(picture));

  Detection& detection = made.detections[0];
  detection.mask->bounds.height = 2;
  EXPECT_THAT(draw, fails_with(ErrorCode::InvalidArgument, "cannot have 2 bytes"));
  detection.mask->bounds = {479, 0, 2, 1};
  EXPECT_THAT(draw, fails_with(ErrorCode::InvalidArgument, "leaves the picture"));
  detection.class_id = 1;
  EXPECT_THAT(draw, fails_with(ErrorCode::InvalidArgument, "class 1"));
  made.detections.clear();
  made.class_map = Tensor(DType::UInt8, {480, 320});
  EXPECT_THAT(draw, fails_with(ErrorCode::InvalidArgument, "class map's shape"));
  made.class_map = Tensor(DType::Float32, {320, 480});
  EXPECT_THAT(draw, fails_with(ErrorCode::InvalidArgument, "uint8 or uint16"));
}

TEST(Vision, ServesTheViewsOfALaterRelease) {
  struct Later {
    kiln_image_view known;
    int64_t added = 0;
  };
  const std::array<uint8_t, 64> gray{};
  std::array<Later, 2> views{};
  for (const int i : {0, 1}) {
    views[i].known = Image::wrap(std::as_bytes(std::span(gray)), {8, 4 + i}, 0, PixelFormat::Mono8).view();
    views[i].known.struct_size = sizeof(Later);
  }
  kiln_predictor* predictor = nullptr;
  ASSERT_EQ(kiln_predictor_load(kModel, std::string_view(kModel).size(), nullptr, &predictor), KILN_OK);
  std::array<kiln_prediction*, 2> results{};
  const auto predict = [&] {
    return kiln_predictor_predict(predictor, &views[0].known, 2, nullptr, results.data());
  };
  ASSERT_EQ(predict(), KILN_OK);

  // An earlier release's struct is filled only as far as it goes.
  kiln_prediction_view view{.struct_size = offsetof(kiln_prediction_view, total_ms), .total_ms = -1};
  ASSERT_EQ(kiln_prediction_get(results[1], &view), KILN_OK);
  EXPECT_EQ(view.class_map.shape[0], 5);
  EXPECT_EQ(view.total_ms, -1);
  std::ranges::for_each(results, kiln_prediction_release);

  views[1].added = 1;
  EXPECT_THAT(refusal(predict()), HasSubstr("picture 1: the kiln_image_view sets a field"));
  EXPECT_THAT(results, Each(nullptr));
  views[0].known.struct_size = 0;
  EXPECT_THAT(refusal(predict()), HasSubstr("sizeof(kiln_image_view)"));
  kiln_predictor_release(predictor);
}

TEST(Vision, RejectsNullsAndUnsetOptions) {
  kiln_image* image = nullptr;
  kiln_predictor* predictor = nullptr;
  kiln_prediction_view view{.struct_size = sizeof(kiln_prediction_view)};
  const kiln_predictor_options zeros{};
  EXPECT_THAT(refusal(kiln_image_check(nullptr)), HasSubstr("image must not be null"));
  EXPECT_THAT(refusal(kiln_image_decode(nullptr, 1, &image)), HasSubstr("file must not be null"));
  EXPECT_THAT(refusal(kiln_prediction_get(nullptr, &view)), HasSubstr("prediction must not be null"));
  EXPECT_THAT(refusal(kiln_class_areas(nullptr, nullptr, 1)), HasSubstr("class_map must not be null"));
  EXPECT_THAT(refusal(kiln_regions_get(nullptr, 0, nullptr)), HasSubstr("regions must not be null"));
  EXPECT_THAT(refusal(kiln_pinned_buffer_create(1, nullptr, nullptr)), HasSubstr("buffer must not be null"));
  EXPECT_THAT(refusal(kiln_predictor_predict(nullptr, nullptr, 0, nullptr, nullptr)), HasSubstr("predictor"));
  EXPECT_THAT(refusal(kiln_predictor_load("m", 1, &zeros, &predictor)),
              HasSubstr("kiln_predictor_options_init"));
}

TEST(GpuVision, PinnedMemoryGivesTheSameMask) {
  const auto segmenter = Predictor::load(kModel);
  if (segmenter.device().kind != DeviceKind::Cuda) GTEST_SKIP() << segmenter.device_reason();
  const Image picture = Image::load(kSample);
  const cuda::PinnedBuffer buffer(size_t{3} * 480 * 320);
  EXPECT_EQ(std::ranges::count(buffer.bytes(), std::byte{0}), std::ssize(buffer.bytes()));
  picture.copy_to(buffer.bytes(), -3 * 480, PixelFormat::Bgr8);
  const Image frame = Image::wrap(buffer.bytes(), picture.size(), -3 * 480, PixelFormat::Bgr8);
  EXPECT_EQ(rgb_of(segmenter.predict(frame).class_map_image()),
            rgb_of(segmenter.predict(picture).class_map_image()));
}

}  // namespace
}  // namespace kiln::testing
