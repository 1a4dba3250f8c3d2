#include "backend/cpu/vector_formula.h"

#include <algorithm>

#include "core/memory.h"

namespace kiln::cpu {
namespace {

using StepKind = FormulaStep::Kind;

constexpr int64_t kVectorBytes = Simd::kMostLanes * sizeof(float);
constexpr int64_t kValueBytes = Simd::kFormulaVectors * kVectorBytes;

bool is_floats_or_levels(DType dtype) { return dtype == DType::F32 || is_levels(dtype); }

StepKind load_of(DType dtype) {
  return dtype == DType::F32  ? FormulaStep::Load
         : dtype == DType::Q8 ? FormulaStep::LoadQ8
                              : FormulaStep::LoadUQ8;
}

StepKind store_of(DType dtype) {
  return dtype == DType::F32  ? FormulaStep::Store
         : dtype == DType::Q8 ? FormulaStep::StoreQ8
                              : FormulaStep::StoreUQ8;
}

std::optional<StepKind> binary_step(Fn fn) {
  switch (fn) {
    case Fn::Add: return FormulaStep::Add;
    case Fn::Sub: return FormulaStep::Sub;
    case Fn::Mul: return FormulaStep::Mul;
    case Fn::Div: return FormulaStep::Div;
    case Fn::Max: return FormulaStep::Max;
    case Fn::Min: return FormulaStep::Min;
    default: return std::nullopt;
  }
}

}  // namespace

/// A value is the number of the instruction that makes it.
class VectorFormula::Compiler {
 public:
  Compiler(const Expr& expr, std::span<const Tile> tiles, VectorFormula& formula)
      : code_(expr.code), tiles_(tiles), formula_(formula), is_reread_(code_.size()) {
    formula.scratch_ = allocate_aligned(code_.size() * kValueBytes);
    formula.steps_.reserve(2 * code_.size() + 1);
    formula.uses_.reserve(code_.size() + 1);
  }

  /// The first pass finds the values that must be kept for later.
  bool compile() { return translate() && translate(); }

 private:
  bool translate() {
    formula_.steps_.clear();
    formula_.uses_.clear();
    running_ = -1;
    const int last = static_cast<int>(code_.size()) - 1;
    // The store rounds to levels anyway.
    const bool ends_in_cast = code_[last].fn == Fn::Cast && code_[last].type == tiles_[0].dtype;
    for (int value = 0; value < (ends_in_cast ? last : last + 1); ++value) {
      if (!is_floats_or_levels(code_[value].type) || !translate(value)) return false;
      if (running_ == value && is_reread_[value]) add(FormulaStep::Store, scratch(value));
    }
    load(ends_in_cast ? code_[last].args[0] : last);
    add_on_tile(store_of(tiles_[0].dtype), 0);
    return true;
  }

  bool translate(int value) {
    const Instr& instr = code_[value];
    if (instr.fn == Fn::Literal) {
      std::fill_n(reinterpret_cast<float*>(scratch(value).data), Simd::kMostLanes,
                  static_cast<float>(instr.real));
      return true;
    }
    if (instr.fn == Fn::Operand) return translate_operand(value);
    if (instr.fn == Fn::Cast && instr.type == DType::F32) return true;
    if (!translate_function(instr, value)) return false;
    running_ = value;
    return true;
  }

  bool translate_operand(int value) {
    const size_t number = code_[value].integer + 1;
    const Tile& tile = tiles_[number];
    if (is_plain(tile)) return true;
    const bool is_one_number = tile.dtype == DType::F32 && tile.column_stride == 0;
    if (!is_one_number && (!is_levels(tile.dtype) || tile.column_stride != 1)) return false;
    add_on_tile(is_one_number ? FormulaStep::Broadcast : load_of(tile.dtype), number);
    running_ = value;
    return true;
  }

  bool translate_function(const Instr& instr, int value) {
    if (const std::optional<StepKind> kind = binary_step(instr.fn)) {
      const bool swaps = (instr.fn == Fn::Add || instr.fn == Fn::Mul) && source_of(instr.args[1]) == running_;
      load(instr.args[swaps ? 1 : 0]);
      read(*kind, instr.args[swaps ? 0 : 1]);
      return true;
    }
    load(instr.args[0]);
    if (instr.fn == Fn::Cast) {
      add(store_of(instr.type), scratch(value));
      add(load_of(instr.type), scratch(value));
      return true;
    }
    const Interpreter::Loop function = formula_.simd_->float_loops(instr.fn);
    formula_.steps_.push_back(
        {instr.fn == Fn::Relu ? FormulaStep::Relu : FormulaStep::Call, scratch(value), function});
    return function != nullptr;
  }

  static bool is_plain(const Tile& tile) { return tile.dtype == DType::F32 && tile.column_stride == 1; }

  /// Levels are already floats here.
  int source_of(int value) const {
    while (code_[value].fn == Fn::Cast && code_[value].type == DType::F32) value = code_[value].args[0];
    return value;
  }

  void load(int value) {
    if (source_of(value) != running_) read(FormulaStep::Load, value);
    running_ = source_of(value);
  }

  void read(StepKind kind, int value) {
    value = source_of(value);
    const Instr& instr = code_[value];
    if (instr.fn == Fn::Literal) return add(kind, {scratch(value).data, 0, 0, true});
    if (instr.fn == Fn::Operand && is_plain(tiles_[instr.integer + 1]))
      return add_on_tile(kind, instr.integer + 1);
    is_reread_[value] = true;
    add(kind, scratch(value));
  }

  /// A block is one row of vectors, or has at most two in each.
  FormulaPlace scratch(int value) const {
    return {formula_.scratch_.get() + value * kValueBytes, 2 * kVectorBytes, kVectorBytes, true};
  }

  void add(StepKind kind, const FormulaPlace& place) { formula_.steps_.push_back({kind, place}); }

  void add_on_tile(StepKind kind, size_t tile) {
    const auto size = static_cast<int64_t>(size_of(tiles_[tile].dtype));
    formula_.uses_.push_back({formula_.steps_.size(), tile, size});
    add(kind, {.vector_stride = tiles_[tile].column_stride * formula_.simd_->lanes * size});
  }

  const std::vector<Instr>& code_;
  std::span<const Tile> tiles_;
  VectorFormula& formula_;
  std::vector<bool> is_reread_;
  int running_ = -1;
};

std::optional<VectorFormula> VectorFormula::compile(const Expr& expr, std::span<const Tile> tiles,
                                                    const Simd& simd) {
  // Shorter rows would leave most lanes idle.
  constexpr int64_t kFewestColumns = 4;
  const Tile& output = tiles[0];
  if (!is_floats_or_levels(output.dtype) || output.column_stride != 1 || output.columns < kFewestColumns)
    return std::nullopt;
  VectorFormula formula(simd);
  if (!Compiler(expr, tiles, formula).compile()) return std::nullopt;
  return formula;
}

void VectorFormula::run(std::span<const Tile> tiles) {
  for (const Use& use : uses_) {
    FormulaPlace& place = steps_[use.step].place;
    place.data = static_cast<std::byte*>(tiles[use.tile].data);
    place.row_stride = tiles[use.tile].row_stride * use.element_size;
  }
  simd_->evaluate(steps_.data(), steps_.data() + steps_.size(), tiles[0].rows, tiles[0].columns);
}

}  // namespace kiln::cpu
