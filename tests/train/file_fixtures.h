// What the tests of checkpoints and of ONNX files share.
#pragma once

#include <gtest/gtest.h>

#include <random>

#include "core/files.h"
#include "support/data.h"
#include "train/functions.h"
#include "train/layer.h"

namespace kiln::train::file_tests {

class WithFolder : public ::testing::Test {
 public:
  WithFolder() { std::filesystem::create_directories(folder); }
  ~WithFolder() override { std::filesystem::remove_all(folder); }

  const Path folder = Path(::testing::TempDir()) / fmt::format("kiln-train-{}", std::random_device()());
  const Path file = folder / "file";
};

inline Site& host_site() { return Site::at(DeviceKind::Cpu); }

inline Variable noise(const Extents& shape, unsigned seed, DType dtype = DType::F32) {
  return {host_site(), random_tensor(dtype, shape, seed)};
}

inline std::vector<double> reals_of(const Variable& variable) { return variable.read().to_reals(); }

inline Bytes bytes_of(std::string text) {
  const auto owner = std::make_shared<std::string>(std::move(text));
  return {std::as_bytes(std::span(*owner)), owner};
}

inline NamedVariables named_tensors(const Layer& layer, const std::string& prefix = "") {
  NamedVariables named;
  for (const LayerTensor& each : layer.tensors()) named.push_back({prefix + each.name, each.variable});
  return named;
}

inline Variables trainable(const NamedVariables& named) {
  Variables parameters;
  for (const NamedVariable& each : named) {
    if (each.variable.requires_grad()) parameters.push_back(each.variable);
  }
  return parameters;
}

/// Takes [N, 2, H, W], and gives [N, 3].
struct SmallNet {
  std::unique_ptr<Layer> conv = make_layer(
      {.kind = LayerOptions::Conv2d, .inputs = 2, .outputs = 4, .window = {3, 3}, .padding = {1, 1}});
  std::unique_ptr<Layer> norm = make_layer({.kind = LayerOptions::BatchNorm, .inputs = 4});
  std::unique_ptr<Layer> dropout = make_layer({.kind = LayerOptions::Dropout, .rate = 0.25});
  std::unique_ptr<Layer> head = make_layer({.kind = LayerOptions::Linear, .inputs = 4, .outputs = 3});

  Variables operator()(const Variables& inputs) const {
    const Variable features = call("relu", norm->forward(conv->forward(inputs)));
    return head->forward(dropout->forward({call("mean", {features}, {0, 2, 3})}));
  }

  NamedVariables named() const {
    NamedVariables all = named_tensors(*conv, "conv.");
    std::ranges::copy(named_tensors(*norm, "norm."), std::back_inserter(all));
    std::ranges::copy(named_tensors(*head, "head."), std::back_inserter(all));
    return all;
  }

  void set_training(bool training) const {
    norm->set_training(training);
    dropout->set_training(training);
  }
};

}  // namespace kiln::train::file_tests
