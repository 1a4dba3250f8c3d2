// Layers, with PyTorch's names, shapes and first values for their tensors.
#pragma once

#include <array>
#include <atomic>

#include "train/variable.h"

namespace kiln::train {

struct LayerTensor {
  std::string name;
  Variable variable;
  bool is_parameter = true;  ///< Otherwise it is state that no gradient reaches, such as running statistics.
};

/// It starts on the CPU, in training mode.
class Layer {
 public:
  virtual ~Layer() = default;
  virtual Variables forward(const Variables& inputs) const = 0;

  const std::vector<LayerTensor>& tensors() const { return tensors_; }
  void set_training(bool training) { *training_ = training; }

 protected:
  /// A trace comes to depend on the answer.
  bool is_training() const;
  Variable add_tensor(std::string name, Variable variable, bool is_parameter = true);

 private:
  std::vector<LayerTensor> tensors_;
  std::shared_ptr<std::atomic<bool>> training_ = std::make_shared<std::atomic<bool>>(true);
};

/// As kiln_layer_options.
struct LayerOptions {
  enum Kind : int { Linear = 1, Conv2d, ConvTranspose2d, BatchNorm, LayerNorm, Embedding, Dropout };
  using Pair = std::array<int64_t, 2>;

  Kind kind = Linear;
  int64_t inputs = 0;
  int64_t outputs = 0;
  bool bias = true;
  Pair window{1, 1};
  Pair stride{1, 1};
  Pair padding{0, 0};
  Pair dilation{1, 1};
  Pair output_padding{0, 0};
  int64_t groups = 1;
  double epsilon = 1e-5;
  double momentum = 0.1;
  double rate = 0.5;
};

std::unique_ptr<Layer> make_layer(const LayerOptions& options);

}  // namespace kiln::train
