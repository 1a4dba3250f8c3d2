#include "train/variable.h"

#include "core/error.h"
#include "ops/elementwise.h"
#include "train/operation.h"
#include "train/record.h"
#include "train/trace.h"

namespace kiln::train {

struct Variable::State {
  std::mutex mutex;
  Site* site;
  Content content;
  uint64_t trace;  ///< The one that computed it, or 0.
  std::shared_ptr<Record> origin;
  Variable grad;

  template <class T>
  T get(T State::* member) {
    const std::scoped_lock lock(mutex);
    return this->*member;
  }

  /// The old value is freed outside the lock.
  template <class T>
  void set(T State::* member, std::type_identity_t<T> value) {
    const std::scoped_lock lock(mutex);
    std::swap(this->*member, value);
  }
};

namespace {

void require_no_history(const Variable& variable, std::string_view doing) {
  if (variable.has_history())
    fail(ErrorCode::InvalidArgument, "cannot {} {}, which an operation computed; detach it first", doing,
         variable.text());
}

void require_no_trace(std::string_view doing) {
  if (const Trace* trace = Trace::current())
    fail(ErrorCode::InvalidArgument, "cannot {} inside {}", doing, trace->purpose());
}

/// A copy of `source` with the type and the device of `target`.
Variable fitted(const Variable& source, const Variable& target, std::string_view what) {
  if (source.type().shape != target.type().shape)
    fail(ErrorCode::InvalidArgument, "{} of {} must have its shape, but is {}", what, target.text(),
         source.text());
  const NoGrad no_grad;
  Variable there = transfer(source, target.site());
  if (there.dtype() == target.dtype()) return there;
  return operate("cast", {there}, [&](const Values& x) { return ops::cast(x[0], target.dtype()); });
}

}  // namespace

Variable::Variable(Site& site, Content content, std::shared_ptr<Record> origin) {
  const uint64_t trace = std::holds_alternative<Value>(content) ? Trace::current()->number() : 0;
  state_.reset(new State{{}, &site, std::move(content), trace, std::move(origin), {}});
  const TensorType own = type();
  check_holdable(own.dtype, own.shape.size());
}

Site& Variable::site() const { return *state_->get(&State::site); }

TensorType Variable::type() const {
  const std::scoped_lock lock(state_->mutex);
  if (const auto* value = std::get_if<Value>(&state_->content)) return (*value)->type;
  const TensorView& view = std::get<Array>(state_->content).view;
  return {view.dtype, to_shape(view.shape)};
}

Extents Variable::shape() const {
  const Shape sizes = type().shape;
  if (is_static(sizes)) return evaluate(sizes);
  content();
  return evaluate(sizes, Trace::current()->example());
}

std::string Variable::text() const {
  return fmt::format("{} {} on {}", dtype(), to_text(type().shape), site().info.text());
}

Content Variable::content() const {
  Trace* const trace = Trace::current();
  if (state_->trace == 0) return trace != nullptr ? Content(trace->see(*this)) : state_->get(&State::content);
  if (trace == nullptr || trace->number() != state_->trace) {
    fail(ErrorCode::InvalidArgument,
         "{} was made while a function was traced for a compiled step or an export, and has no elements; "
         "return it from that function instead",
         text());
  }
  return state_->get(&State::content);
}

Array Variable::array() const {
  if (state_->trace == 0) return std::get<Array>(state_->get(&State::content));
  content();
  fail(ErrorCode::InvalidArgument, "{} has no elements inside {}; return it, and read it afterwards", text(),
       Trace::current()->purpose());
}

Tensor Variable::read() const {
  if (const Trace* trace = Trace::current();
      trace && std::ranges::count(trace->assignments(), *this, &Trace::Assignment::variable) > 0)
    require_no_trace("read a tensor that was assigned");
  return array().download();
}

void Variable::assign(const Variable& source) const {
  require_no_history(*this, "assign to");
  Content content = fitted(source, *this, "the new value").content();
  Trace* const trace = Trace::current();
  if (trace != nullptr && state_->trace == 0) return trace->assign(*this, std::get<Value>(content));
  this->content();
  state_->set(&State::content, std::move(content));
}

void Variable::set_array(Array array) const { state_->set(&State::content, std::move(array)); }

void Variable::move_to(Site& site) const {
  if (&site == &this->site()) return;
  require_no_history(*this, "move");
  require_no_trace("move a tensor to another device");
  Content moved = Array::upload(site, read());
  Variable gradient = grad();
  if (gradient) gradient = transfer(gradient, site);
  const std::scoped_lock lock(state_->mutex);
  state_->site = &site;
  std::swap(state_->content, moved);
  std::swap(state_->grad, gradient);
}

Variable Variable::detached() const { return {site(), content()}; }

bool Variable::has_history() const {
  const std::shared_ptr<Record> record = state_->get(&State::origin);
  return record && !record->is_leaf;
}

void Variable::set_requires_grad(bool required) const {
  if (required == requires_grad()) return;
  require_no_history(*this, "turn off the gradient of");
  if (!is_float(dtype()))
    fail(ErrorCode::InvalidArgument, "only floats have gradients, and this is {}", text());
  if (state_->trace == 0) require_no_trace("change which tensors require gradients");
  state_->set(&State::origin, required ? std::make_shared<Record>(*this) : nullptr);
  if (!required) state_->set(&State::grad, {});
}

Variable Variable::grad() const { return state_->get(&State::grad); }

void Variable::set_grad(const Variable& gradient) const {
  require_no_trace("set or clear a gradient");
  state_->set(&State::grad, gradient ? fitted(gradient, *this, "the gradient").detached() : gradient);
}

std::shared_ptr<Record> Variable::origin() const {
  // To a trace, what was computed before it is a constant.
  if (Trace::current() != nullptr && state_->trace == 0 && has_history()) return nullptr;
  return state_->get(&State::origin);
}

}  // namespace kiln::train
