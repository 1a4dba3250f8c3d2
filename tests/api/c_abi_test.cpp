#include <array>
#include <string>

#include "fixtures.h"

extern "C" kiln_status add_in_c(const void* model, size_t model_size, float* sum);

namespace kiln::testing {
namespace {

using Handle = std::unique_ptr<kiln_engine, void (*)(kiln_engine*)>;

TEST(CAbi, RunsAModelFromC) {
  const std::string model = sum_and_difference_model();
  std::array<float, 3> sum{};
  ASSERT_EQ(add_in_c(model.data(), model.size(), sum.data()), KILN_OK);
  EXPECT_THAT(sum, ::testing::ElementsAre(11, 22, 33));
}

TEST(CAbi, ExplainsAFailureInTerminatedText) {
  std::array<float, 3> sum{};
  ASSERT_EQ(add_in_c("not a model", 11, sum.data()), KILN_ERROR_INVALID_MODEL);
  kiln_string message{};
  kiln_last_error(&message);
  EXPECT_THAT(abi::copy(message), ::testing::HasSubstr("ONNX"));
  EXPECT_EQ(message.data[message.size], '\0');
}

TEST(CAbi, RejectsNullHandles) {
  kiln_engine_info info{.struct_size = sizeof(kiln_engine_info)};
  kiln_tensor_view view{};
  EXPECT_EQ(kiln_engine_get_info(nullptr, &info), KILN_ERROR_INVALID_ARGUMENT);
  EXPECT_EQ(kiln_engine_run(nullptr, nullptr, 0, nullptr, 0), KILN_ERROR_INVALID_ARGUMENT);
  EXPECT_EQ(kiln_tensor_get(nullptr, &view), KILN_ERROR_INVALID_ARGUMENT);
  EXPECT_EQ(kiln_doctor(nullptr), KILN_ERROR_INVALID_ARGUMENT);
}

TEST(CAbi, RejectsWrongCountsAndSizes) {
  const std::string model = sum_and_difference_model();
  kiln_engine_options options{};
  ASSERT_EQ(kiln_engine_options_init(&options, sizeof(options)), KILN_OK);
  options.device = KILN_DEVICE_CPU;
  kiln_engine* engine = nullptr;
  ASSERT_EQ(kiln_engine_load_bytes(model.data(), model.size(), &options, &engine), KILN_OK);
  const Handle owner(engine, kiln_engine_release);

  kiln_tensor_info info{};
  EXPECT_EQ(kiln_engine_get_input(engine, 2, &info), KILN_ERROR_INVALID_ARGUMENT);
  EXPECT_EQ(kiln_engine_get_output(engine, -1, &info), KILN_ERROR_INVALID_ARGUMENT);

  std::array<float, 3> values{};
  const std::array<int64_t, 2> shape = {1, 3};
  std::array<kiln_named_tensor, 2> inputs = {
      {{{}, {KILN_FLOAT32, 2, shape.data(), values.data(), sizeof(values)}},
       {{}, {KILN_FLOAT32, 1, &shape[1], values.data(), sizeof(values)}}}};
  std::array<kiln_tensor*, 2> outputs{};
  EXPECT_EQ(kiln_engine_run(engine, inputs.data(), 2, outputs.data(), 1), KILN_ERROR_INVALID_ARGUMENT);

  inputs[1].tensor.byte_size -= sizeof(float);
  outputs.fill(reinterpret_cast<kiln_tensor*>(&info));
  EXPECT_EQ(kiln_engine_run(engine, inputs.data(), 2, outputs.data(), 2), KILN_ERROR_INVALID_ARGUMENT);
  EXPECT_THAT(outputs, ::testing::Each(nullptr));
}

TEST(CAbi, ServesThisHeadersVersion) {
  EXPECT_GE(kiln_abi_version(), KILN_ABI_VERSION);
  EXPECT_EQ(kiln_require_abi(KILN_ABI_VERSION), KILN_OK);
}

TEST(CAbi, RefusesAProgramFromALaterRelease) {
  EXPECT_EQ(kiln_require_abi(kiln_abi_version() + 1), KILN_ERROR_UNSUPPORTED);
  kiln_string message{};
  kiln_last_error(&message);
  EXPECT_THAT(message.data, ::testing::HasSubstr("the native library is Kiln " KILN_VERSION));
}

}  // namespace
}  // namespace kiln::testing
