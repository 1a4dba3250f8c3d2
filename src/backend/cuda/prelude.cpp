#include "backend/cuda/prelude.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "core/error.h"

namespace kiln::cuda {
namespace {

std::string_view type_name(DType dtype) {
  switch (dtype) {
    case DType::F32: return "float";
    case DType::F64: return "double";
    case DType::F16: return "Half";
    case DType::BF16: return "BFloat";
    case DType::Bool: return "Bool";
    case DType::Q8: return "Level<signed char>";
    case DType::UQ8: return "Level<unsigned char>";
    case DType::I8: return "signed char";
    case DType::U8: return "unsigned char";
    case DType::I16: return "short";
    case DType::U16: return "unsigned short";
    case DType::I32: return "int";
    case DType::U32: return "unsigned";
    default: return is_narrow(dtype) ? "unsigned char" : "Int";
  }
}

std::string_view wide_name(DType dtype) { return type_name(compute_type(dtype)); }

std::string instruction(const Expr& formula, const Instr& instr, int first_operand) {
  const auto stored = [&](const std::string& value) {
    return fmt::format("widen(narrow<{}>({}))", type_name(instr.type), value);
  };
  if (instr.fn == Fn::Operand) return fmt::format("x{}", instr.integer + first_operand);
  if (instr.fn == Fn::Literal) return literal(instr.type, instr.real, instr.integer);
  if (instr.fn == Fn::Cast) {
    const bool unsigned_to_float = formula.code[instr.args[0]].type == DType::U64 && is_float(instr.type);
    return stored(fmt::format("{}(t{})", unsigned_to_float ? "scalar::Unsigned" : "", instr.args[0]));
  }
  const bool where = instr.fn == Fn::Where;
  const auto operands = std::span(instr.args).first(where ? 3 : info_of(instr.fn).arity);
  const std::string call =
      fmt::format("scalar::{}(t{})", where ? "where" : info_of(instr.fn).name, fmt::join(operands, ", t"));
  return is_float(instr.type) ? call : stored(call);
}

// Picks by comparison rather than from an array, which folds away wherever `i` is known.
std::string choice(const std::vector<std::string>& values) {
  std::string text;
  for (size_t i = 0; i + 1 < values.size(); ++i) text += fmt::format("i == {} ? {} : ", i, values[i]);
  return text + (values.empty() ? "0" : values.back());
}

}  // namespace

std::string literal(DType dtype, double real, int64_t integer) {
  if (!is_float(dtype)) return fmt::format("Int({}ULL)", static_cast<uint64_t>(integer));
  if (dtype != DType::F64) real = static_cast<float>(real);
  if (std::isfinite(real)) return fmt::format("{}({:.16e})", wide_name(dtype), real);
  return fmt::format("{}(__int_as_float({}))", wide_name(dtype),
                     std::bit_cast<int32_t>(static_cast<float>(real)));
}

std::string extreme_literal(DType dtype, bool highest) {
  const bool is_signed =
      dtype == DType::I8 || dtype == DType::I16 || dtype == DType::I32 || size_of(dtype) == 8;
  const size_t bits = dtype == DType::Bool ? 1 : 8 * size_of(dtype) - (is_signed ? 1 : 0);
  const auto top = static_cast<int64_t>((uint64_t{1} << bits) - 1);
  return highest ? literal(dtype, INFINITY, top) : literal(dtype, -INFINITY, is_signed ? -top - 1 : 0);
}

Prelude::Prelude(std::string function, bool approximate) : approximate_(approximate) {
  kernel_.function = std::move(function);
}

std::string Prelude::value(const Dim& dim, std::string_view type) {
  if (dim.is_constant()) {
    const bool small = dim.constant() > INT32_MIN && dim.constant() <= INT32_MAX;
    return small ? dim.text() : fmt::format("{}({})", type, literal(DType::I64, 0, dim.constant()));
  }
  return fmt::format("{}(args.values[{}])", type, place_of(dim));
}

size_t Prelude::place_of(const Dim& dim) {
  const auto place = static_cast<size_t>(std::ranges::find(kernel_.values, dim) - kernel_.values.begin());
  if (place == kernel_.values.size()) kernel_.values.push_back(dim);
  return place;
}

std::string Prelude::quotient(const std::string& number, const Dim& divisor) {
  if (!divisor.is_constant()) return fmt::format("args.reciprocals[{}].times({})", place_of(divisor), number);
  return divisor == 1 || divisor == 0 ? number : fmt::format("{} / {}", number, value(divisor));
}

void Prelude::constant(std::string_view name, int64_t value) {
  text_ += fmt::format("constexpr int {} = {};\n", name, value);
}

void Prelude::macro(std::string_view name, std::string_view text) {
  text_ += fmt::format("#define {} {}\n", name, text);
}

void Prelude::size(std::string_view name, const Dim& value) { macro(name, this->value(value)); }

void Prelude::argument(std::string_view name, const Dim& value) {
  macro(name, fmt::format("args.values[{}]", kernel_.values.size()));
  kernel_.values.push_back(value);
}

void Prelude::alias(std::string_view name, DType dtype) {
  text_ += fmt::format("using {} = {};\n", name, type_name(dtype));
}

void Prelude::constants(std::string_view name, const Extents& values) {
  std::vector<std::string> texts;
  for (const int64_t each : values) texts.push_back(value(each));
  text_ += fmt::format("KILN_DEVICE constexpr int {}(int i) {{ return {}; }}\n", name, choice(texts));
}

void Prelude::sizes(std::string_view name, const Shape& values, std::string_view type) {
  std::vector<std::string> texts;
  for (const Dim& each : values) texts.push_back(value(each, type));
  text_ +=
      fmt::format("KILN_DEVICE {} {}(const Args& args, int i) {{ return {}; }}\n", type, name, choice(texts));
}

void Prelude::divisors(std::string_view name, const Shape& values) {
  sizes(name, values);
  std::vector<std::string> texts;
  for (const Dim& each : values) texts.push_back(quotient("number", each));
  text_ +=
      fmt::format("KILN_DEVICE unsigned over_{}(const Args& args, int i, unsigned number) {{ return {}; }}\n",
                  name, choice(texts));
}

int Prelude::pointer(const Address& address) {
  kernel_.pointers.push_back(address);
  return static_cast<int>(kernel_.pointers.size()) - 1;
}

std::string Prelude::offset(const Access& access) {
  std::vector<std::string> terms;
  for (size_t i = 0; i < access.coordinates.size(); ++i) {
    const Coordinate& runs = access.coordinates[i];
    if (extent_of(runs) == 0) return "0";
    Dim inner = 1;
    for (size_t j = runs.size(); j-- > 0; inner = inner * runs[j].extent) {
      if (runs[j].stride == 0) continue;
      const std::string whole = fmt::format("{}(at[{}])", runs.size() > 1 ? "unsigned" : "", i);
      std::string index = quotient(whole, inner);
      if (j > 0) {
        const std::string outer = quotient(whole, inner * runs[j].extent);
        index += fmt::format(" - {} * {}", outer, value(runs[j].extent));
      }
      terms.push_back(fmt::format("int({}) * {}", index, value(runs[j].stride)));
    }
  }
  return terms.empty() ? "0" : fmt::to_string(fmt::join(terms, " + "));
}

void Prelude::tensor(std::string_view name, const Access& access, int vector) {
  const int place = pointer(access.address);
  const std::string step = value(vector < 0 ? 0 : step_of(access.coordinates[vector]));
  text_ += fmt::format(
      "struct {} {{\n"
      "  using Type = {};\n"
      "  static constexpr int kPointer = {}, kPack = {};\n"
      "  static constexpr bool kConstant = {}, kSaturates = {};\n"
      "  static KILN_DEVICE int step(const Args& args) {{ return {}; }}\n"
      "  static KILN_DEVICE int offset(const Args& args, const int* at) {{ return {}; }}\n"
      "}};\n",
      name, type_name(access.address.dtype), place, access.pack(vector, 16),
      static_cast<bool>(access.address.constant), access.saturates, step, offset(access));
}

void Prelude::epilogue(const Expr& formula, std::optional<DType> own, const std::vector<Access>& tensors,
                       int vector) {
  std::string names = "Out";
  std::string parameters = fmt::format("{} x0", wide_name(own.value_or(DType::F32)));
  tensor("Out", tensors[0], vector);
  for (size_t i = 1; i < tensors.size(); ++i) {
    tensor(fmt::format("In{}", i), tensors[i], vector);
    names += fmt::format(", In{}", i);
    parameters += fmt::format(", {} x{}", wide_name(tensors[i].address.dtype), i);
  }
  const int first_operand = own ? 0 : 1;
  std::string body;
  for (size_t i = 0; i < formula.code.size(); ++i) {
    Instr instr = formula.code[i];
    // The store rounds to levels by itself, several at a time.
    if (i + 1 == formula.code.size() && is_levels(instr.type) && instr.type == tensors[0].address.dtype)
      instr.type = DType::F32;
    body += fmt::format("    const {} t{} = {};\n", wide_name(instr.type), i,
                        instruction(formula, instr, first_operand));
  }
  const DType result = !formula.empty() ? formula.code.back().type : own ? *own : tensors.at(1).address.dtype;
  text_ += fmt::format(
      "struct Formula {{\n  using Result = {};\n  static KILN_DEVICE Result apply({}) {{\n{}    return {};\n  "
      "}}\n}};\n"
      "using Epilogue = Fusion<Formula, {}>;\n",
      wide_name(result), parameters, body,
      formula.empty() ? fmt::format("x{}", first_operand) : fmt::format("t{}", formula.code.size() - 1), names);
}

void Prelude::window(const Window& window, const Shape& input, const Shape& output, bool transposed) {
  const auto each = [&](auto field) {
    std::vector<std::remove_cvref_t<decltype(window[0].*field)>> values;
    for (const WindowAxis& axis : window) values.push_back(axis.*field);
    return values;
  };
  Extents always_inside;
  for (size_t i = 0; i < window.size(); ++i) {
    const WindowAxis& axis = window[i];
    const Dim spare = input[i] - (output[i] - 1) * axis.stride - axis.span();
    always_inside.push_back(!transposed && axis.pad_before == 0 && spare.lowest() >= 0 ? 1 : 0);
  }
  constant("kTransposed", transposed ? 1 : 0);
  constants("window_size", each(&WindowAxis::size));
  constants("window_stride", each(&WindowAxis::stride));
  constants("window_dilation", each(&WindowAxis::dilation));
  constants("always_inside", always_inside);
  sizes("pad_before", each(&WindowAxis::pad_before));
  sizes("pad_after", each(&WindowAxis::pad_after));
  sizes("input_size", input);
  divisors("output_size", output);
}

Kernel Prelude::finish(std::string tactic, const Dim& blocks, int threads, int shared_bytes) && {
  kernel_.source = fmt::format(
      "#define KERNEL_NAME {0}\n#define POINTERS {1}\n#define VALUES {2}\n#define TENSOR_MAPS {3}\n{4}"
      "#include \"common.cuh\"\n{5}#include \"{0}.cu\"\n",
      kernel_.function, kernel_.pointers.size(), kernel_.values.size(), kernel_.maps.size(),
      approximate_ ? "#define KILN_APPROXIMATE_MATH\n" : "", text_);
  kernel_.tactic = std::move(tactic);
  kernel_.blocks = blocks;
  kernel_.threads = threads;
  kernel_.shared_bytes = shared_bytes;
  return std::move(kernel_);
}

}  // namespace kiln::cuda
