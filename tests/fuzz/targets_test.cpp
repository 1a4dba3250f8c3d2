// Keeps the fuzzers working where there is no libFuzzer.
#include "fuzz/targets.h"

#include "fuzz/mutation.h"
#include "onnx/writer.h"
#include "support/fails_with.h"

namespace kiln::fuzz {
namespace {

using namespace std::string_literals;
using namespace onnx::testing;

struct Target {
  std::string name;
  void (*read)(std::string_view);
  std::string (*mutate)(std::string_view, Mutation&);
  std::string (*seed)();
};

std::string mutate_bytes(std::string_view file, Mutation& mutation) { return mutation.changed(file); }

size_t change_a_byte(char* data, size_t size, size_t /*room*/) {
  static std::minstd_rand random;
  if (size > 0) data[random() % size] ^= static_cast<char>(1 << random() % 8);
  return size;
}

std::string npy() { return "\x93NUMPY\1\0\x34\0{'descr':'>i2','fortran_order':True,'shape':(2, 2,)}12345678"s; }

std::string metadata() { return "imgsz=[640, 480]\nkpt_shape=[17, 3]\nnames={0: 'cat', 1: 'dog'}"; }

std::string cache() { return "TRT-8601-EntropyCalibration2\nx: 3c010204\na:0: 3f291c07\nb: 0\n"; }

std::string bmp() { return "BM" + raw<int32_t>({58, 0, 54, 40, 1, 1, 24 << 16 | 1, 0, 4, 0, 0, 0, 0, 0}); }

std::string tiff() {
  std::string file = "II*\0\x0c\0\0\0abcd\4\0"s;
  for (const auto& [tag, value] : {std::pair(256, 2), {257, 2}, {258, 8}, {273, 8}})
    file += raw<int32_t>({4 << 16 | tag, 1, value});
  return file + raw<int32_t>({0});
}

std::string engine_plan() { return std::string(read_file("tests/data/engine-format-1.kiln").text()); }

std::string predictor_plan() { return std::string(read_file("tests/data/predictor-format-1.kiln").text()); }

std::string safetensors() {
  return std::string(read_file("tests/data/checkpoint-format-1.safetensors").text());
}

std::string torchsharp() { return "\2\1w\6\2\1\2"s + raw<float>({1, 2}) + "\1n\4\0"s + raw<int64_t>({3}); }

std::string tensor() { return tensor_header("x", DType::I64, {2}) + bytes_field(9, raw<int64_t>({3, 4})); }

std::string model() {
  Model model;
  model.input("x", {"n", 2, 5, 5}).reals("w", {3, 2, 3, 3}).integers("shape", {0, -1});
  model.node("Conv", {"x", "w"}, {"c"}, ints_attribute("pads", {1, 1, 1, 1}))
      .node("Reshape", {"c", "shape"}, {"r"});
  return model.node("Softmax", {"r"}, {"y"}, int_attribute("axis", 1)).output("y").bytes();
}

std::ostream& operator<<(std::ostream& stream, const Target& target) { return stream << target.name; }

class Targets : public ::testing::TestWithParam<Target> {};

TEST_P(Targets, AcceptTheirSeedAndSomeOfItsMutations) {
  constexpr int kMutations = 300;
  const Target& target = GetParam();
  const std::string seed = target.seed();
  target.read(seed);

  Mutation mutation{std::minstd_rand(1), change_a_byte};
  int accepted = 0, refused = 0;
  for (int i = 0; i < kMutations; ++i) {
    mutation.donor = seed;
    const std::string file = target.mutate(seed, mutation);
    if (file != seed) ++(accepts([&] { target.read(file); }) ? accepted : refused);
  }
  EXPECT_GT(accepted, 0);
  EXPECT_GT(refused, 0);
}

INSTANTIATE_TEST_SUITE_P(Each, Targets,
                         ::testing::Values(Target{"Npy", read_npy, mutate_bytes, npy},
                                           Target{"Metadata", read_metadata, mutate_bytes, metadata},
                                           Target{"Cache", read_cache, mutate_bytes, cache},
                                           Target{"Safetensors", read_checkpoint, mutate_bytes, safetensors},
                                           Target{"TorchSharp", read_checkpoint, mutate_bytes, torchsharp},
                                           Target{"Bmp", read_image, mutate_bytes, bmp},
                                           Target{"Tiff", read_image, mutate_bytes, tiff},
                                           Target{"EnginePlan", read_plan, mutate_plan, engine_plan},
                                           Target{"PredictorPlan", read_plan, mutate_plan, predictor_plan},
                                           Target{"Tensor", read_tensor, mutate_message, tensor},
                                           Target{"Onnx", read_onnx, mutate_message, model}),
                         ::testing::PrintToStringParamName());

TEST(PlanTarget, GetsPastTheChecksum) {
  std::string plan = engine_plan();
  plan.replace(plan.find("fp32"), 4, "fp99");
  EXPECT_THAT([&] { read_plan(plan); }, fails_with(ErrorCode::InvalidModel, "precision 'fp99' is unknown"));
}

TEST(Verdicts, OnlyARefusalIsACorrectAnswer) {
  EXPECT_FALSE(accepts([] { fail(ErrorCode::InvalidModel, "bad"); }));
  EXPECT_THROW(accepts([] { fail(ErrorCode::Internal, "fault"); }), Error);
  EXPECT_THROW(accepts([] { fail(ErrorCode::OutOfMemory, "huge"); }), Error);
  EXPECT_THROW(accepts([] { throw std::out_of_range("at"); }), std::out_of_range);
}

}  // namespace
}  // namespace kiln::fuzz
