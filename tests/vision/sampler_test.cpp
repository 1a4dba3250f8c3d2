// The sampling kernels against the plain one. tests/python/test_preprocess.py has OpenCV and Pillow as judges.
#include "vision/sampler.h"

#include "ops/evaluate.h"
#include "ops/leaf.h"
#include "ops/picture.h"
#include "runtime/engine.h"
#include "vision/frame.h"
#include "vision/pictures.h"

namespace kiln::vision {
namespace {

using pixels::Filter;

constexpr Filter kFilters[] = {Filter::Nearest, Filter::Bilinear, Filter::Cubic, Filter::AntialiasedBilinear,
                               Filter::AntialiasedCubic};
constexpr pixels::Conversion kLevels{.fill = 114, .gain = {1, 1, 1}};

/// A sampler in front of a model that gives back its input, whose batch and size are dynamic.
class Rig {
 public:
  Rig(const EngineOptions& options, Filter filter, pixels::Conversion conversion, DType dtype = DType::F32,
      Layout layout = Layout::Nchw, int channels = 3)
      : model_(identity(dtype, layout, channels)),
        sampler_{PictureInput(model_, {}), {{}, filter, conversion}},
        graph_(sampler_.put_before(model_)),
        engine_(graph_, options, {Bindings{1, 24, 32}}) {}

  std::vector<double> run(std::span<const ImageView> pictures, std::span<const Placement> placements) const {
    const SamplerInput input = sampler_.prepare(pictures, placements);
    return engine_.borrow()->run_reusing({&input.parameters, 1}, input.attachments, {})[0].to_reals();
  }

  std::vector<double> run(const ImageView& picture, const Fitting& fitting) const {
    return run({&picture, 1}, std::array{fitting.place(picture.region.size())});
  }

  std::vector<double> plain(std::span<const ImageView> pictures, std::span<const Placement> placements) const {
    const std::array inputs{sampler_.prepare(pictures, placements).parameters};
    return evaluate(graph_.output_values(), inputs, bindings_of(graph_.symbols, inputs))[0].to_reals();
  }

 private:
  static Graph identity(DType dtype, Layout layout, int channels) {
    const bool last = layout == Layout::Nhwc;
    const Dim n = Dim::symbol(0, "n"), h = Dim::symbol(1, "h"), w = Dim::symbol(2, "w");
    const Value x = ops::input(0, dtype, last ? Shape{n, h, w, channels} : Shape{n, channels, h, w});
    return {{{"x", x}}, {{"y", x}}, {{"n", 0, 0}, {"h", 0, last ? 1 : 2}, {"w", 0, last ? 2 : 3}}};
  }

