#include "core/dim.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "core/error.h"

namespace kiln {
namespace {

// Bounds the work that one expression can cause, however deep the model.
constexpr size_t kLongestText = 4096;
constexpr size_t kMostTerms = 256;
constexpr int kMostOpenedQuotients = 16;

[[noreturn]] void overflow() { fail(ErrorCode::InvalidArgument, "a size does not fit in 64 bits"); }

int64_t checked_add(int64_t a, int64_t b) {
  int64_t sum = 0;
  if (__builtin_add_overflow(a, b, &sum)) overflow();
  return sum;
}

int64_t checked_mul(int64_t a, int64_t b) {
  int64_t product = 0;
  if (__builtin_mul_overflow(a, b, &product)) overflow();
  return product;
}

int64_t floor_quotient(int64_t a, int64_t b) {
  if (b == 0) fail(ErrorCode::InvalidArgument, "a size is divided by zero");
  if (b == -1) return checked_mul(a, -1);
  return a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0);
}

struct Interval {
  double low;
  double high;
};

Interval exactly(double value) { return {value, value}; }
Interval operator+(Interval a, Interval b) { return {a.low + b.low, a.high + b.high}; }

Interval operator*(Interval a, Interval b) {
  const auto [low, high] = std::minmax({a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high});
  return {std::max(low, -1e100), std::min(high, 1e100)};
}

}  // namespace

struct Dim::Atom {
  enum Kind { Symbol, FloorDiv, Min, Max };
  Kind kind;
  int number;
  Dim a;
  Dim b;
  Interval range;
  std::string key;  // Canonical, so it orders and identifies atoms.
  std::string text;
};

struct Dim::Term {
  int64_t coefficient;
  std::vector<std::shared_ptr<const Atom>> atoms;  // Sorted by key.
};

struct Dim::Algebra {
  using AtomPointer = std::shared_ptr<const Atom>;

  static bool before(const AtomPointer& a, const AtomPointer& b) { return a->key < b->key; }
  static bool term_before(const Term& a, const Term& b) {
    return std::ranges::lexicographical_compare(a.atoms, b.atoms, before);
  }
  static bool alike(const Term& a, const Term& b) { return !term_before(a, b) && !term_before(b, a); }

  // The constant becomes a term with no atoms.
  static std::vector<Term> terms(const Dim& dim) {
    std::vector<Term> all = dim.terms_ ? *dim.terms_ : std::vector<Term>{};
    if (dim.constant_ != 0) all.push_back({dim.constant_, {}});
    return all;
  }

  static Dim sum(std::vector<Term> parts) {
    std::ranges::sort(parts, term_before);
    Dim result;
    std::vector<Term> merged;
    for (Term& part : parts) {
      if (part.atoms.empty()) {
        result.constant_ = checked_add(result.constant_, part.coefficient);
      } else if (!merged.empty() && alike(merged.back(), part)) {
        merged.back().coefficient = checked_add(merged.back().coefficient, part.coefficient);
      } else {
        merged.push_back(std::move(part));
      }
    }
    std::erase_if(merged, [](const Term& term) { return term.coefficient == 0; });
    if (merged.size() > kMostTerms) too_complex();
    if (!merged.empty()) result.terms_ = std::make_shared<const std::vector<Term>>(std::move(merged));
    return result;
  }

  [[noreturn]] static void too_complex() {
    fail(ErrorCode::Unsupported, "a dynamic size's formula is too long; export the model with fixed sizes");
  }

  static Dim of(Atom atom) {
    // A kernel divides a product of several sizes into blocks.
    const bool counts_blocks = atom.kind == Atom::FloorDiv && atom.b.is_constant();
    if (atom.key.size() > kLongestText * (counts_blocks ? 4 : 1)) too_complex();
    return sum({{1, {std::make_shared<const Atom>(std::move(atom))}}});
  }

