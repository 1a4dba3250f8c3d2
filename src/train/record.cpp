#include "train/record.h"

#include <algorithm>
#include <atomic>

namespace kiln::train {
namespace {

std::atomic<uint64_t> record_count = 0;

}  // namespace

Record::Record(const Variable& leaf) : is_leaf(true), number(++record_count), leaf_(leaf.state_) {}

Record::Record(Operation operation)
    : is_leaf(false),
      number(++record_count),
      operation_(std::make_shared<const Operation>(std::move(operation))) {}

Record::~Record() {
  // The outermost destructor on this thread frees what the inner ones hand to it.
  thread_local std::vector<std::shared_ptr<const Operation>>* pending = nullptr;
  if (pending != nullptr) {
    pending->push_back(std::move(operation_));
    return;
  }
  std::vector<std::shared_ptr<const Operation>> own;
  pending = &own;
  operation_.reset();
  while (!own.empty()) {
    const std::shared_ptr<const Operation> last = std::move(own.back());
    own.pop_back();
  }
  pending = nullptr;
}

std::shared_ptr<Record> Record::of(Operation operation) {
  std::shared_ptr<Record> spent;
  for (const std::shared_ptr<Record>& origin : operation.origins) {
    if (origin && !origin->is_spent()) return std::make_shared<Record>(std::move(operation));
    if (origin) spent = origin;
  }
  // So a running total of losses keeps no chain of records.
  return spent;
}

Variable Record::leaf() const {
  Variable variable;
  variable.state_ = leaf_.lock();
  return variable;
}

std::shared_ptr<const Record::Operation> Record::operation() const {
  const std::scoped_lock lock(mutex_);
  return operation_;
}

void Record::spend() {
  std::shared_ptr<const Operation> freed;
  const std::scoped_lock lock(mutex_);
  freed.swap(operation_);
}

}  // namespace kiln::train
