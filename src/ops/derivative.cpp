#include "ops/derivative.h"

#include <numbers>
#include <numeric>

#include "ops/elementwise.h"

namespace kiln {
namespace {

/// One instruction of a formula that is being written.
struct Term {
  Expr* expr = nullptr;
  int place = 0;

  DType type() const { return expr->code[place].type; }
  Term literal(double value) const {
    return {expr, expr->append({.fn = Fn::Literal, .type = type(), .real = value})};
  }
  Term with(Fn fn, DType result, std::array<int, 3> args) const {
    return {expr, expr->append({fn, result, args})};
  }
  Term operator()(Fn fn) const { return with(fn, type(), {place}); }
  Term operator()(Fn fn, Term other) const {
    return with(fn, info_of(fn).domain == Domain::Test ? DType::Bool : type(), {place, other.place});
  }
  /// For a condition.
  Term choose(Term yes, Term no) const { return with(Fn::Where, yes.type(), {place, yes.place, no.place}); }

  Term operator-() const { return (*this)(Fn::Neg); }
  Term operator+(Term other) const { return (*this)(Fn::Add, other); }
  Term operator-(Term other) const { return (*this)(Fn::Sub, other); }
  Term operator*(Term other) const { return (*this)(Fn::Mul, other); }
  Term operator/(Term other) const { return (*this)(Fn::Div, other); }
  Term operator*(double factor) const { return *this * literal(factor); }
};

Term gelu_slope(Term x) {
  const Term share = ((x * (1 / std::numbers::sqrt2))(Fn::Erf) + x.literal(1)) * 0.5;
  return share + x * (x * x * -0.5)(Fn::Exp) * (std::numbers::inv_sqrtpi / std::numbers::sqrt2);
}

Term gelu_tanh_slope(Term x) {
  constexpr double kScale = 1.5957691216057307, kCubic = 0.044715;
  const Term one = x.literal(1);
  const Term share = ((x + x * x * x * kCubic) * kScale)(Fn::Sigmoid);
  return share + x * share * (one - share) * (one + x * x * (3 * kCubic)) * kScale;
}

/// For y = fn(x), where the gradient of y is g.
std::optional<Term> unary_gradient(Fn fn, Term x, Term y, Term g) {
  const Term zero = g.literal(0), one = g.literal(1);
  switch (fn) {
    case Fn::Cast: return g.with(Fn::Cast, x.type(), {g.place});
    case Fn::Neg: return -g;
    case Fn::Abs: return g * x(Fn::Sign);
    case Fn::Relu: return y(Fn::LessEqual, zero).choose(zero, g);
    case Fn::Exp: return g * y;
    case Fn::Log: return g / x;
    case Fn::Expm1: return g * (y + one);
    case Fn::Log1p: return g / (x + one);
    case Fn::Sqrt: return g / (y + y);
    case Fn::Erf: return g * (-(x * x))(Fn::Exp) * (2 * std::numbers::inv_sqrtpi);
    case Fn::Sin: return g * x(Fn::Cos);
    case Fn::Cos: return -g * x(Fn::Sin);
    case Fn::Tan: return g * (one + y * y);
    case Fn::Asin: return g / (one - x * x)(Fn::Sqrt);
    case Fn::Acos: return -g / (one - x * x)(Fn::Sqrt);
    case Fn::Atan: return g / (one + x * x);
    case Fn::Sinh: return g * x(Fn::Cosh);
    case Fn::Cosh: return g * x(Fn::Sinh);
    case Fn::Tanh: return g * (one - y * y);
    case Fn::Asinh: return g / (x * x + one)(Fn::Sqrt);
    case Fn::Acosh: return g / (x * x - one)(Fn::Sqrt);
    case Fn::Atanh: return g / (one - x * x);
    case Fn::Sigmoid: return g * y * (one - y);
    case Fn::Silu: return g * x(Fn::Sigmoid) * (one + x * (one - x(Fn::Sigmoid)));
    case Fn::Softplus: return g * x(Fn::Sigmoid);
    case Fn::Gelu: return g * gelu_slope(x);
    case Fn::GeluTanh: return g * gelu_tanh_slope(x);
    default: return std::nullopt;
  }
}

/// For y = fn(a, b).
std::optional<Term> binary_gradient(Fn fn, bool for_a, Term a, Term b, Term y, Term g) {
  const Term zero = g.literal(0);
  switch (fn) {
    case Fn::Add: return g;
    case Fn::Sub: return for_a ? g : -g;
    case Fn::Mul: return g * (for_a ? b : a);
    case Fn::Div: return for_a ? g / b : -g * (a / b) / b;
    case Fn::Pow:
      if (for_a) return b(Fn::Equal, zero).choose(zero, g * b * a(Fn::Pow, b - g.literal(1)));
      return a(Fn::Equal, zero).choose(zero, g * y * a(Fn::Log));
    case Fn::Mod:
    case Fn::Fmod: return for_a ? g : -g * ((a - y) / b)(Fn::Round);
    case Fn::Max:
    case Fn::Min: {
      const Term loses = for_a == (fn == Fn::Max) ? a(Fn::Less, b) : b(Fn::Less, a);
      return loses.choose(zero, a(Fn::Equal, b).choose(g * 0.5, g));
    }
    default: return std::nullopt;
  }
}

std::optional<Term> argument_gradient(const Instr& instr, int argument, const std::vector<Term>& terms, Term y,
                                      Term g) {
  const Term first = terms[instr.args[0]];
  if (instr.fn == Fn::Where)
    return argument == 1 ? first.choose(g, g.literal(0)) : first.choose(g.literal(0), g);
  if (info_of(instr.fn).arity == 1) return unary_gradient(instr.fn, first, y, g);
  return binary_gradient(instr.fn, argument == 0, first, terms[instr.args[1]], y, g);
}

/// A Map on only the operands that `expr` reads.
Value map_of_used(Expr expr, const Values& operands) {
  Values used;
  for (Instr& instr : expr.code) {
    if (instr.fn != Fn::Operand) continue;
    used.push_back(operands[instr.integer]);
    instr.integer = std::ssize(used) - 1;
  }
  return expr.code.size() == 1 ? used[0] : ops::map(std::move(expr), std::move(used));
}

}  // namespace

Value formula_gradient(const Value& node, size_t operand, const Value& upstream) {
  const std::vector<Instr>& code = node.as<Map>()->expr.code;
  if (code.empty()) return upstream;
  Values operands = node->inputs;
  Expr expr;
  const auto read = [&](const Value& value) {
    operands.push_back(value);
    return Term{&expr,
                expr.append({.fn = Fn::Operand, .type = value.dtype(), .integer = std::ssize(operands) - 1})};
  };

  std::vector<Term> terms;
  std::vector<bool> varies;
  for (Instr instr : code) {
    bool follows = instr.fn == Fn::Operand && std::cmp_equal(instr.integer, operand);
    for (int& argument : std::span(instr.args).first(info_of(instr.fn).arity)) {
      follows |= varies[argument];
      argument = terms[argument].place;
    }
    terms.push_back({&expr, expr.append(instr)});
    varies.push_back(follows && is_float(instr.type));
  }

  std::vector<std::optional<Term>> gradients(code.size());
  std::optional<Term> total;
  const auto add = [](std::optional<Term>& sum, std::optional<Term> term) {
    if (term) sum = sum ? *sum + *term : *term;
  };
  if (varies.back()) gradients.back() = read(upstream);
  for (size_t place = code.size(); place-- > 0;) {
    const Instr& instr = code[place];
    const std::optional<Term> gradient = gradients[place];
    if (!gradient) continue;
    if (instr.fn == Fn::Operand) add(total, gradient);
    const Term result = place + 1 == code.size() ? read(node) : terms[place];
    for (int i = 0; i < info_of(instr.fn).arity; ++i) {
      if (varies[instr.args[i]])
        add(gradients[instr.args[i]], argument_gradient(instr, i, terms, result, *gradient));
    }
  }
  return total ? map_of_used(expr.ending_at(total->place), operands) : Value();
}

}  // namespace kiln
