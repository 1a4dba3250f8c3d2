#include <random>

#include "ops/evaluate.h"
#include "ops/ops.h"
#include "writer.h"

namespace kiln::onnx::testing {
namespace {

using enum ErrorCode;
using ::testing::ElementsAre;

/// A model with weights, attributes of several kinds, symbols and shape arithmetic.
Model varied_model() {
  Model model;
  model.input("x", {"n", 2, "h", 6}).reals("w", {4, 1, 3, 3}).reals("b", {4}).reals("scales", {4}, 2);
  model.integers("zero", {0}).integers("one", {1}).integers("rest", {-1}).integers("pads", {0, 1, 0, 2});
  model.node("Conv", {"x", "w", "b"}, {"c"}, ints_attribute("pads", {1, 1, 1, 1}) + int_attribute("group", 2));
  model.node("MaxPool", {"c"}, {"p"},
             ints_attribute("kernel_shape", {2, 2}) + ints_attribute("strides", {2, 1}));
  model.node("Resize", {"p", "", "scales"}, {"r"}, text_attribute("mode", "linear"));
  model.node("Transpose", {"r"}, {"t"}, ints_attribute("perm", {0, 2, 3, 1}));
  model.node("Split", {"t"}, {"left", "right"}, int_attribute("axis", 3));
  model.node("Shape", {"left"}, {"s"}).node("Slice", {"s", "zero", "one"}, {"n"});
  model.node("Concat", {"n", "rest"}, {"flat"}, int_attribute("axis", 0))
      .node("Reshape", {"right", "flat"}, {"f"});
  model.node("Pad", {"f", "pads"}, {"g"}).node("Gather", {"g", "one"}, {"k"}, int_attribute("axis", 1));
  return model.node("Softmax", {"k"}, {"y"}).output("y");
}

Model one_node(const std::string& type, const Names& inputs, const std::string& more = "") {
  return Model()
      .input("x", {1, 2, 5, 5})
      .reals("w", {2, 2, 1, 1})
      .node(type, inputs, {"y"}, bytes_field(3, "it") + more)
      .output("y");
}

TEST(Import, TakesInitializersListedAsInputsAsWeights) {
  const Graph graph = Model()
                          .input("w", {2})
                          .input("x", {2})
                          .reals("w", {2})
                          .node("Add", {"x", "w"}, {"y"})
                          .output("y")
                          .import();
  ASSERT_EQ(graph.inputs.size(), 1);
  EXPECT_EQ(graph.inputs[0].name, "x");
  EXPECT_EQ(graph.outputs[0].value.input(1).as<Constant>()->weight_name, "w");
}

TEST(Import, SortsAndLabelsNodes) {
  Model model;
  model.input("x", {2})
      .node("Neg", {"r"}, {"y"}, bytes_field(3, "last"))
      .node("Relu", {"x"}, {"r"})
      .output("y");
  const Graph graph = model.import();
  const Value& y = graph.outputs[0].value;
  EXPECT_EQ(y->label, "last");
  EXPECT_EQ(y.input(0)->label, "Relu:r");
  const std::vector inputs{Tensor::from_reals(DType::F32, {2}, {3, -4})};
  EXPECT_THAT(evaluate({y}, inputs, {})[0].to_reals(), ElementsAre(-3, 0));
}

TEST(Import, KeepsMetadata) {
  const Graph graph = import_bytes(one_node("Relu", {"x"}).bytes() + bytes_field(14, entry("task", "detect")));
  EXPECT_EQ(graph.metadata.at("task"), "detect");
}

TEST(Import, KeepsArithmeticOnWeightsAsNodes) {
  const Value y = one_node("Mul", {"w", "w"}).import().outputs[0].value;
  EXPECT_TRUE(y->constant);
  EXPECT_TRUE(y.as<Map>());
}

TEST(Import, RefusesFilesThatAreNotOnnx) {
  for (const std::string bytes :
       {"", "Hello, world\n", "\x89PNG\r\n\x1a\n", "\xff\xd8\xff\xe0", "{\"a\": 1}", "\x08\x08"}) {
    expect_error([&] { import_bytes(bytes); }, InvalidModel, {"'model.onnx' is not an ONNX model"});
  }
}

TEST(Import, RecognisesAGitLfsPointer) {
  const std::string pointer = "version https://git-lfs.github.com/spec/v1\n";
  expect_error([&] { import_bytes(pointer); }, InvalidModel, {"git lfs pull"});
}

TEST(Import, RecognisesAPyTorchFile) {
  expect_error([] { import_bytes("PK\3\4archive/data.pkl"); }, InvalidModel, {"export the model to ONNX"});
}

TEST(Import, RefusesEveryTruncation) {
  const std::string bytes = varied_model().bytes();
  EXPECT_EQ(import_bytes(bytes).outputs.size(), 1);
  for (size_t length = 0; length < bytes.size(); ++length) {
    expect_error([&] { import_bytes(bytes.substr(0, length)); }, InvalidModel, {"is not an ONNX model"});
  }
}

TEST(Import, LoadsOrRefusesMutatedFiles) {
  const std::string original = varied_model().bytes();
  std::mt19937 random(1);
  int loaded = 0;
  int refused = 0;
  for (int trial = 0; trial < 20000; ++trial) {
    std::string bytes = original;
    for (int edits = 1 + trial % 3; edits > 0; --edits) {
      bytes[random() % bytes.size()] = static_cast<char>(random() % (trial % 2 == 0 ? 256 : 8));
    }
    try {
      import_bytes(bytes);
      ++loaded;
    } catch (const Error& error) {
      ASSERT_THAT(error.code(), ::testing::AnyOf(InvalidModel, Unsupported)) << error.what();
      ++refused;
    }
  }
  EXPECT_GT(loaded, 100);
  EXPECT_GT(refused, 100);
}

TEST(Import, ListsEveryUnsupportedOperatorFirst) {
  Model model = one_node("Conv", {"undefined"});
  model.node("StringSplit", {"x"}, {"a"}).node("StringSplit", {"x"}, {"b"}).node("StringConcat", {"x"}, {"c"});
  model.node("Inverse", {"x"}, {"d"}, bytes_field(7, "com.microsoft"));
  expect_refusal(model, Unsupported,
                 {"StringConcat (1 node), StringSplit (2 nodes), com.microsoft.Inverse (1 node)"});
}

TEST(Import, RefusesOpsetsOutOfRange) {
  for (const int64_t opset : {5, 99}) {
    Model model = one_node("Relu", {"x"});
    model.opset = opset;
    expect_refusal(model, Unsupported, {fmt::format("opset {}", opset), "opsets 7 to"});
  }
}

TEST(Import, RefusesBadNames) {
  expect_refusal(one_node("Relu", {"z"}), InvalidModel, {"node 'it' (Relu) reads 'z', which nothing defines"});
  expect_refusal(one_node("Relu", {"x"}).output("z"), InvalidModel, {"nothing defines the output 'z'"});
  expect_refusal(one_node("Relu", {"x"}).node("Neg", {"x"}, {"y"}), InvalidModel, {"'y' is defined twice"});
  expect_refusal(one_node("Relu", {"x"}).reals("w", {1}), InvalidModel, {"'w' is defined twice"});
  expect_refusal(one_node("Relu", {"x"}).input("x", {1}), InvalidModel, {"'x' is defined twice"});
  expect_refusal(one_node("Relu", {"z"}).node("Neg", {"y"}, {"z"}), InvalidModel, {"cycle"});
}

TEST(Import, RefusesBadNodesByName) {
  expect_refusal(one_node("Softmax", {"x"}, int_attribute("axis", 4)), InvalidModel,
                 {"node 'it' (Softmax)", "axis 4"});
  expect_refusal(one_node("Conv", {"x", "w"}, ints_attribute("strides", {1, 0})), InvalidModel, {"'strides'"});
  expect_refusal(one_node("Conv", {"x", "w"}, int_attribute("group", 0)), InvalidModel, {"'group'"});
  expect_refusal(one_node("Conv", {"x", "w"}, text_attribute("group", "1")), InvalidModel, {"wrong type"});
  expect_refusal(one_node("Conv", {"x"}), InvalidModel, {"input 1 is missing"});
  expect_refusal(one_node("MaxPool", {"x"}), InvalidModel, {"'kernel_shape' is missing"});
  expect_refusal(one_node("Transpose", {"x"}, ints_attribute("perm", {0, 1, 1, 2})), InvalidModel, {"twice"});
  expect_refusal(one_node("MatMul", {"x", "w"}), InvalidModel, {"node 'it' (MatMul)", "5 and 1"});
}

TEST(Import, NamesWhatIsUnsupportedInANode) {
  const std::string mode = text_attribute("mode", "lanczos");
  expect_refusal(one_node("Resize", {"x"}, mode), Unsupported, {"mode 'lanczos'"});
  Model extra = one_node("Relu", {"x"});
  extra.node("Sigmoid", {"x"}, {"p", "second"});
  EXPECT_EQ(extra.import().outputs.size(), 1);
  expect_refusal(extra.output("second"), Unsupported, {"(Sigmoid)", "output 1 ('second')"});
}

TEST(Import, RefusesAnInputWithNoRank) {
  const std::string input = bytes_field(1, "x") + bytes_field(2, bytes_field(1, number_field(1, 1)));
  expect_refusal(Model().add(11, input).output("x"), Unsupported, {"input 'x'", "no rank"});
}

TEST(Import, RefusesTinyFilesThatFoldIntoHugeConstants) {
  Model model;
  model.input("x", {1}).integers("huge", {100000, 100000}).node("ConstantOfShape", {"huge"}, {"c"});
  expect_refusal(Model(model).node("Exp", {"c"}, {"y"}).output("y"), InvalidModel, {"too large"});

  model.node("ReduceMax", {"c"}, {"m"}).node("Cast", {"m"}, {"s"}, int_attribute("to", 7));
  expect_refusal(model.node("Expand", {"x", "s"}, {"y"}).output("y"), InvalidModel, {"(Expand)", "too large"});
}

}  // namespace
}  // namespace kiln::onnx::testing
