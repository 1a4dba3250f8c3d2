#include "ops/rules.h"

namespace kiln::rules {
namespace {

void check_instruction(const std::vector<Instr>& code, int place) {
  const Instr& instr = code[place];
  const FnInfo& info = info_of(instr.fn);
  for (int i = 0; i < info.arity; ++i) {
    require(instr.args[i] >= 0 && instr.args[i] < place, "{} reads a result that does not precede it",
            info.name);
  }
  if (info.arity == 0 || instr.fn == Fn::Cast) return;

  const DType type = code[instr.args[info.arity - 1]].type;
  require(info.domain != Domain::Real || is_float(type), "{} takes floats, not {}", info.name, type);
  require(info.domain != Domain::Integer || !is_float(type), "{} takes integers, not {}", info.name, type);
  for (int i = 0; i < info.arity; ++i) {
    const DType wanted = instr.fn == Fn::Where && i == 0 ? DType::Bool : type;
    const DType found = code[instr.args[i]].type;
    require(compute_type(found) == compute_type(wanted), "{} needs {} as operand {}, not {}", info.name, wanted,
            i, found);
  }
  const DType result = info.domain == Domain::Test ? DType::Bool : type;
  require(compute_type(instr.type) == compute_type(result), "{} gives {}, not {}", info.name, result,
          instr.type);
}

}  // namespace

void operand_count(const Op& op, const Values& inputs, size_t least, size_t most) {
  require(inputs.size() >= least && inputs.size() <= most, "{} cannot take {} operands", op.name(),
          inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) require(bool(inputs[i]), "{} lacks its operand {}", op.name(), i);
}

void operand_count(const Fusable& op, const Values& inputs) {
  operand_count(op, inputs, op.own_inputs(), op.epilogue.empty() ? op.own_inputs() : SIZE_MAX);
}

void same_type(std::string_view op, std::span<const Value> operands) {
  for (const Value& operand : operands) {
    require(operand.dtype() == operands[0].dtype(), "{} needs operands of one type, but has {} and {}", op,
            operands[0].dtype(), operand.dtype());
  }
}

void floats(std::string_view op, const Value& x) {
  require(is_float(x.dtype()), "{} takes floats, not {}", op, x.dtype());
}

void axis(std::string_view op, int axis, int rank) {
  require(axis >= 0 && axis < rank, "{} cannot use axis {} of a tensor of rank {}", op, axis, rank);
}

void ascending_axes(std::string_view op, const std::vector<int>& axes, int rank) {
  for (size_t i = 0; i < axes.size(); ++i) {
    axis(op, axes[i], rank);
    require(i == 0 || axes[i] > axes[i - 1], "{} has axis {} twice or out of order", op, axes[i]);
  }
}

void sizes(const Shape& shape, Guards& guards) {
  for (size_t i = 0; i < shape.size(); ++i) guards.at_least(shape[i], 0, fmt::format("the size of axis {}", i));
}

void broadcasts_to(std::string_view what, const Shape& from, const Shape& to, Guards& guards) {
  require(from.size() <= to.size(), "{} of shape {} does not broadcast to {}", what, to_text(from),
          to_text(to));
  for (size_t i = 0; i < from.size(); ++i) {
    const size_t axis = i + to.size() - from.size();
    if (from[i] == 1) continue;
    guards.equal(from[i], to[axis], fmt::format("the sizes of {} and the result on axis {}", what, axis));
  }
}

DType formula(const Expr& expr, std::span<const DType> operands) {
  if (expr.empty()) return operands[0];
  for (int place = 0; place < std::ssize(expr.code); ++place) {
    check_instruction(expr.code, place);
    const Instr& instr = expr.code[place];
    if (instr.fn != Fn::Operand) continue;
    require(instr.integer >= 0 && instr.integer < std::ssize(operands), "a formula reads operand {} of {}",
            instr.integer, operands.size());
    require(compute_type(operands[instr.integer]) == compute_type(instr.type),
            "a formula reads operand {} as {}, but it is {}", instr.integer, instr.type,
            operands[instr.integer]);
  }
  return expr.code.back().type;
}

TensorType after_epilogue(const Fusable& op, const Values& inputs, TensorType result, Guards& guards) {
  std::vector<DType> types{result.dtype};
  for (const Value& extra : std::span(inputs).subspan(op.own_inputs())) {
    broadcasts_to("a fused operand", extra.shape(), result.shape, guards);
    types.push_back(extra.dtype());
  }
  result.dtype = formula(op.epilogue, types);
  return result;
}

}  // namespace kiln::rules