  static std::string print(const Dim& dim, std::string Atom::* field) {
    if (dim.is_constant()) return std::to_string(dim.constant_);
    std::string out;
    for (const Term& term : terms(dim)) {
      std::string factors = std::to_string(term.coefficient).substr(term.coefficient < 0 ? 1 : 0);
      if (factors == "1" && !term.atoms.empty()) factors.clear();
      for (const AtomPointer& atom : term.atoms) factors += (factors.empty() ? "" : "*") + (*atom).*field;
      if (term.coefficient < 0) out += out.empty() ? "-" : " - ";
      if (term.coefficient > 0 && !out.empty()) out += " + ";
      out += factors;
    }
    return out;
  }

  static Dim call(Atom::Kind kind, const Dim& a, const Dim& b, Interval bounds) {
    const char* name = kind == Atom::FloorDiv ? "floordiv" : kind == Atom::Min ? "min" : "max";
    const auto spell = [&](std::string Atom::* field) {
      return fmt::format("{}({}, {})", name, print(a, field), print(b, field));
    };
    return of({kind, 0, a, b, bounds, spell(&Atom::key), spell(&Atom::text)});
  }

  static Interval range(const Term& term) {
    Interval product = exactly(static_cast<double>(term.coefficient));
    for (const AtomPointer& atom : term.atoms) product = product * atom->range;
    return product;
  }

  static Interval range(const Dim& dim) {
    Interval total{0, 0};
    for (const Term& term : terms(dim)) total = total + range(term);
    if (!dim.terms_ || dim.terms_->size() < 2 || std::ranges::none_of(*dim.terms_, is_lone_quotient))
      return total;
    const Interval relaxed = relaxed_range(dim);
    return {std::max(total.low, relaxed.low), std::min(total.high, relaxed.high)};
  }

  static bool is_quotient(const Atom& atom) { return atom.kind == Atom::FloorDiv && atom.b.is_constant(); }
  static bool is_lone_quotient(const Term& term) {
    return term.atoms.size() == 1 && is_quotient(*term.atoms[0]);
  }

  // An atom comes before those that it holds, whose keys are shorter.
  struct OutermostFirst {
    bool operator()(const AtomPointer& a, const AtomPointer& b) const {
      return a->key.size() != b->key.size() ? a->key.size() > b->key.size() : before(a, b);
    }
  };

  // Writes floordiv(a, b) as a / b less a fraction, so that terms cancel: x - floordiv(x, 2) is not negative.
  static Interval relaxed_range(const Dim& dim) {
    std::map<AtomPointer, double, OutermostFirst> weights;
    Interval total{0, 0};
    double magnitude = 0;
    const auto add = [&](const Dim& part, double scale) {
      for (const Term& term : terms(part)) {
        const Interval bounds = range(term) * exactly(scale);
        magnitude +=
            std::max(-bounds.low, bounds.high) + std::abs(scale * static_cast<double>(term.coefficient));
        if (term.atoms.size() == 1) {
          weights[term.atoms[0]] += scale * static_cast<double>(term.coefficient);
        } else {
          total = total + bounds;
        }
      }
    };
    add(dim, 1);
    for (int opened = 0; !weights.empty(); weights.erase(weights.begin())) {
      const auto& [atom, weight] = *weights.begin();
      if (is_quotient(*atom) && opened++ < kMostOpenedQuotients) {
        const auto divisor = static_cast<double>(atom->b.constant_);
        total = total + Interval{1 / divisor - 1, 0} * exactly(weight);
        add(atom->a, weight / divisor);
      } else {
        total = total + atom->range * exactly(weight);
      }
    }
    const double rounding = magnitude * 1e-12;
    return {std::ceil(total.low - rounding), std::floor(total.high + rounding)};
  }

  static int64_t value(const Atom& atom, const Bindings& bindings) {
    if (atom.kind == Atom::Symbol) {
      if (static_cast<size_t>(atom.number) < bindings.size()) return bindings[atom.number];
      fail(ErrorCode::Internal, "the size '{}' has no value", atom.text);
    }
    const int64_t a = atom.a.evaluate(bindings);
    const int64_t b = atom.b.evaluate(bindings);
    if (atom.kind == Atom::FloorDiv) return floor_quotient(a, b);
    return atom.kind == Atom::Min ? std::min(a, b) : std::max(a, b);
  }

