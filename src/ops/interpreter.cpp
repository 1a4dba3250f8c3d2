#include "ops/interpreter.h"

#include <algorithm>

#include "core/error.h"
#include "core/memory.h"
#include "ops/elementwise.h"
#include "ops/scalar.h"

namespace kiln {
namespace {

using Loop = Interpreter::Loop;

constexpr size_t kBlockBytes = kTileElements * sizeof(double);

template <auto Function, class Result, class... Args>
void run_loop(Result* result, int64_t count, const Args*... args) {
  for (int64_t i = 0; i < count; ++i) result[i] = Function(args[i]...);
}

template <auto Function, class Result, class... Args>
Loop loop_of(Result (*)(Args...)) {
  return [](const void* const* args, void* result, int64_t count) {
    [&]<size_t... I>(std::index_sequence<I...>) {
      run_loop<Function>(static_cast<Result*>(result), count, static_cast<const Args*>(args[I])...);
    }(std::index_sequence_for<Args...>());
  };
}

template <class T>
constexpr bool accepts(Domain domain) {
  return domain != (scalar::kInteger<T> ? Domain::Real : Domain::Integer);
}

template <class T>
Loop find_loop(Fn fn) {
  switch (fn) {
#define KILN_CASE(Name, function, arity, domain)                                                          \
  case Fn::Name:                                                                                          \
    if constexpr (accepts<T>(Domain::domain)) return loop_of<&scalar::function<T>>(&scalar::function<T>); \
    break;
    KILN_CASE(Where, where, 3, Any)
    KILN_SCALAR_FUNCTIONS(KILN_CASE)
#undef KILN_CASE
    default: break;
  }
  fail(ErrorCode::Internal, "{} cannot take {}", info_of(fn).name, scalar::kInteger<T> ? "integers" : "floats");
}

Loop choose_loop(Fn fn, DType operands, Interpreter::FloatLoops float_loops) {
  if (compute_type(operands) == DType::I64) return find_loop<int64_t>(fn);
  if (compute_type(operands) == DType::F64) return find_loop<double>(fn);
  const Loop quick = float_loops ? float_loops(fn) : nullptr;
  return quick ? quick : find_loop<float>(fn);
}

/// Calls `body` with `data` as a pointer to the compute type of `dtype`.
template <class Body>
void with_compute_type(DType dtype, void* data, const Body& body) {
  switch (compute_type(dtype)) {
    case DType::F32: return body(static_cast<float*>(data));
    case DType::F64: return body(static_cast<double*>(data));
    default: return body(static_cast<int64_t*>(data));
  }
}

void load(const Tile& from, DType type, void* to) {
  with_compute_type(type, to, [&](auto* values) { load_tile(from, values); });
}

void store(const void* from, DType type, const Tile& to) {
  with_compute_type(type, const_cast<void*>(from), [&](const auto* values) { store_tile(values, to); });
}

/// Whether a register of that type can be the tile's own memory.
bool is_register(const Tile& tile, DType type) { return tile.dtype == compute_type(type) && tile.dense(); }

/// The operand that `expr` does no more than convert to `dtype`.
std::optional<int64_t> copied_operand(const Expr& expr, DType dtype) {
  if (expr.empty()) return 0;
  const Instr& last = expr.code.back();
  const Instr& source = last.fn == Fn::Cast && last.type == dtype ? expr.code[last.args[0]] : last;
  return source.fn == Fn::Operand ? std::optional(source.integer) : std::nullopt;
}

}  // namespace

Interpreter::Interpreter(const Expr& expr, FloatLoops float_loops)
    : code_(expr.code),
      loops_(code_.size()),
      values_(code_.size()),
      held_(code_.size()),
      blocks_(allocate_aligned((code_.size() + 1) * kBlockBytes)) {
  for (size_t i = 0; i < code_.size(); ++i) {
    const Instr& instr = code_[i];
    if (instr.fn == Fn::Literal) {
      with_compute_type(instr.type, block(i), [&]<class T>(T* values) {
        std::fill_n(values, kTileElements, scalar::kInteger<T> ? T(instr.integer) : T(instr.real));
      });
    } else if (instr.fn != Fn::Operand && instr.fn != Fn::Cast) {
      loops_[i] = choose_loop(instr.fn, code_[instr.args[info_of(instr.fn).arity - 1]].type, float_loops);
    }
  }
}

void* Interpreter::block(size_t index) const { return blocks_.get() + index * kBlockBytes; }

/// A trip through the storage type gives that type's rounding or wrapping.
void Interpreter::convert(const Tile& from, DType type, void* result) const {
  if (type == compute_type(type)) return load(from, type, result);
  const Tile narrow{type, block(code_.size()), 1, from.columns};
  store(from.data, from.dtype, narrow);
  load(narrow, type, result);
}

/// A bias is the same for one tile after another, and is loaded only for the first.
const void* Interpreter::read(size_t index, const Tile& operand, void* result) {
  if (is_register(operand, code_[index].type)) return operand.data;
  const bool repeats =
      operand.row_stride == 0 && (operand.rows > 1 || operand.column_stride == 0) && result == block(index);
  Tile& held = held_[index];
  if (repeats && held.data == operand.data && held.columns == operand.columns &&
      held.column_stride == operand.column_stride && held.rows >= operand.rows)
    return result;
  load(operand, code_[index].type, result);
  held = repeats ? operand : Tile{};
  return result;
}

/// Returns where the instruction's values are: at `result`, unless they already lie elsewhere.
const void* Interpreter::execute(size_t index, std::span<const Tile> operands, void* result, int64_t count) {
  const Instr& instr = code_[index];
  if (instr.fn == Fn::Literal) return block(index);
  if (instr.fn == Fn::Operand) return read(index, operands[instr.integer], result);
  const void* const args[] = {values_[instr.args[0]], values_[instr.args[1]], values_[instr.args[2]]};
  if (instr.fn == Fn::Cast) {
    const DType from = code_[instr.args[0]].type;
    if (instr.type == DType::F32 && compute_type(from) == DType::F32) return args[0];
    convert({from == DType::U64 ? from : compute_type(from), const_cast<void*>(args[0]), 1, count}, instr.type,
            result);
    return result;
  }
  loops_[index](args, result, count);
  const bool may_overflow =
      !is_float(instr.type) && size_of(instr.type) < sizeof(int64_t) && info_of(instr.fn).domain == Domain::Any;
  if (may_overflow) convert({DType::I64, result, 1, count}, instr.type, result);
  return result;
}

void Interpreter::run(std::span<const Tile> operands, const Tile& output) {
  const size_t last = code_.size() - 1;
  const DType type = code_[last].type;
  for (size_t i = 0; i < last; ++i) values_[i] = execute(i, operands, block(i), output.size());
  if (code_[last].fn == Fn::Cast && type == output.dtype && is_levels(type)) {
    const int source = code_[last].args[0];
    return store(values_[source], code_[source].type, output);
  }
  void* const target = is_register(output, type) ? output.data : block(last);
  const void* result = execute(last, operands, target, output.size());
  if (result != output.data) store(result, type, output);
}

void interpret(const Expr& expr, std::span<const TensorView> operands, const TensorView& output,
               Interpreter::FloatLoops float_loops) {
  if (const std::optional<int64_t> source = copied_operand(expr, output.dtype)) {
    return copy(operands[*source].broadcast_to(output.shape), output);
  }
  std::vector<TensorView> views{output};
  for (const TensorView& operand : operands) views.push_back(operand.broadcast_to(output.shape));
  for_each_tile(views, [&] {
    return [interpreter = Interpreter(expr, float_loops)](std::span<const Tile> tiles) mutable {
      interpreter.run(tiles.subspan(1), tiles[0]);
    };
  });
}

void evaluate_expr(const Expr& expr, std::span<const TensorView> operands, const TensorView& output) {
  interpret(expr, operands, output, nullptr);
}

}  // namespace kiln
