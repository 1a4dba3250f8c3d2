#include "support/host_machine.h"

#include <algorithm>

#include "ops/evaluate.h"

namespace kiln {

HostMachine::HostMachine(const Program& program, Bindings bindings, std::span<const Tensor> inputs)
    : bindings_(std::move(bindings)) {
  for (const Buffer& buffer : program.buffers) {
    const size_t size = buffer.elements.evaluate(bindings_) * size_of(buffer.dtype);
    std::vector<std::byte>& memory = buffers_.emplace_back(size + 2 * kGuardBytes, std::byte{0xff});
    if (buffer.kind != Buffer::Input && buffer.kind != Buffer::Constant) continue;
    const Tensor content =
        buffer.kind == Buffer::Input ? inputs[buffer.port] : evaluate_constant(buffer.constant);
    std::copy_n(static_cast<const std::byte*>(content.data()), size, memory.data() + kGuardBytes);
  }
}

TensorView HostMachine::locate(const View& view, std::vector<std::byte>& bytes) const {
  return {view.dtype, evaluate(view.shape, bindings_), evaluate(view.strides, bindings_),
          bytes.data() + kGuardBytes + view.offset.evaluate(bindings_) * size_of(view.dtype)};
}

Tensor HostMachine::read(const View& view, std::vector<std::byte>& bytes) const {
  Tensor dense(view.dtype, evaluate(view.shape, bindings_));
  copy(locate(view, bytes), dense.view());
  return dense;
}

void HostMachine::run(const Step& step) {
  std::vector<TensorView> inputs;
  inputs.reserve(step.inputs.size());
  for (const View& input : step.inputs) inputs.push_back(locate(input, bytes(input.buffer)));
  const TensorView output = locate(step.output, bytes(step.output.buffer));
  if (output.size() > 0) step.op->reference({inputs, output, bindings_});
}

}  // namespace kiln