  static std::optional<Term> divide(const Term& a, const Term& b) {
    const int64_t quotient = floor_quotient(a.coefficient, b.coefficient);
    if (checked_mul(quotient, b.coefficient) != a.coefficient) return std::nullopt;
    if (!std::ranges::includes(a.atoms, b.atoms, before)) return std::nullopt;
    Term result{quotient, {}};
    std::ranges::set_difference(a.atoms, b.atoms, std::back_inserter(result.atoms), before);
    return result;
  }

  // Long division by the divisor's term of highest degree; nothing if it leaves a remainder.
  static std::optional<Dim> divide_exactly(Dim rest, const Dim& divisor) {
    const auto leading = [](const Dim& dim) {
      return std::ranges::max(terms(dim), [](const Term& a, const Term& b) {
        return a.atoms.size() != b.atoms.size() ? a.atoms.size() < b.atoms.size() : term_before(a, b);
      });
    };
    Dim quotient;
    for (size_t round = 0; round < kMostTerms && rest != 0; ++round) {
      const std::optional<Term> part = divide(leading(rest), leading(divisor));
      if (!part) return std::nullopt;
      quotient = quotient + sum({*part});
      rest = rest - sum({*part}) * divisor;
    }
    return rest == 0 ? std::optional(quotient) : std::nullopt;
  }

  static Dim divide_by_constant(const Dim& dim, int64_t divisor) {
    std::vector<Term> whole{{floor_quotient(dim.constant_, divisor), {}}};
    const int64_t rest = dim.constant_ % divisor;
    const int64_t remainder = rest < 0 ? rest + divisor : rest;
    std::vector<Term> inside;
    int64_t common = divisor;
    for (const Term& term : *dim.terms_) {
      if (term.coefficient % divisor == 0) {
        whole.push_back({term.coefficient / divisor, term.atoms});
      } else {
        inside.push_back(term);
        common = std::gcd(common, term.coefficient % divisor);
      }
    }
    if (inside.empty()) return sum(whole);
    for (Term& term : inside) term.coefficient /= common;
    return sum(whole) + irreducible_quotient(sum(inside) + remainder / common, divisor / common);
  }

  static Dim irreducible_quotient(const Dim& dim, int64_t divisor) {
    // Repeated downsampling collapses into one division.
    const Term& first = dim.terms_->front();
    if (dim.terms_->size() == 1 && first.coefficient == 1 && first.atoms.size() == 1) {
      const Atom& inner = *first.atoms[0];
      if (is_quotient(inner)) return floor_div(inner.a + inner.b * dim.constant_, inner.b * divisor);
    }
    const Interval bounds = range(dim);
    const auto scale = static_cast<double>(divisor);
    return call(Atom::FloorDiv, dim, divisor,
                {std::floor(bounds.low / scale), std::floor(bounds.high / scale)});
  }

  static Dim extreme(Atom::Kind kind, const Dim& a, const Dim& b) {
    const bool smaller = kind == Atom::Min;
    const Interval x = range(a);
    const Interval y = range(b);
    // Tried first, because a - b overflows for the huge constants that stand for "no limit".
    if (x.high <= y.low) return smaller ? a : b;
    if (y.high <= x.low) return smaller ? b : a;
    const Interval difference = range(a - b);
    if (difference.high <= 0) return smaller ? a : b;
    if (difference.low >= 0) return smaller ? b : a;
    const Interval bounds = smaller ? Interval{std::min(x.low, y.low), std::min(x.high, y.high)}
                                    : Interval{std::max(x.low, y.low), std::max(x.high, y.high)};
    return print(a, &Atom::key) < print(b, &Atom::key) ? call(kind, a, b, bounds) : call(kind, b, a, bounds);
  }
};

Dim Dim::symbol(int number, const std::string& name, int64_t lowest) {
  const Interval range{static_cast<double>(lowest), kLargestSymbol};
  return Algebra::of({Atom::Symbol, number, 0, 0, range, fmt::format("#{}", number), name});
}

int64_t Dim::constant() const {
  if (terms_) fail(ErrorCode::Unsupported, "the size {} must be fixed, but it is dynamic", text());
  return constant_;
}

