#include "train/tape.h"

#include <map>
#include <ranges>
#include <set>

#include "core/error.h"
#include "ops/gradient.h"
#include "ops/ops.h"
#include "train/functions.h"
#include "train/operation.h"
#include "train/realize.h"
#include "train/record.h"
#include "train/trace.h"

namespace kiln::train {
namespace {

/// One walk back from a result.
class Walk {
 public:
  /// `is_source` picks the records whose gradients are wanted.
  Walk(const Variable& result, const std::function<bool(const Record&)>& is_source) : last_(result.origin()) {
    if (!last_) {
      fail(ErrorCode::InvalidArgument,
           "{} has no gradient: nothing that it came from requires one, it was computed with gradients off, "
           "or it is itself a gradient",
           result.text());
    }
    for (std::vector pending{last_}; !pending.empty();) {
      const std::shared_ptr<Record> record = std::move(pending.back());
      pending.pop_back();
      if (!record || stops_.contains(record->number)) continue;
      const Stop& stop = stops_[record->number] = {record, record->operation(), is_source(*record)};
      if (stop.operation) {
        pending.insert(pending.end(), stop.operation->origins.begin(), stop.operation->origins.end());
      } else if (!record->is_leaf) {
        fail(ErrorCode::InvalidArgument,
             "an earlier gradient freed part of the history of {}; keep the history there, or detach what is "
             "carried over from it",
             result.text());
      }
    }
    for (Stop& stop : std::views::values(stops_)) {
      const auto leads_on = [&](const std::shared_ptr<Record>& origin) { return is_needed(origin); };
      stop.is_needed =
          stop.is_source || (stop.operation && std::ranges::any_of(stop.operation->origins, leads_on));
    }
  }

  /// The gradient of each source that it reaches.
  std::map<std::shared_ptr<Record>, Variable> run(const Variable& seed, bool keep_history) {
    const NoGrad no_grad;
    std::map<std::shared_ptr<Record>, Variable> found;
    stops_.at(last_->number).gradient = seed;
    for (Stop& stop : std::views::reverse(std::views::values(stops_))) {
      const Variable gradient = std::exchange(stop.gradient, {});
      const std::shared_ptr<const Record::Operation> operation = std::move(stop.operation);
      if (gradient && stop.is_source) found[stop.record] = gradient;
      if (gradient && operation) pass_back(*operation, gradient);
      if (stop.is_needed && !keep_history) stop.record->spend();
    }
    return found;
  }

 private:
  struct Stop {
    std::shared_ptr<Record> record;
    std::shared_ptr<const Record::Operation> operation;
    bool is_source = false;
    bool is_needed = false;
    Variable gradient;
  };

  bool is_needed(const std::shared_ptr<Record>& record) const {
    return record && stops_.at(record->number).is_needed;
  }

  void add(const Record& record, const Variable& term) {
    Variable& sum = stops_.at(record.number).gradient;
    sum = sum ? call("add", {sum, term}) : term;
  }

  void pass_back(const Record::Operation& operation, const Variable& gradient) {
    Site& site = *operation.site;
    if (!operation.root) return add(*operation.origins[0], transfer(gradient, site));
    std::vector<Content> known = operation.operands;
    known.push_back(gradient.content());
    known.push_back(operation.result);
    const auto count = static_cast<int>(known.size());

    Values sources;
    std::vector<const Record*> origins;
    for (size_t i = 0; i < operation.origins.size(); ++i) {
      if (!is_needed(operation.origins[i])) continue;
      sources.push_back(operation.stand_ins[i]);
      origins.push_back(operation.origins[i].get());
    }
    const Value root = fused({operation.root})[0];
    Values terms = kiln::gradients(root, stand_in(count - 2, known[count - 2]), sources);
    for (size_t i = terms.size(); i-- > 0;) {
      if (!terms[i]) origins.erase(origins.begin() + static_cast<ptrdiff_t>(i));
    }
    std::erase(terms, Value());
    if (!root.as<Input>()) terms = substituted(terms, {{root, stand_in(count - 1, known.back())}});
    for (const Value& node : Trace::current() != nullptr ? topological_order(terms) : Values()) {
      if (node->label.empty()) node->label = operation.name + "'s gradient";
    }

    const std::vector<Content> contents = realize(site, terms, known);
    for (size_t i = 0; i < contents.size(); ++i) {
      if (modes().anomalies && holds_nan(site, contents[i]))
        fail(ErrorCode::InvalidArgument, "the gradient of {} gave NaN, for an operand of {}", operation.name,
             to_text(terms[i].shape()));
      add(*origins[i], {site, contents[i]});
    }
  }

  std::shared_ptr<Record> last_;
  std::map<uint64_t, Stop> stops_;  ///< By number, so each comes after its origins.
};

Variable checked_seed(const Variable& result, const Variable& seed) {
  if (!seed) {
    if (element_count(result.type().shape) != 1)
      fail(ErrorCode::InvalidArgument,
           "a gradient needs one number, such as a sum or a mean, or else a seed; but this is {}",
           result.text());
    const NoGrad no_grad;
    return operate("seed", {result},
                   [](const Values& x) { return ops::expand(ops::number(1, x[0].dtype()), x[0].shape()); });
  }
  if (seed.text() != result.text())
    fail(ErrorCode::InvalidArgument, "the seed of a gradient must be {}, but is {}", result.text(),
         seed.text());
  return seed.detached();
}

}  // namespace

Variables gradients(const Variable& result, const Variables& sources, const Variable& seed, bool keep_history) {
  std::set<const Record*> wanted;
  for (const Variable& source : sources) {
    if (!source.requires_grad())
      fail(ErrorCode::InvalidArgument, "the source {} requires no gradient", source.text());
    wanted.insert(source.origin().get());
  }
  auto found = Walk(result, [&](const Record& record) {
                 return wanted.contains(&record);
               }).run(checked_seed(result, seed), keep_history);
  Variables listed;
  for (const Variable& source : sources) listed.push_back(found[source.origin()]);
  return listed;
}

void backward(const Variable& result, const Variable& seed, bool keep_history) {
  if (const Trace* trace = Trace::current())
    fail(ErrorCode::InvalidArgument, "cannot run backward inside {}; return the loss instead",
         trace->purpose());
  std::vector<std::pair<Variable, Variable>> sums;
  Walk walk(result, [](const Record& record) { return record.is_leaf; });
  for (const auto& [record, gradient] : walk.run(checked_seed(result, seed), keep_history)) {
    const Variable leaf = record->leaf();
    if (!leaf || leaf.origin() != record) continue;
    const Variable there = transfer(gradient, leaf.site()), earlier = leaf.grad();
    sums.emplace_back(leaf, earlier ? call("add", {earlier, there}) : there);
  }
  for (const auto& [leaf, sum] : sums) leaf.set_grad(sum);
}

}  // namespace kiln::train
