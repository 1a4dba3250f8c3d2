#include "ops/new_sizes.h"

#include "ops/ops.h"
#include "ops/top_k.h"

namespace kiln {
namespace {

class SizeChanger {
 public:
  explicit SizeChanger(const std::function<Dim(const Dim&)>& change) : change_(change) {}

  /// Null if the primitive is none of these.
  template <class... Ops>
  std::shared_ptr<const Op> changed(const Value& value) const {
    std::shared_ptr<const Op> result;
    const auto try_as = [&]<class T>(const T* op) {
      if (!op) return;
      T copy = *op;
      visit(copy);
      result = std::make_shared<const T>(std::move(copy));
    };
    (try_as(value.as<Ops>()), ...);
    return result;
  }

 private:
  template <class... Parts>
  void visit_all(Parts&... parts) const {
    (visit(parts), ...);
  }

  template <class T>
  void visit(std::vector<T>& list) const {
    for (T& each : list) visit(each);
  }

  void visit(Dim& size) const {
    if (!size.is_constant()) size = change_(size);
  }

  void visit(WindowAxis& axis) const { visit_all(axis.pad_before, axis.pad_after); }
  void visit(Resize::Axis& axis) const { visit(axis.size); }
  void visit(DimValues& op) const { visit(op.values); }
  void visit(Iota& op) const { visit(op.length); }
  void visit(Reshape& op) const { visit(op.shape); }
  void visit(Expand& op) const { visit(op.shape); }
  void visit(Slice& op) const { visit_all(op.start, op.length); }
  void visit(Pad& op) const { visit_all(op.before, op.after); }
  void visit(Conv& op) const { visit(op.window); }
  void visit(Pool& op) const { visit(op.window); }
  void visit(Resize& op) const { visit(op.axes); }
  void visit(TopK& op) const { visit(op.count); }

  const std::function<Dim(const Dim&)>& change_;
};

}  // namespace

Value with_new_sizes(const Value& value, Values inputs, const std::function<Dim(const Dim&)>& change) {
  const std::shared_ptr<const Op> op =
      SizeChanger(change).changed<DimValues, Iota, Reshape, Expand, Slice, Pad, Conv, Pool, Resize, TopK>(
          value);
  Value result = make_node(op ? op : value->op, std::move(inputs));
  const auto* sizes = result.as<DimValues>();
  return sizes ? ops::dim_values(sizes->values, sizes->shape, sizes->dtype) : result;
}

}  // namespace kiln
