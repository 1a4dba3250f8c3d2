#include "runtime/refit.h"

#include "runtime/on_each_device.h"

namespace kiln {
namespace {

using onnx::testing::Names;

Source source_of(const Model& model) {
  const std::string bytes = model.bytes();
  return Source::open(std::as_bytes(std::span(bytes)), {});
}

class Refit : public OnEachDevice {
 protected:
  /// Fails if anything must be compiled or timed.
  static std::shared_ptr<const Engine> reload(Source source) {
    source.options.cache_folder = "/dev/null/no-cache";
    source.options.progress = [](std::string_view stage, int, int) {
      EXPECT_THAT(stage, ::testing::AnyOf("Loading weights", "Loading kernels", "packing"));
    };
    return Engine::load(source);
  }

  const Model first = small_network(1);
  const Model second = small_network(50);
};

TEST_P(Refit, ListsTheWeightsThatAreData) {
  const auto engine = load(first);
  Names names;
  for (const PortInfo& weight : engine->weights()) names.push_back(weight.name);
  EXPECT_THAT(names, ::testing::ElementsAre("b2", "beta", "gamma", "mean", "variance", "w1", "w2"));
}

TEST_P(Refit, ReplacesEachWeightByName) {
  const auto engine = load(first);
  const Tensor x = input(2, 8);
  const Source other = source_of(second);
  auto current = engine;
  for (const PortInfo& weight : engine->weights()) {
    const std::vector<double> before = current->run(std::array{named("x", x)})[0].to_reals();
    const Tensor value = onnx::read_weights(other.model, {}).at(weight.name);
    current = reload(refitted(*current, std::array{named(weight.name, value)}));
    EXPECT_NE(current->run(std::array{named("x", x)})[0].to_reals(), before) << weight.name;
  }
  EXPECT_LT(error_of(*current, second, x), 1e-5);
  EXPECT_LT(error_of(*engine, first, x), 1e-5);
}

TEST_P(Refit, TakesASecondModelAndSurvivesSaving) {
  for (const auto& [precision, tolerance] : {std::pair(Precision::Fp32, 1e-5), {Precision::Fp16, 3e-3}}) {
    const auto engine = reload(refitted(*load(first, {.precision = precision}), source_of(second)));
    EXPECT_LT(error_of(*engine, second, input(1, 8)), tolerance);
    EXPECT_LT(error_of(*load(engine->source().plan().text()), second, input(3, 10)), tolerance);
  }
}

TEST_P(Refit, ReachesWeightsInConstantNodes) {
  using namespace onnx::testing;
  const std::string value = tensor_header("", DType::F32, {2}) + bytes_field(9, raw(std::vector<float>{1, 2}));
  Model model = Model().input("x", {2});
  model.node("Constant", {}, {"w"},
             bytes_field(5, bytes_field(1, "value") + bytes_field(5, value) + number_field(20, 4)));
  model.node("Mul", {"x", "w"}, {"y"}).output("y");
  const Tensor w = Tensor::from_reals(DType::F32, {2}, {3, 4});
  const auto engine = reload(refitted(*load(model), std::array{named("w", w)}));
  EXPECT_THAT(engine->run(std::array{named("x", w)})[0].to_reals(), ::testing::ElementsAre(9, 16));
}

TEST_P(Refit, ReachesAGainOfOneAndABiasOfZero) {
  Model model = Model().input("x", {2}).reals("gain", {1}, 1).reals("bias", {1}, 0);
  model.node("Mul", {"x", "gain"}, {"scaled"}).node("Add", {"scaled", "bias"}, {"y"}).output("y");
  const Tensor three = Tensor::from_reals(DType::F32, {1}, {3}),
               x = Tensor::from_reals(DType::F32, {2}, {1, 2});
  const auto engine = reload(refitted(*load(model), std::array{named("gain", three), named("bias", three)}));
  EXPECT_THAT(engine->run(std::array{named("x", x)})[0].to_reals(), ::testing::ElementsAre(6, 9));
}

TEST_P(Refit, ComparesConstantsThatAreWrittenAsNumbers) {
  using namespace onnx::testing;
  const auto real_attribute = [](const std::string& name, int field, int type, float value) {
    return bytes_field(
        5, bytes_field(1, name) + varint(field << 3 | 5) + raw(std::vector{value}) + number_field(20, type));
  };
  const auto models = [&](int value) {
    std::vector<Model> each;
    const auto real = static_cast<float>(value);
    for (const std::string& attribute :
         {int_attribute("value_int", value), ints_attribute("value_ints", {value, 1}),
          real_attribute("value_float", 2, 1, real), real_attribute("value_floats", 7, 6, real)}) {
      Model& model = each.emplace_back().input("x", {2}).node("Constant", {}, {"gain"}, attribute);
      model.node("Cast", {"gain"}, {"real"}, int_attribute("to", 1));
      model.node("Mul", {"x", "real"}, {"y"}).output("y");
    }
    return each;
  };
  const std::vector<Model> twos = models(2), threes = models(3);
  for (size_t i = 0; i < twos.size(); ++i) {
    const auto engine = load(twos[i]);
    EXPECT_NO_THROW(refitted(*engine, source_of(twos[i])));
    expect_error([&] { refitted(*engine, source_of(threes[i])); }, ErrorCode::InvalidArgument,
                 {"'gain'", "cannot be refitted"});
  }
}

TEST_P(Refit, RefusesWhatDoesNotFit) {
  const auto engine = load(first);
  const auto refuses = [&](const std::vector<NamedInput>& weights, const Names& phrases) {
    expect_error([&] { refitted(*engine, weights); }, ErrorCode::InvalidArgument, phrases);
  };
  const Tensor eight = random_tensor(DType::F32, {8}, 1);
  refuses({named("beta", eight), named("delta", eight)}, {"no weight named 'delta'"});
  refuses({named("w1", eight)}, {"'w1'", "[8, 3, 3, 3]", "[8]"});
  refuses({named("beta", random_tensor(DType::F16, {8}, 1))}, {"'beta'", "float32", "float16"});
  refuses({named("beta", eight), named("beta", eight)}, {"twice"});
  refuses({named("half", random_tensor(DType::F32, {}, 1))}, {"'half'", "cannot be refitted"});

  const auto refuses_model = [&](const Model& model, const Names& phrases) {
    expect_error([&] { refitted(*engine, source_of(model)); }, ErrorCode::InvalidArgument, phrases);
  };
  refuses_model(Model().reals("beta", {8}).output("beta"), {"no weight named 'b2'"});
  refuses_model(Model().reals("beta", {9}).output("beta"), {"'beta'", "[9]"});
  refuses_model(Model().reals("half", {}, 2).output("half"), {"'half'", "cannot be refitted"});
  refuses_model(small_network(50).reals("more", {2}).output("more"), {"'more'"});
  EXPECT_LT(error_of(*engine, first, input(1, 8)), 1e-5);
}

KILN_ON_EACH_DEVICE(Refit);

}  // namespace
}  // namespace kiln