int64_t Dim::evaluate(const Bindings& bindings) const {
  int64_t total = constant_;
  if (!terms_) return total;
  for (const Term& term : *terms_) {
    int64_t product = term.coefficient;
    for (const auto& atom : term.atoms) product = checked_mul(product, Algebra::value(*atom, bindings));
    total = checked_add(total, product);
  }
  return total;
}

bool Dim::divisible_by(int64_t factor) const {
  const auto divides = [&](const Term& term) { return term.coefficient % factor == 0; };
  return constant_ % factor == 0 && (!terms_ || std::ranges::all_of(*terms_, divides));
}

double Dim::lowest() const { return Algebra::range(*this).low; }
double Dim::highest() const { return Algebra::range(*this).high; }
std::string Dim::text() const { return Algebra::print(*this, &Atom::text); }

void Dim::list_symbols(std::vector<int>& numbers) const {
  if (!terms_) return;
  for (const Term& term : *terms_) {
    for (const auto& atom : term.atoms) {
      if (atom->kind == Atom::Symbol) numbers.push_back(atom->number);
      atom->a.list_symbols(numbers);
      atom->b.list_symbols(numbers);
    }
  }
}

bool operator==(const Dim& a, const Dim& b) {
  if (a.constant_ != b.constant_) return false;
  if (a.terms_ == b.terms_) return true;
  return a.terms_ && b.terms_ && std::ranges::equal(*a.terms_, *b.terms_, [](const auto& x, const auto& y) {
           return x.coefficient == y.coefficient && Dim::Algebra::alike(x, y);
         });
}

Dim operator+(const Dim& a, const Dim& b) {
  if (a.is_constant() || b.is_constant()) {
    Dim result = a.is_constant() ? b : a;
    result.constant_ = checked_add(a.constant_, b.constant_);
    return result;
  }
  std::vector<Dim::Term> parts = Dim::Algebra::terms(a);
  std::ranges::copy(Dim::Algebra::terms(b), std::back_inserter(parts));
  return Dim::Algebra::sum(std::move(parts));
}

Dim operator*(const Dim& a, const Dim& b) {
  if (a.is_constant() && b.is_constant()) return checked_mul(a.constant_, b.constant_);
  if (a.terms_ && b.terms_ && a.terms_->size() * b.terms_->size() > kMostTerms) Dim::Algebra::too_complex();
  std::vector<Dim::Term> parts;
  for (const Dim::Term& x : Dim::Algebra::terms(a)) {
    for (const Dim::Term& y : Dim::Algebra::terms(b)) {
      if (x.atoms.size() + y.atoms.size() > kMostTerms) Dim::Algebra::too_complex();
      Dim::Term& product = parts.emplace_back(Dim::Term{checked_mul(x.coefficient, y.coefficient), {}});
      std::ranges::merge(x.atoms, y.atoms, std::back_inserter(product.atoms), Dim::Algebra::before);
    }
  }
  return Dim::Algebra::sum(std::move(parts));
}

Dim floor_div(const Dim& a, const Dim& b) {
  if (b.is_constant()) {
    if (a.is_constant() || b.constant_ == 0) return floor_quotient(a.constant_, b.constant_);
    return b.constant_ < 0 ? floor_div(-a, -b) : Dim::Algebra::divide_by_constant(a, b.constant_);
  }
  if (const std::optional<Dim> exact = Dim::Algebra::divide_exactly(a, b)) return *exact;
  const double reach = std::max(std::abs(a.lowest()), std::abs(a.highest()));
  return Dim::Algebra::call(Dim::Atom::FloorDiv, a, b,
                            {a.lowest() >= 0 && b.lowest() >= 0 ? 0 : -reach, reach});
}

Dim min(const Dim& a, const Dim& b) {
  if (a.is_constant() && b.is_constant()) return std::min(a.constant_, b.constant_);
  return Dim::Algebra::extreme(Dim::Atom::Min, a, b);
}

Dim max(const Dim& a, const Dim& b) {
  if (a.is_constant() && b.is_constant()) return std::max(a.constant_, b.constant_);
  return Dim::Algebra::extreme(Dim::Atom::Max, a, b);
}

}  // namespace kiln
