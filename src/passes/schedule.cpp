// Turns a graph into a program. Walking backwards, each output and concatenation offers its operands a
// home inside its own buffer. Walking forwards, kernels write to their homes, and a copy is added
// wherever a tensor is not already where it is needed.
#include "passes/schedule.h"

#include <algorithm>

#include "ops/custom.h"
#include "ops/ops.h"
#include "ops/scatter.h"
#include "passes/layout.h"

namespace kiln {
namespace {

/// Whether the view is dense and row-major, from the start of its buffer.
bool is_plain(const View& view) {
  return same_elements(view, dense_view(view.buffer, {view.dtype, view.shape}, row_major_order(view.rank())));
}

View part_of(const Value& concat, const View& whole, const Dim& start, const Value& part) {
  const int axis = concat.as<Concat>()->axis;
  return sliced(whole, axis, start, part.dim(axis));
}

class Scheduler {
 public:
  Scheduler(const Graph& graph, const Bindings& typical, const std::unordered_set<Value>& apart)
      : graph_(graph),
        typical_(typical),
        apart_(apart),
        nodes_(scheduled_nodes(graph)),
        uses_(count_uses(graph)),
        preferred_(preferred_layouts(nodes_, typical)) {}

  Program run() && {
    program_.inputs = add_ports(graph_.inputs, Buffer::Input);
    program_.outputs = add_ports(graph_.outputs, Buffer::Output);
    for (size_t i = 0; i < graph_.outputs.size(); ++i) offer(graph_.outputs[i].value, program_.outputs[i]);
    std::for_each(nodes_.rbegin(), nodes_.rend(), [&](const Value& node) { place(node); });
    for (const Value& node : nodes_) views_.emplace(node, emit(node));
    for (size_t i = 0; i < graph_.outputs.size(); ++i) {
      copy(view_of(graph_.outputs[i].value), program_.outputs[i], graph_.outputs[i].name);
    }
    return std::move(program_);
  }

 private:
  View add_buffer(Buffer::Kind kind, const TensorType& type, const AxisOrder& order) {
    program_.buffers.push_back({kind, type.dtype, element_count(type.shape), 0, {}});
    return dense_view(static_cast<int>(program_.buffers.size()) - 1, type, order);
  }

  std::vector<View> add_ports(const std::vector<Port>& ports, Buffer::Kind kind) {
    std::vector<View> views;
    for (const Port& port : ports) {
      views.push_back(add_buffer(kind, port.value->type, row_major_order(port.value.rank())));
      program_.buffers.back().port = static_cast<int>(views.size()) - 1;
    }
    return views;
  }

  View add_scratch(const Value& node) {
    return add_buffer(Buffer::Scratch, node->type, memory_order(preferred_.at(node), typical_));
  }

  View add_plain_scratch(const TensorType& type) {
    return add_buffer(Buffer::Scratch, type, row_major_order(static_cast<int>(type.shape.size())));
  }

  // A tensor with other readers accepts only a home that keeps its innermost axis.
  void offer(const Value& node, const View& home) {
    if (node->constant || node.as<Input>() || node.dtype() != home.dtype) return;
    if (is_view(node) && !view_before(node, home)) return;
    if (uses_.at(node) == 1 ||
        innermost_axis(home, typical_) == innermost_axis(preferred_.at(node), typical_)) {
      homes_.emplace(node, home);
    }
  }

  // A custom operator's tensors are plain. Each output takes its home if that is, and each input is offered
  // one.
  void place_custom(const Value& node, const Custom& custom) {
    const auto [entry, is_new] = calls_.try_emplace(custom.call.get());
    std::vector<View>& outputs = entry->second.outputs;
    if (is_new) {
      for (const TensorType& type : custom.call->outputs) outputs.push_back(add_plain_scratch(type));
      for (const Value& input : node->inputs) {
        if (!is_view(input)) offer(input, add_plain_scratch(input->type));
      }
    }
    const auto home = homes_.find(node);
    if (home != homes_.end() && is_plain(home->second)) outputs[custom.index] = home->second;
  }

  // Whether only the one reader of `value` will look at the memory that it is made in.
  bool is_disposable(Value value) const {
    while (uses_.at(value) == 1 && is_view(value)) value = value.input(0);
    return uses_.at(value) == 1 && !value.as<Concat>();
  }

  void place(const Value& node) {
    if (const auto* custom = node.as<Custom>()) {
      place_custom(node, *custom);
      return;
    }
    const bool needs_copy =
        node.as<Reshape>() && !node.input(0)->constant && !view_after(node, preferred_.at(node.input(0)));
    const bool needs_home = needs_copy || node.as<Concat>() || node.as<Scatter>();
    if (needs_home && !homes_.contains(node)) {
      const View preferred = add_scratch(node);
      // Only a row-major home can be seen in any other shape.
      homes_.emplace(node,
                     needs_copy && !view_before(node, preferred) ? add_plain_scratch(node->type) : preferred);
    }
    const auto found = homes_.find(node);
    if (found == homes_.end()) return;
    const View home = found->second;
    if (const auto* concat = node.as<Concat>()) {
      Dim start;
      for (const Value& part : node->inputs) {
        if (!apart_.contains(part)) offer(part, part_of(node, home, start, part));
        start = start + part.dim(concat->axis);
      }
    } else if (node.as<Scatter>()) {
      if (is_disposable(node.input(0))) offer(node.input(0), home);
    } else if (const std::optional<View> before = view_before(node, home)) {
      offer(node.input(0), *before);
    }
  }

  void copy(const View& from, const View& to, const std::string& label) {
    if (same_elements(from, to) || element_count(to.shape) == 0) return;
    program_.steps.push_back({std::make_shared<const Map>(), label, {from}, to});
  }

