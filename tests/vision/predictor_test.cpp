#include "vision/predictor.h"

#include <thread>

#include "onnx/writer.h"
#include "support/fails_with.h"
#include "vision/pictures.h"

namespace kiln::vision {
namespace {

using onnx::testing::Model;
using Dims = std::vector<onnx::testing::Size>;

/// As a semantic model, it gives each pixel's strongest channel.
Model identity(const Dims& shape, DType dtype = DType::F32) {
  Model model;
  model.input("x", shape, dtype).node("Cast", {"x"}, {"y"}, onnx::testing::int_attribute("to", 1)).output("y");
  return model;
}

/// Scores each channel by its mean.
Model channel_classifier(const Dims& shape) {
  Model model;
  model.input("x", shape)
      .node("GlobalAveragePool", {"x"}, {"mean"})
      .node("Flatten", {"mean"}, {"y"})
      .output("y");
  return model;
}

std::shared_ptr<const Predictor> load(const Model& model, const PredictorOptions& options) {
  const std::string bytes = model.bytes();
  return Predictor::load_bytes(std::as_bytes(std::span(bytes)), options);
}

Prediction predict(const Predictor& predictor, const ImageView& picture, const PredictOptions& options = {}) {
  return predictor.predict({&picture, 1}, options).at(0);
}

Image flat_picture(Size size, std::array<uint8_t, 3> color) {
  const Image image(size, PixelFormat::Rgb8);
  for (int i = 0; i < size.width * size.height; ++i) std::memcpy(image.row(0) + 3 * i, color.data(), 3);
  return image;
}

std::vector<int64_t> strongest_channels(const Image& rgb) {
  std::vector<int64_t> classes;
  for (int i = 0; i < rgb.size().width * rgb.size().height; ++i) {
    const std::byte* pixel = rgb.row(0) + 3 * i;
    classes.push_back(std::max_element(pixel, pixel + 3) - pixel);
  }
  return classes;
}

class Predicting : public OnEachDevice {
 protected:
  static PredictorOptions semantic(const PreprocessOptions& preprocess = {}, int batch = 0) {
    return {.engine = engine_options(),
            .task = Task::Semantic,
            .preprocess = preprocess,
            .output_layout = preprocess.layout == Layout::Nhwc ? Layout::Nhwc : Layout::Nchw,
            .batch = batch};
  }
};

TEST_P(Predicting, ADeterministicOneRunsEachPictureAlone) {
  Model mixing;
  mixing.input("x", {2, 3, 8, 8}).node("Softmax", {"x"}, {"y"}, onnx::testing::int_attribute("axis", 0));
  PredictorOptions options = semantic({}, 2);
  options.engine.deterministic = true;
  const auto predictor = load(mixing.output("y"), options);
  const std::array images{noise_picture({8, 8}, PixelFormat::Rgb8, 1),
                          noise_picture({8, 8}, PixelFormat::Rgb8, 2)};
  const std::vector<Prediction> together =
      predictor->predict(std::array{images[0].view(), images[1].view()}, {});
  for (size_t i = 0; i < images.size(); ++i)
    EXPECT_EQ(together[i].class_map.to_integers(),
              predict(*predictor, images[i].view()).class_map.to_integers());
  EXPECT_THAT([&] { load(identity({"n", 3, 8, 8}), options); },
              fails_with(ErrorCode::InvalidArgument, "one picture at a time"));
}

TEST_P(Predicting, ADynamicModelTakesThePictureAsItIs) {
  const auto predictor = load(identity({1, 3, "h", "w"}), semantic());
  for (const Size size : {Size{70, 33}, Size{1, 1}, Size{64, 128}}) {
    const Image image = noise_picture(size, PixelFormat::Rgb8, 1);
    EXPECT_EQ(predict(*predictor, image.view()).class_map.to_integers(), strongest_channels(image));
  }
  EXPECT_EQ(predictor->preprocess(flat_picture({70, 33}, {}).view()).shape(), (Extents{1, 3, 64, 96}));
}

TEST_P(Predicting, TheUltralyticsPresetCentresThePictureAndPadsToTheStride) {
  const auto predictor =
      load(identity({1, 3, "h", "w"}), semantic({.preset = Preset::Ultralytics, .size = Size{64, 64}}));
  const Tensor input = predictor->preprocess(flat_picture({128, 50}, {255, 0, 0}).view());
  ASSERT_EQ(input.shape(), (Extents{1, 3, 32, 64}));
  for (int y = 0; y < 32; ++y)
    EXPECT_NEAR(input.elements<float>()[y * 64], y >= 3 && y < 28 ? 1 : 114 / 255.0, 1e-6) << y;
}

TEST_P(Predicting, APredictionOutlivesLaterRunsAndThePredictor) {
  auto predictor = load(identity({1, 3, 8, 8}), semantic());
  const Prediction green = predict(*predictor, flat_picture({8, 8}, {0, 9, 0}).view());
  const Prediction blue = predict(*predictor, flat_picture({8, 8}, {0, 0, 9}).view());
  predictor.reset();
  EXPECT_THAT(green.class_map.to_integers(), testing::Each(1));
  EXPECT_THAT(blue.class_map.to_integers(), testing::Each(2));
}

TEST_P(Predicting, BatchesEqualSingleRuns) {
  std::vector<Image> images;
  std::vector<ImageView> views;
  for (const Size size :
       {Size{40, 30}, Size{42, 30}, Size{20, 50}, Size{8, 8}, Size{90, 90}, Size{16, 16}, Size{64, 2}}) {
    images.push_back(noise_picture(size, all_formats()[6 + images.size()], 2));
    views.push_back(images.back().view());
  }
  const PreprocessOptions letterbox{.resize = ResizeKind::Letterbox, .size = Size{32, 32}, .size_multiple = 8};
  for (const auto& [single, batched] : {std::pair<Dims, Dims>{{1, 3, 32, 32}, {3, 3, 32, 32}},
                                        std::pair<Dims, Dims>{{1, 3, "h", "w"}, {"n", 3, "h", "w"}}}) {
    const auto one = load(identity(single), semantic(letterbox));
    const auto three = load(identity(batched), semantic(letterbox, 3));
    const std::vector<Prediction> predictions = three->predict(views, {});
    ASSERT_EQ(predictions.size(), views.size());
    for (size_t i = 0; i < views.size(); ++i) {
      EXPECT_EQ(predictions[i].size, images[i].size());
      EXPECT_EQ(predictions[i].class_map.to_integers(), predict(*one, views[i]).class_map.to_integers()) << i;
      EXPECT_EQ(three->preprocess(views[i]).to_reals(), one->preprocess(views[i]).to_reals()) << i;
    }
    EXPECT_THAT(three->predict({}, {}), testing::IsEmpty());
  }
}

TEST_P(Predicting, ManyThreadsShareOnePredictor) {
  const auto predictor = load(identity({1, 3, "h", "w"}), semantic());
  std::vector<std::jthread> threads;
  for (int thread = 0; thread < 8; ++thread) {
    threads.emplace_back([&, thread] {
      for (int round = 0; round < 20; ++round) {
        const Image image = noise_picture({20 + 9 * thread, 10 + 3 * round}, PixelFormat::Rgb8, thread);
        EXPECT_EQ(predict(*predictor, image.view()).class_map.to_integers(), strongest_channels(image));
        EXPECT_NEAR(predictor->preprocess(image.view()).to_reals()[0] * 255, static_cast<int>(*image.row(0)),
                    1e-3);
      }
    });
  }
}

TEST_P(Predicting, TilesGiveTheClassMapAtFullResolution) {
  const Image image = noise_picture({131, 77}, PixelFormat::Rgb8, 3);
  const auto predictor = load(identity({4, 3, 24, 32}), semantic());
  for (const std::optional<int> overlap : {std::optional<int>(), {0}, {18}}) {
    const Prediction prediction = predict(*predictor, image.view(), {.tiled = true, .tile_overlap = overlap});
    EXPECT_EQ(prediction.class_map.shape(), (Extents{77, 131}));
    EXPECT_EQ(prediction.class_map.to_integers(), strongest_channels(image));
    EXPECT_EQ(prediction.labels->size(), 3U);
  }
}

TEST_P(Predicting, EachStageIsTimed) {
  const auto predictor =
      load(channel_classifier({1, 3, 32, 32}), {.engine = engine_options(), .task = Task::Classify});
  const Prediction prediction = predict(*predictor, flat_picture({50, 50}, {10, 20, 250}).view());
  EXPECT_EQ(prediction.classes.at(0).class_id, 2);
  const auto [preprocess, inference, postprocess, total] = prediction.timing;
  EXPECT_THAT((std::array{preprocess, inference, postprocess}), testing::Each(testing::Gt(0)));
  EXPECT_LE(preprocess + inference + postprocess, total);
}

TEST_P(Predicting, OptionsOverrideThePresetOneByOne) {
  const auto first_pixel = [](const Dims& shape, DType dtype, const PreprocessOptions& options) {
    return load(identity(shape, dtype), semantic(options))
        ->preprocess(flat_picture({5, 5}, {51, 102, 255}).view())
        .to_reals();
  };
  const auto near = [](const std::vector<double>& values) {
    return testing::Pointwise(testing::DoubleNear(1e-5), values);
  };
  const auto values = [&](PreprocessOptions options, DType dtype = DType::F32, int channels = 3) {
    options.layout = Layout::Nchw;
    return first_pixel({1, channels, 1, 1}, dtype, options);
  };
  EXPECT_THAT(values({}), near({0.2, 0.4, 1}));
  EXPECT_THAT(values({.preset = Preset::Yolox}), near({255, 102, 51}));
  EXPECT_THAT(values({.preset = Preset::Yolox, .color = ColorOrder::Rgb}), near({51, 102, 255}));
  EXPECT_THAT(values({.preset = Preset::Imagenet, .color = ColorOrder::Bgr}),
              near({(1 - 0.406) / 0.225, (0.4 - 0.456) / 0.224, (0.2 - 0.485) / 0.229}));
  EXPECT_THAT(values({.scale = 1, .mean = {{1, 2, 3}}, .deviation = {{2, 4, 8}}}), near({25, 25, 31.5}));
  EXPECT_THAT(values({.preset = Preset::Imagenet}, DType::U8), near({51, 102, 255}));
  EXPECT_THAT(values({.color = ColorOrder::Gray, .scale = 1}), near({104, 104, 104}));
  EXPECT_THAT(values({.scale = 1}, DType::F32, 1), near({104}));
}

KILN_ON_EACH_DEVICE(Predicting);

auto loading(const Model& model, const PreprocessOptions& preprocess = {}, int batch = 0) {
  return [=] {
    load(model, {.engine = {DeviceKind::Cpu},
                 .task = Task::Semantic,
                 .preprocess = preprocess,
                 .output_layout = Layout::Nchw,
                 .batch = batch});
  };
}

TEST(PredictorOptions, AnErrorNamesTheOptionToSet) {
  const Model fixed = identity({1, 3, 8, 8});
  EXPECT_THAT(loading(identity({1, 3, 8, 3})), refused("option input_layout"));
  EXPECT_THAT(loading(identity({1, 3, "side", "side"})), refused("option input_size"));
  EXPECT_THAT(loading(identity({1, 1, 8, 8}), {.color = ColorOrder::Bgr}), refused("option color"));
  EXPECT_THAT(loading(fixed, {.size = Size{16, 8}}), refused("option input_size"));
  EXPECT_THAT(loading(fixed, {.size = Size{0, 8}}), refused("option input_size"));
  EXPECT_THAT(loading(fixed, {.scale = NAN}), refused("option scale"));
  EXPECT_THAT(loading(fixed, {.mean = {{127, 127, 127}}}), refused("option scale"));
  EXPECT_THAT(loading(fixed, {.deviation = {{1, 0, 1}}}), refused("option std"));
  EXPECT_THAT(loading(fixed, {.fill = 256}), refused("option fill"));
  EXPECT_THAT(loading(fixed, {.size_multiple = 0}), refused("option size_multiple"));
  EXPECT_THAT(loading(fixed, {.crop_fraction = 0}), refused("option crop_fraction"));
  EXPECT_THAT(loading(fixed, {.crop_fraction = 0.5F}), refused("set the option resize to crop"));
  EXPECT_THAT(loading(fixed, {}, 2), refused("option batch"));
  EXPECT_THAT(loading(fixed, {}, -1), refused("option batch"));
}

TEST(PredictorOptions, ASizeThatTheModelCannotTakeIsRefusedAtOnce) {
  Model model;
  model.input("x", {1, 3, "h", "w"}).reals("bias", {1, 3, 8, 8}).node("Add", {"x", "bias"}, {"y"}).output("y");
  EXPECT_THAT(loading(model, {.size = Size{9, 9}}), refused("set the option input_size"));
}

TEST(PredictorOptions, AModelMustTakePictures) {
  EXPECT_THAT(loading(identity({1, 8})), fails_with(ErrorCode::Unsupported, "input 'x'"));
  EXPECT_THAT(loading(identity({1, 3, 8, 8}, DType::I64)), fails_with(ErrorCode::Unsupported, "int64"));
  EXPECT_THAT(loading(identity({1, 3, 8, 8}).input("more", {1})),
              fails_with(ErrorCode::Unsupported, "one input"));
  EXPECT_THAT(loading(identity({1, 4, 8, 8})), refused("4 channels"));
}

TEST(PredictorOptions, BadCallsLeaveThePredictorUsable) {
  const auto predictor =
      load(channel_classifier({1, 3, 8, 8}), {.engine = {DeviceKind::Cpu}, .task = Task::Classify});
  const Image image = flat_picture({9, 9}, {0, 200, 0});
  EXPECT_THAT([&] { predict(*predictor, image.view(), {.tiled = true}); }, refused("option tiled"));
  EXPECT_THAT([&] { predict(*predictor, image.view(), {.confidence = 2}); }, refused("confidence"));
  EXPECT_THAT([&] { predict(*predictor, image.view(), {.iou = NAN}); }, refused("iou"));
  EXPECT_THAT([&] { predict(*predictor, image.view(), {.top_k = 0}); }, refused("top_k"));
  EXPECT_THAT([&] { predict(*predictor, {}); }, refused("width and height"));
  EXPECT_THAT([&] { predictor->preprocess({}); }, refused("width and height"));
  EXPECT_EQ(predict(*predictor, image.view()).classes.at(0).class_id, 1);
}

}  // namespace
}  // namespace kiln::vision
