#include "verify/tensors.h"

#include <fmt/ranges.h>

#include <random>

#include "core/error.h"

namespace kiln::verify {
namespace {

Tensor borrowed_tensor(const NamedInput& given, std::string_view subject) {
  const TensorView view = given.checked_view(subject);
  return {view.dtype, view.shape, view.data, nullptr};
}

// The standard fixes mt19937's output, but not that of its distributions.
Tensor random_tensor(DType dtype, const Extents& shape, uint32_t seed) {
  std::mt19937 random(seed);
  const bool is_byte = dtype == DType::U8 || dtype == DType::I8;
  const Tensor values(DType::F32, shape);
  for (float& value : values.elements<float>()) {
    value = is_float(dtype) ? static_cast<float>(random() % 4096 + 1) / 4096
                            : static_cast<float>(is_byte ? random() % 127 + 1 : random() % 2);
  }
  // A mask of zeros would leave nothing to attend to.
  if (!is_float(dtype) && values.size() > 0) values.elements<float>()[0] = 1;
  Tensor tensor(dtype, shape);
  copy(values.view(), tensor.view());
  return tensor;
}

/// The tuned sizes, but for those that the given inputs decide.
Bindings sizes_beside(const Engine& engine, std::span<const NamedInput> given) {
  std::vector<NamedShape> shapes;
  for (const NamedInput& input : given) shapes.push_back({input.name, input.shape});
  const PartialBindings known = engine.signature().bind_shapes(shapes);
  Bindings sizes = engine.opt();
  for (size_t i = 0; i < known.size(); ++i) sizes[i] = known[i].value_or(sizes[i]);
  return sizes;
}

/// In the ports' order, with a gap for each that is not given.
std::vector<std::optional<Tensor>> by_port(const std::vector<PortInfo>& ports, std::string_view kind,
                                           std::span<const NamedInput> given) {
  std::vector<std::optional<Tensor>> tensors(ports.size());
  for (size_t i = 0; i < given.size(); ++i) {
    const size_t place = find_port(ports, kind, given[i].name, i);
    const std::string subject = fmt::format("{} '{}'", kind, ports[place].name);
    if (tensors[place]) fail(ErrorCode::InvalidArgument, "{} is given twice", subject);
    tensors[place] = borrowed_tensor(given[i], subject);
  }
  return tensors;
}

}  // namespace

std::vector<NamedInput> inputs_from(const NamedTensors& tensors) {
  std::vector<NamedInput> inputs;
  for (const auto& [name, tensor] : tensors)
    inputs.push_back({name, tensor.dtype(), tensor.shape(), tensor.data(), tensor.byte_size()});
  return inputs;
}

NamedTensors complete_inputs(const Engine& engine, std::span<const NamedInput> given,
                             std::vector<std::string>& notes) {
  const std::vector<PortInfo>& ports = engine.signature().inputs;
  const std::vector<std::optional<Tensor>> tensors = by_port(ports, "input", given);
  const Bindings sizes = sizes_beside(engine, given);
  NamedTensors inputs;
  std::vector<std::string> random;
  for (uint32_t i = 0; i < ports.size(); ++i) {
    const std::optional<Tensor>& tensor = tensors[i];
    inputs.emplace_back(ports[i].name,
                        tensor ? *tensor : random_tensor(ports[i].dtype, evaluate(ports[i].shape, sizes), i));
    if (!tensor) random.push_back(ports[i].name);
  }
  if (!random.empty()) {
    notes.push_back(fmt::format("Seeded random values were used for '{}'. Real data may behave otherwise.",
                                fmt::join(random, "', '")));
  }
  return inputs;
}

NamedTensors saved_outputs(const Engine& engine, std::span<const NamedInput> given) {
  const std::vector<PortInfo>& ports = engine.signature().outputs;
  const std::vector<std::optional<Tensor>> tensors = by_port(ports, "output", given);
  NamedTensors outputs;
  for (size_t i = 0; i < ports.size(); ++i) {
    if (const std::optional<Tensor>& tensor = tensors[i]) outputs.emplace_back(ports[i].name, *tensor);
  }
  return outputs;
}

NamedTensors outputs_of(const Engine& engine, const NamedTensors& inputs) {
  NamedTensors outputs;
  for (Tensor& tensor : engine.run(inputs_from(inputs)))
    outputs.emplace_back(engine.signature().outputs[outputs.size()].name, std::move(tensor));
  return outputs;
}

double compare_outputs(const NamedTensors& reference, const NamedTensors& candidate, Result& result) {
  double largest = 0;
  for (size_t i = 0; i < reference.size(); ++i) {
    const auto& [name, wanted] = reference[i];
    const auto got = std::ranges::find(candidate, name, &NamedTensors::value_type::first);
    const TensorError error = got == candidate.end() ? TensorError{.shapes_differ = true}
                                                     : vision::error_between(wanted, got->second);
    if (i == result.outputs.size()) result.outputs.push_back({name});
    if (error.shapes_differ && !result.outputs[i].error.shapes_differ) {
      result.notes.push_back(fmt::format("The reference's output '{}' is {}, but the candidate's is {}.", name,
                                         to_text(wanted.shape()),
                                         got == candidate.end() ? "missing" : to_text(got->second.shape())));
    }
    result.outputs[i].error += error;
    largest = std::max(largest, error.relative());
  }
  return largest;
}

std::vector<LayerTime> layer_times(const Engine& engine, const NamedTensors& inputs) {
  constexpr int kRuns = 3;
  const BoundInputs bound = engine.signature().bind(inputs_from(inputs));
  const ContextPool::Loan context = engine.borrow();
  std::vector<TensorView> unwanted;
  for (const Extents& shape : bound.output_shapes)
    unwanted.push_back({engine.signature().outputs[unwanted.size()].dtype, shape, row_major_strides(shape)});
  context->add_debug_views(bound.bindings, unwanted);

  std::vector<LayerTime> times;
  const std::vector<KernelChoice> kernels = engine.executable().report().kernels;
  for (const Layer& layer : engine.layers())
    times.push_back({layer.name, layer.op, std::string(name_of(layer.dtype)), kernels.at(times.size()).name});
  for (int run = 0; run < kRuns; ++run) {
    std::vector<double> milliseconds(times.size());
    context->run(RunRequest{.bindings = bound.bindings,
                            .inputs = bound.inputs,
                            .outputs = unwanted,
                            .step_milliseconds = milliseconds});
    for (size_t i = 0; i < times.size(); ++i)
      times[i].milliseconds = run == 0 ? milliseconds[i] : std::min(times[i].milliseconds, milliseconds[i]);
  }
  return times;
}

}  // namespace kiln::verify
