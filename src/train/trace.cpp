#include "train/trace.h"

#include <atomic>

#include "core/error.h"
#include "ops/leaf.h"

namespace kiln::train {
namespace {

thread_local Trace* current_trace = nullptr;
std::atomic<uint64_t> trace_count = 0;

}  // namespace

Trace::Trace(Site& site, Kind kind, Bindings example)
    : site_(site), number_(++trace_count), kind_(kind), example_(std::move(example)) {
  if (current_trace != nullptr)
    fail(ErrorCode::InvalidArgument, "cannot start {} inside {}", purpose(), current_trace->purpose());
  current_trace = this;
}

Trace::~Trace() { current_trace = nullptr; }

Trace* Trace::current() { return current_trace; }

Value Trace::add_source(const TensorType& type, Variable variable, std::function<Tensor()> feed) {
  Value input = ops::input(static_cast<int>(sources_.size()), type.dtype, type.shape);
  sources_.push_back({input, std::move(variable), std::move(feed)});
  return input;
}

Variable Trace::fed(const TensorType& type, std::function<Tensor()> feed) {
  return {site_, add_source(type, {}, std::move(feed))};
}

Value Trace::see(const Variable& variable) {
  if (const auto known = seen_.find(variable); known != seen_.end()) return known->second;
  if (&variable.site() != &site_)
    fail(ErrorCode::InvalidArgument, "{} on {} cannot use {}; move it there first", purpose(),
         site_.info.text(), variable.text());
  assume([variable, &site = site_, required = variable.requires_grad()] {
    return &variable.site() == &site && (variable.has_history() || variable.requires_grad() == required);
  });
  return seen_[variable] = add_source(variable.type(), variable, {});
}

void Trace::assign(const Variable& variable, Value value) {
  see(variable);
  seen_[variable] = value;
  std::erase_if(assignments_, [&](const Assignment& earlier) { return earlier.variable == variable; });
  assignments_.push_back({variable, std::move(value)});
}

}  // namespace kiln::train
