#include "train/operation.h"

#include <fmt/ranges.h>

#include "core/error.h"
#include "graph/graph.h"
#include "train/realize.h"
#include "train/record.h"
#include "train/trace.h"

namespace kiln::train {
namespace {

Site& common_site(std::string_view name, const Variables& operands) {
  Site& site = operands.at(0).site();
  for (const Variable& operand : operands) {
    if (&operand.site() != &site) {
      fail(ErrorCode::InvalidArgument,
           "{} needs its operands on one device, but has {} and {}; move one of them", name, operands[0].text(),
           operand.text());
    }
  }
  return site;
}

std::string listed(const Variables& operands) {
  constexpr size_t kMostListed = 6;
  std::vector<std::string> texts;
  for (const Variable& operand : std::span(operands).first(std::min(operands.size(), kMostListed)))
    texts.push_back(fmt::format("{} {}", operand.dtype(), to_text(operand.type().shape)));
  return fmt::format("{}{}", fmt::join(texts, ", "), operands.size() > kMostListed ? " and more" : "");
}

/// Labels the new nodes, and checks what their shape rules could not prove.
void add_to_trace(const Trace& trace, const Values& roots, std::string_view name) {
  for (const Value& node : topological_order(roots)) {
    if (node->label.empty()) node->label = name;
    check_guards(node->guards, trace.example());
  }
}

}  // namespace

Modes& modes() {
  thread_local Modes own;
  return own;
}

Variables operate_all(std::string_view name, const Variables& operands, const Definition& define) {
  Record::Operation operation{std::string(name), &common_site(name, operands)};
  Site& site = *operation.site;
  for (const Variable& operand : operands) {
    operation.operands.push_back(operand.content());
    operation.stand_ins.push_back(
        stand_in(static_cast<int>(operation.stand_ins.size()), operation.operands.back()));
    operation.origins.push_back(modes().no_grad ? nullptr : operand.origin());
  }

  Values roots;
  std::vector<Content> contents;
  try {
    roots = define(operation.stand_ins);
    if (const Trace* trace = Trace::current()) add_to_trace(*trace, roots, name);
    contents = realize(site, roots, operation.operands);
  } catch (const Error& error) {
    fail(error.code() == ErrorCode::InvalidModel ? ErrorCode::InvalidArgument : error.code(), "{} of {}: {}",
         name, listed(operands), error.what());
  }

  Variables results;
  for (size_t i = 0; i < roots.size(); ++i) {
    if (modes().anomalies && holds_nan(site, contents[i])) {
      const auto is_tainted = [&](const Content& operand) { return holds_nan(site, operand); };
      fail(ErrorCode::InvalidArgument, "{} of {} gave NaN{}", name, listed(operands),
           std::ranges::any_of(operation.operands, is_tainted) ? ", which an operand already held" : "");
    }
    operation.root = roots[i];
    operation.result = contents[i];
    const bool may_vary = is_float(roots[i].dtype()) && !modes().no_grad;
    results.emplace_back(site, contents[i], may_vary ? Record::of(operation) : nullptr);
  }
  return results;
}

Variable operate(std::string_view name, const Variables& operands,
                 const std::function<Value(const Values&)>& define) {
  return operate_all(name, operands, [&](const Values& stand_ins) { return Values{define(stand_ins)}; })[0];
}

Variable transfer(const Variable& x, Site& site) {
  if (&x.site() == &site) return x;
  const std::shared_ptr<Record> origin = modes().no_grad ? nullptr : x.origin();
  if (const Trace* trace = Trace::current(); trace && (origin || &x.site() == &trace->site()))
    fail(ErrorCode::InvalidArgument, "cannot copy {} to {} inside {}", x.text(), site.info.text(),
         trace->purpose());
  return {site, Array::upload(site, x.read()),
          Record::of({.name = "to", .site = &x.site(), .origins = {origin}})};
}

}  // namespace kiln::train
