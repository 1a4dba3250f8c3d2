#include "train/layer.h"

#include <cmath>

#include "train/call.h"
#include "train/functions.h"
#include "train/random.h"
#include "train/trace.h"

namespace kiln::train {
namespace {

Site& host_site() { return Site::at(DeviceKind::Cpu); }

/// A layer of one input and one output, whose operands are that input and then its tensors.
class SimpleLayer final : public Layer {
 public:
  explicit SimpleLayer(const LayerOptions& options) : options_(options) {
    const auto constant = [&](double value) {
      return filled(host_site(), DType::F32, {options.inputs}, value);
    };
    switch (options.kind) {
      case LayerOptions::Linear: add_weights({options.outputs, options.inputs}); break;
      case LayerOptions::Conv2d:
      case LayerOptions::ConvTranspose2d: add_filters(); break;
      case LayerOptions::BatchNorm:
      case LayerOptions::LayerNorm:
        insist(options.epsilon >= 0 && options.momentum >= 0 && options.momentum <= 1,
               "a normalisation cannot have an epsilon of {} and a momentum of {}", options.epsilon,
               options.momentum);
        add_tensor("weight", constant(1));
        if (options.bias || options.kind == LayerOptions::BatchNorm) add_tensor("bias", constant(0));
        if (options.kind == LayerOptions::LayerNorm) break;
        add_tensor("running_mean", constant(0), false);
        add_tensor("running_var", constant(1), false);
        add_tensor("num_batches_tracked", filled(host_site(), DType::I64, {}, 0), false);
        break;
      case LayerOptions::Embedding:
        add_tensor("weight", normal(host_site(), DType::F32, {options.inputs, options.outputs}, 0, 1));
        break;
      case LayerOptions::Dropout:
        insist(options.rate >= 0 && options.rate <= 1, "dropout needs a rate from 0 to 1, not {}",
               options.rate);
    }
  }

  Variables forward(const Variables& inputs) const override {
    insist(inputs.size() == 1, "this layer takes one input, not {}", inputs.size());
    Variables operands = inputs;
    for (const LayerTensor& tensor : tensors()) operands.push_back(tensor.variable);
    switch (options_.kind) {
      case LayerOptions::Linear: return {call("linear", operands)};
      case LayerOptions::Conv2d: return {call("conv", operands, geometry())};
      case LayerOptions::ConvTranspose2d: return {call("conv_transpose", operands, geometry())};
      case LayerOptions::BatchNorm: return {normalised(operands)};
      case LayerOptions::LayerNorm: return {call("layer_norm", operands, {1}, {options_.epsilon})};
      case LayerOptions::Embedding: return {call("embedding", {operands[1], operands[0]})};
      default: return {is_training() ? call("dropout", operands, {}, {options_.rate}) : operands[0]};
    }
  }

 private:
  bool is_transposed() const { return options_.kind == LayerOptions::ConvTranspose2d; }

  void add_weights(const Extents& shape) {
    const double bound =
        1 / std::sqrt(static_cast<double>(element_count(Extents(shape.begin() + 1, shape.end()))));
    add_tensor("weight", uniform(host_site(), DType::F32, shape, -bound, bound));
    if (options_.bias) add_tensor("bias", uniform(host_site(), DType::F32, {options_.outputs}, -bound, bound));
  }

  void add_filters() {
    const LayerOptions& own = options_;
    insist(own.groups >= 1 && own.inputs % own.groups == 0 && own.outputs % own.groups == 0,
           "{} input channels and {} output channels cannot be in {} groups", own.inputs, own.outputs,
           own.groups);
    for (const int axis : {0, 1}) {
      insist(
          std::min({own.window[axis], own.stride[axis], own.dilation[axis]}) >= 1 &&
              std::min(own.padding[axis], own.output_padding[axis]) >= 0,
          "a convolution's window, stride and dilation must be positive, and its padding cannot be negative");
    }
    const auto [first, second] =
        is_transposed() ? std::pair(own.inputs, own.outputs) : std::pair(own.outputs, own.inputs);
    add_weights({first, second / own.groups, own.window[0], own.window[1]});
  }

  Extents geometry() const {
    Extents integers{options_.groups};
    for (const int axis : {0, 1}) {
      integers.insert(integers.end(), {options_.stride[axis], options_.padding[axis], options_.dilation[axis]});
      if (is_transposed()) integers.push_back(options_.output_padding[axis]);
    }
    return integers;
  }

  Variable normalised(const Variables& in) const {
    const bool training = is_training();
    Variable y = batch_norm(in[0], {in[1], in[2], in[3], in[4]}, training, options_.momentum, options_.epsilon);
    if (training) in[5].assign(call("add", {in[5]}, {}, {1}));
    return y;
  }

  LayerOptions options_;
};

}  // namespace

bool Layer::is_training() const {
  const bool training = *training_;
  if (Trace* trace = Trace::current())
    trace->assume([flag = training_, training] { return *flag == training; });
  return training;
}

Variable Layer::add_tensor(std::string name, Variable variable, bool is_parameter) {
  if (is_parameter) variable.set_requires_grad(true);
  tensors_.push_back({std::move(name), variable, is_parameter});
  return variable;
}

std::unique_ptr<Layer> make_layer(const LayerOptions& options) {
  insist(options.kind >= LayerOptions::Linear && options.kind <= LayerOptions::Dropout,
         "there is no kind of layer {}", static_cast<int>(options.kind));
  if (options.kind == LayerOptions::Dropout) return std::make_unique<SimpleLayer>(options);
  if (const Trace* trace = Trace::current())
    fail(ErrorCode::InvalidArgument, "cannot create a layer inside {}; create it once, beforehand",
         trace->purpose());
  const bool normalises = options.kind == LayerOptions::BatchNorm || options.kind == LayerOptions::LayerNorm;
  insist(options.inputs >= 1, "a layer cannot have {} inputs", options.inputs);
  insist(normalises || options.outputs >= 1, "a layer cannot have {} outputs", options.outputs);
  return std::make_unique<SimpleLayer>(options);
}

}  // namespace kiln::train
