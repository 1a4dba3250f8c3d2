#include <gmock/gmock.h>

#include "capi/variable.h"
#include "kiln/train_files.h"
#include "train/file_fixtures.h"

namespace kiln::train::file_tests {
namespace {

kiln_string abi_text(std::string_view text) { return {text.data(), text.size()}; }

void expect_abi_refusal(kiln_status status, const std::string& phrase) {
  kiln_string message;
  kiln_last_error(&message);
  EXPECT_EQ(status, KILN_ERROR_INVALID_ARGUMENT);
  EXPECT_THAT(message.data, ::testing::HasSubstr(phrase));
}

TEST(FilesAbi, ListsAndRestoresACheckpoint) {
  const std::string path = "tests/data/checkpoint-format-1.safetensors";
  kiln_checkpoint* opened = nullptr;
  ASSERT_EQ(kiln_checkpoint_open(path.data(), path.size(), &opened), KILN_OK);
  const std::unique_ptr<kiln_checkpoint, void (*)(kiln_checkpoint*)> owner(opened, kiln_checkpoint_release);

  kiln_checkpoint_info info{sizeof(info)};
  ASSERT_EQ(kiln_checkpoint_get_info(opened, &info), KILN_OK);
  EXPECT_EQ(std::tuple(info.tensor_count, info.metadata_count, info.has_optimizer), std::tuple(2, 1, 1));
  kiln_named_tensor tensor{};
  ASSERT_EQ(kiln_checkpoint_get_tensor(opened, 0, &tensor), KILN_OK);
  EXPECT_STREQ(tensor.name.data, "count");
  EXPECT_EQ(*static_cast<const int64_t*>(tensor.tensor.data), 9);
  kiln_metadata_entry entry{};
  ASSERT_EQ(kiln_checkpoint_get_metadata(opened, 0, &entry), KILN_OK);
  EXPECT_STREQ(entry.key.data, "epoch");
  expect_abi_refusal(kiln_checkpoint_get_tensor(opened, 2, &tensor), "there is no tensor 2");
  expect_abi_refusal(kiln_checkpoint_get_metadata(opened, -1, &entry), "there is no metadata entry -1");

  kiln_variable count{noise({}, 1, DType::I64)};
  const kiln_named_variable named{abi_text("count"), &count};
  const kiln_string skipped = abi_text("w*");
  expect_abi_refusal(kiln_checkpoint_restore(opened, &named, 1, nullptr, nullptr, 0), "unexpected: 'weight'");
  EXPECT_EQ(kiln_checkpoint_restore(opened, &named, 1, nullptr, &skipped, 1), KILN_OK);
  EXPECT_THAT(reals_of(count.variable), ::testing::ElementsAre(9));
}

TEST(FilesAbi, RefusesBadArguments) {
  const kiln_named_variable null_variable{abi_text("w"), nullptr};
  const kiln_metadata_entry twice[] = {{abi_text("a"), abi_text("1")}, {abi_text("a"), abi_text("2")}};
  expect_abi_refusal(kiln_checkpoint_save("x", 1, &null_variable, 1, nullptr, nullptr, 0),
                     "'w' must not be null");
  expect_abi_refusal(kiln_checkpoint_save("x", 1, nullptr, 0, nullptr, twice, 2), "the key 'a' twice");

  kiln_export model{};
  expect_abi_refusal(kiln_export_onnx(nullptr, "x", 1), "model must not be null");
  expect_abi_refusal(kiln_export_onnx(&model, "x", 1), "struct_size");
  model.struct_size = sizeof(model);
  expect_abi_refusal(kiln_export_onnx(&model, "x", 1), "function must not be null");

  const kiln_layer plain{make_layer({.kind = LayerOptions::Dropout})};
  kiln_onnx_layer_info info{sizeof(info)};
  expect_abi_refusal(kiln_onnx_layer_get_info(&plain, &info), "not an ONNX model");
  kiln_layer* layer = nullptr;
  EXPECT_EQ(kiln_onnx_layer_load_bytes("text", 4, nullptr, &layer), KILN_ERROR_INVALID_MODEL);
  EXPECT_EQ(layer, nullptr);
}

}  // namespace
}  // namespace kiln::train::file_tests
