// What a variable's gradient needs to know of how it was made.
#pragma once

#include <mutex>

#include "train/variable.h"

namespace kiln::train {

struct Record {
  struct Operation {
    std::string name;
    Site* site = nullptr;  ///< Of the operands.
    Values stand_ins;
    Value root;  ///< Null for a copy to another device.
    std::vector<Content> operands;
    Content result;
    std::vector<std::shared_ptr<Record>> origins;  ///< By operand; null where no gradient is wanted.
  };

  /// For a variable that has no history, and requires a gradient.
  explicit Record(const Variable& leaf);
  explicit Record(Operation operation);
  /// Frees a long history without recursion.
  ~Record();
  Record(const Record&) = delete;
  Record& operator=(const Record&) = delete;

  /// The origin of a result, or null if it needs none.
  static std::shared_ptr<Record> of(Operation operation);

  /// Null unless it is a leaf's, which still exists.
  Variable leaf() const;
  /// Null for a leaf, and once it is spent.
  std::shared_ptr<const Operation> operation() const;
  bool is_spent() const { return !is_leaf && !operation(); }
  void spend();

  const bool is_leaf;
  const uint64_t number;  ///< Greater than those of its origins.

 private:
  std::weak_ptr<Variable::State> leaf_;
  mutable std::mutex mutex_;
  std::shared_ptr<const Operation> operation_;
};

}  // namespace kiln::train
