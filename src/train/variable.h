// The tensors of training. Each operation is a small graph of primitives, which is computed at once, or else
// joins the graph that is being traced. Its gradient follows from the primitives' rules.
#pragma once

#include <variant>

#include "train/array.h"

namespace kiln::train {

/// The elements, or in a trace the node that will compute them.
using Content = std::variant<Array, Value>;

struct Record;

/// A handle: copies are the same variable. Nothing changes elements in place, so an operation that has read a
/// variable is not disturbed by a later assign(). Any thread may use it.
class Variable {
 public:
  Variable() = default;
  Variable(Site& site, const Tensor& elements) : Variable(site, Array::upload(site, elements)) {}
  Variable(Site& site, Content content, std::shared_ptr<Record> origin = {});

  explicit operator bool() const { return state_ != nullptr; }
  bool operator==(const Variable&) const = default;
  auto operator<=>(const Variable&) const = default;
  const void* identity() const { return state_.get(); }

  Site& site() const;
  /// The sizes are symbolic only in a trace for export.
  TensorType type() const;
  DType dtype() const { return type().dtype; }
  /// In such a trace, those of its example.
  Extents shape() const;
  /// As "float32 [2, 3] on cuda:0".
  std::string text() const;

  /// As this thread's trace sees it, if there is one.
  Content content() const;
  /// The elements that it really has. Throws InvalidArgument for a variable that was computed in a trace.
  Array array() const;
  /// A read-only copy on the host. Throws InvalidArgument for what a trace computes or assigns.
  Tensor read() const;

  /// Gives it the elements of `source`, which has its shape, in its own type and on its own device.
  void assign(const Variable& source) const;
  /// For one that has elements. `array` has the same type, shape and device.
  void set_array(Array array) const;
  /// Puts the variable itself, and its gradient, on another device.
  void move_to(Site& site) const;
  /// The same elements, with no history.
  Variable detached() const;

  /// Whether it requires a gradient because an operand did.
  bool has_history() const;
  bool requires_grad() const { return origin() != nullptr; }
  /// Only for floats that have no history.
  void set_requires_grad(bool required) const;
  /// What backward() has added up, or null.
  Variable grad() const;
  /// Null clears it.
  void set_grad(const Variable& gradient) const;
  /// Null if it needs no gradient.
  std::shared_ptr<Record> origin() const;

 private:
  friend struct Record;
  struct State;

  std::shared_ptr<State> state_;
};

using Variables = std::vector<Variable>;

struct NamedVariable {
  std::string name;
  Variable variable;
};

using NamedVariables = std::vector<NamedVariable>;

}  // namespace kiln::train
