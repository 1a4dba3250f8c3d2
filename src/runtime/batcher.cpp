#include "runtime/batcher.h"

#include <algorithm>
#include <cstring>

#include "core/error.h"

namespace kiln {
namespace {

[[noreturn]] void refuse(const std::string& reason) {
  fail(ErrorCode::InvalidArgument, "this model's requests cannot be batched: {}; use a max batch size of 1",
       reason);
}

[[noreturn]] void refuse(std::string_view kind, const PortInfo& port, std::string_view fault) {
  refuse(fmt::format("{} '{}' has shape {}, {}", kind, port.name, to_text(port.shape), fault));
}

/// The sizes that every run must give the same value as `size`, and itself.
Shape equals_of(const Dim& size, const std::vector<Guard>& guards) {
  Shape equals{size};
  for (size_t i = 0; i < equals.size(); ++i) {
    for (const Guard& guard : guards) {
      if (guard.relation != Guard::Equal || (guard.left != equals[i] && guard.right != equals[i])) continue;
      const Dim& other = guard.left == equals[i] ? guard.right : guard.left;
      if (std::ranges::count(equals, other) == 0) equals.push_back(other);
    }
  }
  return equals;
}

}  // namespace

Batcher::Batcher(std::shared_ptr<const Engine> engine, int64_t most_rows)
    : engine_(std::move(engine)), signature_(engine_->signature()), most_rows_(most_rows) {
  if (most_rows_ == 1) return;
  if (engine_->source().options.deterministic)
    refuse("the engine is deterministic, and a row's last bits may depend on the size of its batch");
  find_batch_symbols();
  check_outputs();
  allocator_ = engine_->executable().make_runner();
}

void Batcher::find_batch_symbols() {
  if (signature_.inputs.empty()) refuse("it has no inputs");
  for (const PortInfo& input : signature_.inputs) {
    if (input.shape.empty() || input.shape[0].is_constant())
      refuse("input", input, "which does not start with a dynamic size");
  }
  const Dim& batch = signature_.inputs[0].shape[0];
  const Shape equals = equals_of(batch, signature_.guards);
  const auto is_batch = [&](const Dim& size) { return std::ranges::count(equals, size) > 0; };
  for (const PortInfo& input : signature_.inputs) {
    if (!is_batch(input.shape[0]))
      refuse("input", input, fmt::format("which does not start with the batch, '{}'", batch));
    if (std::any_of(input.shape.begin() + 1, input.shape.end(), is_batch))
      refuse("input", input, "which has the batch on a later axis too");
  }
  for (size_t number = 0; number < signature_.symbols.size(); ++number) {
    const Symbol& symbol = signature_.symbols[number];
    if (symbol.from_pause) continue;
    const PortInfo& input = signature_.inputs[symbol.input];
    if (symbol.from_values) refuse(fmt::format("the values of input '{}' decide a shape", input.name));
    if (symbol.index == 0) batch_symbols_.push_back(number);
  }
}

// Sizes are formulas, so this tries a few batches. takes() checks each real one.
void Batcher::check_outputs() const {
  const Bindings one = with_rows(engine_->opt(), 1);
  for (const PortInfo& output : signature_.outputs) {
    if (output.is_found_in_run) refuse("output", output, "which depends on data");
    for (const int64_t rows : {int64_t{1}, int64_t{2}, int64_t{3}}) {
      const Extents shape = evaluate(output.shape, with_rows(one, rows));
      if (shape.empty() || shape[0] != rows) refuse("output", output, "which does not start with the batch");
      if (!std::equal(shape.begin() + 1, shape.end(), evaluate(output.shape, one).begin() + 1))
        refuse("output", output, "in which the batch decides a later axis too");
    }
  }
}

Bindings Batcher::with_rows(Bindings bindings, int64_t rows) const {
  for (const size_t symbol : batch_symbols_) bindings[symbol] = rows;
  return bindings;
}

int64_t Batcher::rows_of(const BoundInputs& request) const {
  return batch_symbols_.empty() ? 1 : request.bindings[batch_symbols_[0]];
}

Bindings Batcher::kind_of(const BoundInputs& request) const {
  return batch_symbols_.empty() ? Bindings() : with_rows(request.bindings, 0);
}

int64_t Batcher::most_rows_with(const BoundInputs& request) const {
  if (batch_symbols_.empty() || signature_.ranges.empty()) return most_rows_;
  int64_t most = 1;
  for (const SizeRange& range : signature_.ranges) {
    int64_t rows = most_rows_;
    for (const size_t symbol : batch_symbols_) rows = std::min(rows, range.max[symbol].value_or(rows));
    if (range.holds(with_rows(request.bindings, rows))) most = std::max(most, rows);
  }
  return most;
}

bool Batcher::takes(const BoundInputs& request, int64_t rows) const {
  const Bindings bindings = with_rows(request.bindings, rows);
  const auto holds = [&](const SizeRange& range) { return range.holds(bindings); };
  if (!signature_.ranges.empty() && std::ranges::none_of(signature_.ranges, holds)) return false;
  if (!passes_guards(signature_.guards, bindings)) return false;
  for (size_t i = 0; i < signature_.outputs.size(); ++i) {
    Extents wanted = request.output_shapes[i];
    if (wanted[0] != rows_of(request)) return false;
    wanted[0] = rows;
    if (evaluate(signature_.outputs[i].shape, bindings) != wanted) return false;
  }
  return true;
}

Tensor Batcher::joined(std::span<const BoundInputs* const> requests, size_t input, int64_t rows) const {
  Extents shape = requests[0]->inputs[input].shape;
  shape[0] = rows;
  Tensor whole = joined_inputs_->take(signature_.inputs[input].dtype, shape, *allocator_);
  auto* next = static_cast<std::byte*>(whole.data());
  for (const BoundInputs* request : requests) {
    const TensorView& part = request->inputs[input];
    const size_t bytes = part.size() * size_of(part.dtype);
    if (bytes > 0) std::memcpy(next, part.data, bytes);
    next += bytes;
  }
  return whole;
}

std::vector<std::vector<Tensor>> Batcher::run(std::span<const BoundInputs* const> requests) const {
  if (requests.size() == 1) return {engine_->borrow()->run(*requests[0])};

  int64_t rows = 0;
  for (const BoundInputs* request : requests) rows += rows_of(*request);
  std::vector<Tensor> inputs;
  std::vector<NamedInput> named;
  for (size_t i = 0; i < signature_.inputs.size(); ++i) {
    const Tensor& input = inputs.emplace_back(joined(requests, i, rows));
    named.push_back({{}, input.dtype(), input.shape(), input.data(), input.byte_size()});
  }
  const auto outputs = std::make_shared<const std::vector<Tensor>>(engine_->run(named));

  std::vector<std::vector<Tensor>> parts(requests.size());
  for (size_t i = 0; i < outputs->size(); ++i) {
    const Tensor& whole = (*outputs)[i];
    const auto* next = static_cast<const std::byte*>(whole.data());
    for (size_t k = 0; k < requests.size(); ++k) {
      next += parts[k].emplace_back(whole.dtype(), requests[k]->output_shapes[i], next, outputs).byte_size();
    }
  }
  return parts;
}

}  // namespace kiln
