#pragma once

#include "runtime/signature.h"
#include "train/layer.h"
#include "train/onnx_source.h"

namespace kiln::train {

/// An ONNX model as a layer. Its tensors are the model's weights, under the model's names.
class OnnxLayer : public Layer {
 public:
  OnnxLayer(const Bytes& file, const onnx::ImportOptions& options, const OnnxCut& cut = {});

  Variables forward(const Variables& inputs) const override;

  const Signature& signature() const { return signature_; }
  const std::map<std::string, std::string>& metadata() const { return source_.graph.metadata; }

 private:
  class Run;

  /// One operation. Whatever depends on neither the inputs nor the layer's tensors is part of its readers.
  struct Step {
    Value value;
    Values operands;    ///< Inputs, weights and earlier steps.
    Values nodes;       ///< In order, ending with `value`.
    Values last_reads;  ///< The operands that nothing later needs.
  };

  void plan_steps();
  /// What each of the model's symbols is for these inputs.
  Shape bind_sizes(const Variables& inputs) const;

  OnnxSource source_;
  Signature signature_;
  std::vector<Step> steps_;
};

}  // namespace kiln::train
