#include "graph/node.h"

#include <algorithm>

#include "core/error.h"

namespace kiln {
namespace {

Value finish(std::shared_ptr<Node> node) {
  node->constant = !node->op->varies() && is_static(node->type.shape) &&
                   std::ranges::all_of(node->inputs, [](const Value& input) { return input->constant; });
  return Value(std::move(node));
}

}  // namespace

Dim Guards::equal(const Dim& a, const Dim& b, const std::string& what) {
  if (a == b) return a;
  const Dim difference = a - b;
  if (difference.lowest() > 0 || difference.highest() < 0) {
    fail(ErrorCode::InvalidModel, "{} must be equal, but are {} and {}", what, a, b);
  }
  list.push_back({a, Guard::Equal, b, what, {}});
  if (a.is_constant() || b.is_constant()) return a.is_constant() ? a : b;
  return b.text().size() < a.text().size() ? b : a;
}

void Guards::at_least(const Dim& a, const Dim& lowest, const std::string& what) {
  const Dim margin = a - lowest;
  if (margin.lowest() >= 0) return;
  if (margin.highest() < 0) fail(ErrorCode::InvalidModel, "{} must be at least {}, but is {}", what, lowest, a);
  list.push_back({a, Guard::AtLeast, lowest, what, {}});
}

Node::~Node() {
  // The outermost destructor on this thread frees the inputs that the inner ones hand to it.
  thread_local Values* pending = nullptr;
  if (pending != nullptr) {
    std::ranges::move(inputs, std::back_inserter(*pending));
    return;
  }
  pending = &inputs;
  while (!inputs.empty()) {
    const Value last = std::move(inputs.back());
    inputs.pop_back();
  }
  pending = nullptr;
}

Value make_node(std::shared_ptr<const Op> op, Values inputs) {
  auto node = std::make_shared<Node>();
  Guards guards;
  node->type = op->infer(inputs, guards);
  node->op = std::move(op);
  node->inputs = std::move(inputs);
  node->guards = std::move(guards.list);
  return finish(std::move(node));
}

Value rebuild(const Value& value, Values inputs, DType dtype) {
  auto node = std::make_shared<Node>();
  node->op = value->op;
  node->inputs = std::move(inputs);
  node->type = {dtype, value.shape()};
  node->label = value->label;
  return finish(std::move(node));
}

}  // namespace kiln
