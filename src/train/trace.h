#pragma once

#include "train/variable.h"

namespace kiln::train {

/// While it lives, this thread's operations build one graph, and compute nothing. No variable really changes.
class Trace {
 public:
  /// One of the graph's inputs: an argument, a variable from outside, or something that the host supplies.
  struct Source {
    Value input;
    Variable variable;             ///< If it is from outside.
    std::function<Tensor()> feed;  ///< Gives the value for each run.
  };

  struct Assignment {
    Variable variable;
    Value value;
  };

  enum class Kind { Step, Export };

  /// `example` gives the symbols in the arguments' shapes.
  /// Throws InvalidArgument if the thread is already tracing.
  Trace(Site& site, Kind kind, Bindings example = {});
  ~Trace();
  Trace(const Trace&) = delete;
  Trace& operator=(const Trace&) = delete;

  /// Null if this thread has none.
  static Trace* current();

  Variable argument(const TensorType& type) { return fed(type, {}); }
  Variable fed(const TensorType& type, std::function<Tensor()> feed);
  /// Notes something without which the graph is not the function that was traced.
  void assume(std::function<bool()> holds) { assumptions_.push_back(std::move(holds)); }

  /// The last value assigned to a variable from outside, or else the input that stands for it.
  Value see(const Variable& variable);
  void assign(const Variable& variable, Value value);

  Site& site() const { return site_; }
  uint64_t number() const { return number_; }
  Kind kind() const { return kind_; }
  std::string_view purpose() const { return kind_ == Kind::Step ? "a compiled step" : "an export"; }
  const Bindings& example() const { return example_; }
  /// By Input::index.
  const std::vector<Source>& sources() const { return sources_; }
  const std::vector<Assignment>& assignments() const { return assignments_; }
  const std::vector<std::function<bool()>>& assumptions() const { return assumptions_; }

 private:
  Value add_source(const TensorType& type, Variable variable, std::function<Tensor()> feed);

  Site& site_;
  uint64_t number_;
  Kind kind_;
  Bindings example_;
  std::vector<Source> sources_;
  std::vector<Assignment> assignments_;
  std::vector<std::function<bool()>> assumptions_;
  std::map<Variable, Value> seen_;
};

/// The user's code, such as a model and its loss.
using UserFunction = std::function<Variables(const Variables& arguments)>;

}  // namespace kiln::train