  Graph model_;
  Sampler sampler_;
  Graph graph_;
  Engine engine_;
};

/// Sums may differ in their last bits, which can tip a rounding to the next level, but seldom.
void expect_alike(const std::vector<double>& actual, const std::vector<double>& expected, double level) {
  ASSERT_EQ(actual.size(), expected.size());
  size_t tipped = 0;
  for (size_t i = 0; i < actual.size(); ++i) {
    ASSERT_NEAR(actual[i], expected[i], level * 1.001) << "at " << i;
    tipped += std::abs(actual[i] - expected[i]) > level * 1e-3 ? 1 : 0;
  }
  EXPECT_LE(tipped, 3 + actual.size() / 100);
}

/// Every format in one batch, as regions of padded buffers, and a last place with no picture.
void check_batch(const Rig& rig, Size input, unsigned seed, double level) {
  std::mt19937 random(seed);
  const auto up_to = [&](int most) { return 1 + static_cast<int>(random() % most); };
  std::vector<PaddedCopy> buffers;
  buffers.reserve(all_formats().size());
  std::vector<ImageView> pictures;
  std::vector<Placement> placements;
  for (const PixelFormat format : all_formats()) {
    const Size size{2 * up_to(seed % 3 == 0 ? 3 : 70), 2 * up_to(seed % 4 == 0 ? 3 : 70)};
    buffers.emplace_back(noise_picture(size, format, random()), up_to(40) - 1, up_to(2) == 1);
    const int x = up_to(size.width / 2 + 1) - 1;
    const int y = up_to(size.height / 2 + 1) - 1;
    ImageView view = cropped(buffers.back().view, {x, y, size.width - x, size.height - y});
    if (up_to(4) == 1) view.window = {info_of(format).range.high / 8, info_of(format).range.high / 2};
    pictures.push_back(view);
    const Fitting fitting{.resize = static_cast<ResizeKind>(up_to(3)), .size = input, .crop_fraction = 0.875F};
    placements.push_back(fitting.place(view.region.size()));
  }
  placements.push_back(placements.back());
  expect_alike(rig.run(pictures, placements), rig.plain(pictures, placements), level);
}

class Sampling : public OnEachDevice {};

TEST_P(Sampling, EachFilterMatchesThePlainKernel) {
  for (const Filter filter : kFilters) {
    const Rig rig(engine_options(), filter, kLevels);
    for (unsigned seed = 0; seed < 12; ++seed) {
      SCOPED_TRACE(fmt::format("filter {}, seed {}", static_cast<int>(filter), seed));
      const Size inputs[] = {{32, 24}, {1, 1}, {37, 61}, {5, 3}, {90, 7}};
      check_batch(rig, inputs[seed % 5], seed, 1);
    }
  }
}

TEST_P(Sampling, EachKindOfInputMatchesThePlainKernel) {
  const pixels::Conversion scaled{
      .reversed = true, .fill = 7, .gain = {0.5, 0.25, 0.125}, .bias = {-1, -2, -3}};
  const pixels::Conversion bytes{.bytes = true, .fill = 9, .gain = {1, 1, 1}};
  const pixels::Conversion gray{.gray = true, .gain = {1, 1, 1}};
  check_batch(Rig(engine_options(), Filter::Bilinear, scaled, DType::F32, Layout::Nhwc), {19, 23}, 1, 0.5);
  check_batch(Rig(engine_options(), Filter::Bilinear, scaled, DType::F16), {19, 23}, 2, 0.5);
  check_batch(Rig(engine_options(), Filter::Cubic, bytes, DType::U8, Layout::Nhwc), {19, 23}, 5, 1);
  check_batch(Rig(engine_options(), Filter::Bilinear, gray, DType::F32, Layout::Nchw, 1), {19, 23}, 7, 1);
}

TEST_P(Sampling, APaddedBottomUpBufferGivesTheSameTensor) {
  const Rig rig(engine_options(), Filter::Bilinear, kLevels);
  const Fitting fitting{ResizeKind::Letterbox, {32, 24}};
  for (const PixelFormat format : all_formats()) {
    for (const Size size : {Size{50, 34}, Size{96, 54}}) {
      const Image image = noise_picture(size, format, 3);
      const std::vector<double> expected = rig.run(image.view(), fitting);
      EXPECT_EQ(rig.run(PaddedCopy(image, 3, true).view, fitting), expected) << info_of(format).name;
      EXPECT_EQ(rig.run(PaddedCopy(image, 301, true).view, fitting), expected) << info_of(format).name;
    }
  }
}

TEST_P(Sampling, OnePictureGivesOneTensorInEveryFormatThatHoldsIt) {
  const Image rgb = noise_picture({45, 31}, PixelFormat::Rgb8, 4);
  const Image bgra = noise_picture(rgb.size(), PixelFormat::Bgra8, 5);
  const Image deep(rgb.size(), PixelFormat::Rgb16);
  for (int i = 0; i < 45 * 31 * 3; ++i) {
    bgra.row(0)[i / 3 * 4 + 2 - i % 3] = deep.row(0)[2 * i] = deep.row(0)[2 * i + 1] = rgb.row(0)[i];
  }
  const Rig rig(engine_options(), Filter::Bilinear, kLevels);
  const Fitting fitting{ResizeKind::Letterbox, {32, 24}};
  EXPECT_EQ(rig.run(bgra.view(), fitting), rig.run(rgb.view(), fitting));
  EXPECT_EQ(rig.run(deep.view(), fitting), rig.run(rgb.view(), fitting));
}

TEST_P(Sampling, DeepSamplesKeepTheirPrecision) {
  const std::vector<uint16_t> samples{1000, 1001, 1002, 1003};
  const ImageView view = wrap(std::as_bytes(std::span(samples)), {4, 1}, 0, PixelFormat::Mono12);
  const std::vector<double> levels =
      Rig(engine_options(), Filter::Bilinear, kLevels).run(view, {.size = {4, 1}});
  for (int i = 0; i < 4; ++i) EXPECT_NEAR(levels[i], samples[i] * 255.0 / 4095, 1e-4);
}

TEST_P(Sampling, LeavingOutUnreadRowsChangesNothing) {
  for (const Filter filter : kFilters) {
    const Rig rig(engine_options(), filter, kLevels);
    for (const PixelFormat format : {PixelFormat::Bgr8, PixelFormat::Mono12, PixelFormat::BayerRg8}) {
      for (const int factor : {2, 3, 5}) {
        const Image image = noise_picture({50, 24 * factor}, format, 6);
        const pixels::Picture all_rows{frame_of(image.view()), {0, 32, 50 / 32.0}, {0, 24, 1.0 * factor}};
        std::vector<double> expected;
        for (int i = 0; i < 3 * 24 * 32; ++i) {
          expected.push_back(
              pixels::levels_at(filter, all_rows, kLevels, i % 32, i / 32 % 24).at[i / (24 * 32)]);
        }
        expect_alike(rig.run(image.view(), {.size = {32, 24}}), expected, 1);
      }
    }
  }
}

KILN_ON_EACH_DEVICE(Sampling);

TEST(Fitting, LetterboxesAsUltralyticsDoes) {
  Fitting fitting{ResizeKind::Letterbox, {640, 640}};
  EXPECT_EQ(fitting.place({2448, 2048}).content, (Rect{0, 52, 640, 535}));
  EXPECT_EQ(fitting.place({1280, 721}).content, (Rect{0, 140, 640, 360}));
  EXPECT_EQ(fitting.place({1280, 723}).content, (Rect{0, 139, 640, 362}));
  EXPECT_EQ(fitting.place({kLongestSide, 1}).content, (Rect{0, 319, 640, 1}));
  fitting.multiple = {32, 32};
  EXPECT_EQ(fitting.place({1920, 1080}).input, (Size{640, 384}));
  EXPECT_EQ(fitting.place({1920, 1080}).content, (Rect{0, 12, 640, 360}));
}

TEST(Fitting, LetterboxesAsYoloxDoes) {
  const Fitting fitting{.resize = ResizeKind::Letterbox, .size = {416, 416}, .top_left = true};
  EXPECT_EQ(fitting.place({451, 300}).content, (Rect{0, 0, 416, 276}));
}

TEST(Fitting, CropsAsTorchvisionDoes) {
  Fitting fitting{.resize = ResizeKind::Crop, .size = {224, 224}, .crop_fraction = 0.875F};
  EXPECT_EQ(fitting.place({451, 300}).content, (Rect{-80, -16, 384, 256}));
  EXPECT_EQ(fitting.place({400, 533}).content, (Rect{-16, -58, 256, 341}));
  fitting.crop_fraction = 224.0F / 232;
  EXPECT_EQ(fitting.place({500, 500}).content, (Rect{-4, -4, 232, 232}));
}

}  // namespace
}  // namespace kiln::vision
