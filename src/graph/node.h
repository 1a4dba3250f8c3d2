// The IR: immutable nodes with one result each. A pass builds new nodes and changes none.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "core/tensor.h"

namespace kiln {

struct Node;

struct TensorType {
  DType dtype = DType::F32;
  Shape shape;
};

/// A condition on sizes that could not be proved, and so is checked for each new input shape.
struct Guard {
  enum Relation { Equal, AtLeast };
  Dim left;
  Relation relation = Equal;
  Dim right;
  std::string what;  ///< Names the two sizes, such as "the operands' sizes on axis 2".
  std::string node;  ///< Set by the importer.
};

/// Collects a shape rule's conditions. One that always fails throws InvalidModel at once.
struct Guards {
  std::vector<Guard> list;

  /// Returns the simpler of the two.
  Dim equal(const Dim& a, const Dim& b, const std::string& what);
  void at_least(const Dim& a, const Dim& lowest, const std::string& what);
};

/// A node's result. Equality is identity.
class Value {
 public:
  Value() = default;
  explicit Value(std::shared_ptr<const Node> node) : node_(std::move(node)) {}

  explicit operator bool() const { return node_ != nullptr; }
  bool operator==(const Value&) const = default;
  const Node* operator->() const { return node_.get(); }
  const Node* get() const { return node_.get(); }

  DType dtype() const;
  const Shape& shape() const;
  int rank() const { return static_cast<int>(shape().size()); }
  /// A negative axis counts from the end.
  const Dim& dim(int axis) const { return shape().at(axis < 0 ? axis + rank() : axis); }
  const Value& input(size_t index) const;
  /// The primitive, if it is a `T`.
  template <class T>
  const T* as() const;

 private:
  std::shared_ptr<const Node> node_;
};

using Values = std::vector<Value>;

/// What a kernel is given. The views may have any strides, and floats any storage type.
struct Operands {
  std::span<const TensorView> inputs;
  const TensorView& output;
  const Bindings& bindings;
};

/// A primitive with its attributes.
class Op {
 public:
  virtual ~Op() = default;
  /// Lower case, such as "conv".
  virtual std::string name() const = 0;
  /// The shape rule. Throws InvalidModel for operands or attributes that can never be valid.
  virtual TensorType infer(const Values& inputs, Guards& guards) const = 0;
  /// The plain kernel, which defines the primitive. The output is not empty.
  virtual void reference(const Operands& operands) const = 0;
  /// Whether the result depends on the run in a way that the operands do not show: true for a model
  /// input, and where an attribute holds a symbol.
  virtual bool varies() const { return false; }
};

struct Node {
  std::shared_ptr<const Op> op;
  Values inputs;
  TensorType type;
  std::vector<Guard> guards;
  /// Computable from the weights alone. Such nodes stay in the graph, as the recipe for their value.
  bool constant = false;
  /// The ONNX node it came from, for messages. Whoever creates a node may label it.
  mutable std::string label;
  /// The model's name for its value, if it has one. An equivalent node takes it over.
  mutable std::string tensor;

  /// Frees a long chain of nodes without recursion.
  ~Node();
};

inline DType Value::dtype() const { return node_->type.dtype; }
inline const Shape& Value::shape() const { return node_->type.shape; }
inline const Value& Value::input(size_t index) const { return node_->inputs.at(index); }
template <class T>
const T* Value::as() const {
  return dynamic_cast<const T*>(node_->op.get());
}

/// Applies a primitive, running its shape rule.
Value make_node(std::shared_ptr<const Op> op, Values inputs);
template <class T>
Value apply_op(T op, Values inputs) {
  return make_node(std::make_shared<const T>(std::move(op)), std::move(inputs));
}

/// A copy of `value` on equivalent inputs, stored as `dtype`. The shape and label are kept.
Value rebuild(const Value& value, Values inputs, DType dtype);

}  // namespace kiln

template <>
struct std::hash<kiln::Value> {
  size_t operator()(const kiln::Value& value) const { return std::hash<const void*>()(value.get()); }
};