  View view_of(const Value& value) {
    if (const auto found = views_.find(value); found != views_.end()) return found->second;
    if (value.as<Expand>()) return broadcast(view_of(value.input(0)), value.shape());
    const View view = add_buffer(Buffer::Constant, value->type, row_major_order(value.rank()));
    program_.buffers.back().constant = value;
    return views_.emplace(value, view).first->second;
  }

  // A constant that is read element by element is stored in the order in which it is read.
  View constant_in_order(const Value& value, const View& output) {
    if (std::ranges::count(value.shape(), Dim(1)) + 1 >= value.rank() || value.as<Expand>())
      return view_of(value);
    const AxisOrder order = memory_order(output, typical_);
    if (std::ranges::is_sorted(order)) return view_of(value);
    Shape shape(output.rank() - value.rank(), 1);
    shape.insert(shape.end(), value.shape().begin(), value.shape().end());
    const View stored = view_of(ops::transpose(ops::reshape(value, shape), order));
    AxisOrder inverse(order.size());
    for (int place = 0; place < output.rank(); ++place) inverse[order[place]] = place;
    return transposed(stored, inverse);
  }

  View with_contiguous_axis(const Value& value, int axis) {
    View view = view_of(value);
    if (view.strides[axis] == 1 || view.shape[axis] == 1) return view;
    if (const auto found = reordered_.find(value);
        found != reordered_.end() && found->second.strides[axis] == 1) {
      return found->second;
    }
    const View reordered = add_buffer(Buffer::Scratch, value->type, order_with_innermost(view.rank(), axis));
    copy(view, reordered, value->label);
    return reordered_[value] = reordered;
  }

  View operand(const Value& node, size_t index, const View& output) {
    const Value& value = node.input(index);
    if (const std::optional<int> axis = contiguous_axis_wanted(node, index)) {
      return with_contiguous_axis(value, *axis);
    }
    const auto* fusable = node.as<Fusable>();
    const bool elementwise = node.as<Map>() || (fusable != nullptr && index >= fusable->own_inputs());
    return elementwise && value->constant ? constant_in_order(value, output) : view_of(value);
  }

  View emit_view(const Value& node) {
    const View source = view_of(node.input(0));
    const auto found = homes_.find(node);
    if (found == homes_.end()) {
      if (const std::optional<View> view = view_after(node, source)) return *view;
    }
    const View home = found != homes_.end()
                          ? found->second
                          : add_buffer(Buffer::Scratch, node->type, row_major_order(node.rank()));
    copy(source, view_before(node, home).value(), node->label);
    return home;
  }

  // The first of a call's outputs to be reached makes the step for all of them.
  View emit_custom(const Value& node, const Custom& custom) {
    auto& [outputs, is_emitted] = calls_.at(custom.call.get());
    if (std::exchange(is_emitted, true) || element_count(outputs[0].shape) == 0) return outputs[custom.index];
    const auto op = std::make_shared<CustomStep>();
    op->call = custom.call;
    Step step{op, node->label, {}, outputs[0]};
    for (const Value& input : node->inputs) {
      const View view = view_of(input);
      step.inputs.push_back(is_plain(view) ? view : add_plain_scratch(input->type));
      copy(view, step.inputs.back(), node->label);
    }
    step.inputs.insert(step.inputs.end(), outputs.begin() + 1, outputs.end());
    program_.steps.push_back(std::move(step));
    return outputs[custom.index];
  }

  View emit(const Value& node) {
    if (const auto* custom = node.as<Custom>()) return emit_custom(node, *custom);
    if (const auto* input = node.as<Input>()) return program_.inputs.at(input->index);
    if (is_view(node)) return emit_view(node);
    const auto found = homes_.find(node);
    const View home = found != homes_.end() ? found->second : add_scratch(node);
    if (const auto* concat = node.as<Concat>()) {
      Dim start;
      for (const Value& part : node->inputs) {
        copy(view_of(part), part_of(node, home, start, part), node->label);
        start = start + part.dim(concat->axis);
      }
      return home;
    }
    Step step{node->op, node->label, {}, home};
    for (size_t i = 0; i < node->inputs.size(); ++i) step.inputs.push_back(operand(node, i, home));
    if (node.as<Scatter>()) {
      copy(std::exchange(step.inputs[0], home), home, node->label);
      if (element_count(node.input(1).shape()) == 0) return home;
    }
    if (element_count(home.shape) != 0) program_.steps.push_back(std::move(step));
    return home;
  }

  struct CallPlan {
    std::vector<View> outputs;
    bool is_emitted = false;
  };

  const Graph& graph_;
  const Bindings& typical_;
  const std::unordered_set<Value>& apart_;
  const Values nodes_;
  const UseCounts uses_;
  const std::unordered_map<Value, View> preferred_;
  std::unordered_map<Value, View> homes_;
  std::unordered_map<Value, View> views_;
  std::unordered_map<Value, View> reordered_;
  std::unordered_map<const CustomCall*, CallPlan> calls_;
  Program program_;
};

}  // namespace

size_t Step::inputs_read() const {
  const auto* custom = as<CustomStep>();
  return custom != nullptr ? custom->call->inputs.size() : inputs.size();
}

Value Program::constant(const View& view) const {
  const Value& value = buffers[view.buffer].constant;
  if (!value || value.shape() != view.shape) return {};
  return same_elements(view, dense_view(view.buffer, value->type, row_major_order(value.rank()))) ? value
                                                                                                  : Value();
}

Values scheduled_nodes(const Graph& graph) {
  return topological_order(graph.output_values(), [](const Value& value) { return value->constant; });
}

Program schedule_with(const Graph& graph, const Bindings& typical, const std::unordered_set<Value>& apart) {
  return Scheduler(graph, typical, apart).run();
}

}  // namespace kiln
