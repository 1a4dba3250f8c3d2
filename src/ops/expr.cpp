#include "ops/expr.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "core/error.h"

namespace kiln {
namespace {

const char* operator_of(Fn fn) {
  switch (fn) {
    case Fn::Add: return "+";
    case Fn::Sub: return "-";
    case Fn::Mul: return "*";
    case Fn::Div: return "/";
    default: return nullptr;
  }
}

/// `texts` spell the instructions before this one.
std::string spell(const Instr& instr, const std::vector<Instr>& code, const std::vector<std::string>& texts) {
  if (instr.fn == Fn::Operand) return fmt::format("x{}", instr.integer);
  if (instr.fn == Fn::Literal) {
    return is_float(instr.type) ? fmt::format("{:g}", instr.real) : fmt::format("{}", instr.integer);
  }
  const char* infix = operator_of(instr.fn);
  std::vector<std::string> args;
  for (const int arg : std::span(instr.args).first(info_of(instr.fn).arity)) {
    // A formula that reuses its results would otherwise grow exponentially.
    constexpr size_t kLongest = 200;
    const std::string text = texts[arg].size() > kLongest ? "..." : texts[arg];
    args.push_back(infix && operator_of(code[arg].fn) ? "(" + text + ")" : text);
  }
  if (infix) return fmt::format("{} {} {}", args[0], infix, args[1]);
  const std::string_view name = instr.fn == Fn::Cast ? name_of(instr.type) : info_of(instr.fn).name;
  return fmt::format("{}({})", name, fmt::join(args, ", "));
}

Instr renumbered(Instr instr, const std::vector<int>& places) {
  for (int& arg : std::span(instr.args).first(info_of(instr.fn).arity)) arg = places.at(arg);
  return instr;
}

}  // namespace

const FnInfo& info_of(Fn fn) {
#define KILN_INFO(Name, function, arity, domain) {#function, arity, Domain::domain},
  static constexpr FnInfo kInfo[] = {{"operand", 0, Domain::Any},
                                     {"literal", 0, Domain::Any},
                                     {"cast", 1, Domain::Any},
                                     {"where", 3, Domain::Any},
                                     KILN_SCALAR_FUNCTIONS(KILN_INFO)};
#undef KILN_INFO
  return kInfo[static_cast<int>(fn)];
}

int Expr::append(const Instr& instr) {
  Instr plain = instr;
  std::fill(plain.args.begin() + info_of(instr.fn).arity, plain.args.end(), 0);
  const auto found = std::ranges::find_if(code, [&](const Instr& other) {
    return other == plain && std::signbit(other.real) == std::signbit(plain.real);
  });
  const auto place = static_cast<int>(found - code.begin());
  if (found == code.end()) code.push_back(plain);
  return place;
}

int Expr::append(const Expr& other, std::span<const int> operands) {
  const auto operand = [&](int64_t number) {
    if (number >= std::ssize(operands)) fail(ErrorCode::Internal, "a formula lacks its operand {}", number);
    return operands[number];
  };
  if (other.empty()) return operand(0);
  std::vector<int> places;
  for (const Instr& instr : std::vector(other.code)) {
    places.push_back(instr.fn == Fn::Operand ? operand(instr.integer) : append(renumbered(instr, places)));
  }
  return places.back();
}

Expr Expr::ending_at(int result) const {
  std::vector<bool> needed(code.size());
  needed.at(result) = true;
  for (int i = result; i >= 0; --i) {
    if (!needed[i]) continue;
    for (const int arg : std::span(code[i].args).first(info_of(code[i].fn).arity)) needed[arg] = true;
  }
  Expr kept;
  std::vector<int> places(code.size());
  for (int i = 0; i <= result; ++i) {
    if (!needed[i]) continue;
    places[i] = static_cast<int>(kept.code.size());
    kept.code.push_back(renumbered(code[i], places));
  }
  return kept;
}

std::string Expr::text() const {
  if (empty()) return "x0";
  std::vector<std::string> texts;
  for (const Instr& instr : code) texts.push_back(spell(instr, code, texts));
  return texts.back();
}

}  // namespace kiln
