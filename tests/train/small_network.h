// A network with most kinds of layer, and ways to feed it.
#pragma once

#include "support/data.h"
#include "train/functions.h"
#include "train/layer.h"
#include "train/random.h"

namespace kiln::train {

inline Site& cpu_site() { return Site::at(DeviceKind::Cpu); }
inline std::vector<double> numbers_in(const Variable& variable) { return variable.read().to_reals(); }

inline Variable leaf_of(const Extents& shape, const std::vector<double>& values, Site& site = cpu_site()) {
  Variable variable(site, Tensor::from_reals(DType::F32, shape, values));
  variable.set_requires_grad(true);
  return variable;
}

struct SmallNetwork {
  explicit SmallNetwork(Site& site = cpu_site()) : site(site) {
    set_random_state({7});
    const LayerOptions::Pair ones{1, 1}, twos{2, 2}, threes{3, 3};
    for (const LayerOptions& options :
         std::vector<LayerOptions>{{LayerOptions::Conv2d, 3, 16, false, threes, ones, ones},
                                   {LayerOptions::BatchNorm, 16},
                                   {LayerOptions::Conv2d, 16, 24, true, threes, twos, ones},
                                   {LayerOptions::ConvTranspose2d, 24, 8, true, twos, twos},
                                   {.kind = LayerOptions::Dropout, .rate = 0.25},
                                   {LayerOptions::Linear, 16, 5}}) {
      for (const LayerTensor& tensor : layers.emplace_back(make_layer(options))->tensors()) {
        tensor.variable.move_to(site);
        tensors.push_back(tensor.variable);
        if (tensor.is_parameter) parameters.push_back(tensor.variable);
      }
    }
  }

  /// Of images and their classes.
  Variables loss(const Variables& batch) const {
    const auto layer = [&](size_t i, const Variable& x) { return layers[i]->forward({x})[0]; };
    Variable x = call("max_pool", {call("relu", {layer(1, layer(0, batch[0]))})}, {3, 2, 1, 3, 2, 1});
    x = layer(3, call("silu", {layer(2, x)}));
    x = call("mean", {call("concat", {x, call("tanh", {x})}, {1})}, {0, 2, 3});
    return {call("cross_entropy", {layer(5, layer(4, x)), batch[1]}, {0, -100}, {0})};
  }

  auto function() const {
    return [this](const Variables& batch) { return loss(batch); };
  }

  Variables batch(int64_t count, int64_t height = 12, int64_t width = 10) const {
    std::vector<int64_t> classes(count);
    for (int64_t i = 0; i < count; ++i) classes[i] = i * 3 % 5;
    return {{site, random_tensor(DType::F32, {count, 3, height, width}, 1)},
            {site, Tensor::from_integers(DType::I64, {count}, classes)}};
  }

  std::vector<double> state() const {
    std::vector<double> all;
    for (const Variable& tensor : tensors) std::ranges::copy(numbers_in(tensor), std::back_inserter(all));
    return all;
  }

  Site& site;
  std::vector<std::unique_ptr<Layer>> layers;
  Variables tensors;
  Variables parameters;
};

}  // namespace kiln::train
