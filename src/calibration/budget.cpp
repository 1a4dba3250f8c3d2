#include "calibration/budget.h"

#include <algorithm>
#include <cmath>

#include "calibration/judge.h"
#include "calibration/trials.h"
#include "core/error.h"
#include "core/log.h"
#include "onnx/quantization.h"
#include "ops/ops.h"

namespace kiln::calibration {
namespace {

/// In a model with more layers, neighbours are raised together.
constexpr size_t kMostGroups = 128;
constexpr size_t kMostDropTrials = 24;

struct Group {
  std::vector<std::string> layers;
  double loss_alone = 0;  ///< With every other group raised.
};

using Groups = std::vector<Group>;

Groups grouped(const std::vector<std::string>& layers) {
  Groups groups(std::min(layers.size(), kMostGroups));
  for (size_t i = 0; i < layers.size(); ++i)
    groups[i * groups.size() / layers.size()].layers.push_back(layers[i]);
  return groups;
}

Groups without(Groups groups, size_t index) {
  groups.erase(groups.begin() + static_cast<ptrdiff_t>(index));
  return groups;
}

LayerPrecisions entries_for(const Groups& groups, Precision precision) {
  LayerPrecisions entries;
  for (const Group& group : groups) {
    for (const std::string& layer : group.layers) entries.push_back({layer, precision});
  }
  return entries;
}

/// Chooses which layers to raise to one precision.
class Search {
 public:
  /// `assumed` are overrides that every trial has, besides the source's.
  Search(Source& source, const Judge& judge, Precision precision, LayerPrecisions assumed = {})
      : source_(source), judge_(judge), precision_(precision), assumed_(std::move(assumed)) {}

  double loss_with(const Groups& raised, bool quick = false) const {
    Source trial = judged_trial_of(source_, source_.options.precision);
    LayerPrecisions& entries = trial.options.layer_precisions;
    for (const LayerPrecisions& more : {assumed_, entries_for(raised, precision_)})
      entries.insert(entries.end(), more.begin(), more.end());
    // FP16's rounding would only blur the ranking of INT8 layers.
    if (quick && precision_ == Precision::Fp16) trial.options.imitates_fp16 = false;
    const double loss = judge_.loss(trial, quick);
    log(LogLevel::Debug, "with {} groups of layers in {}, the loss is {:.4g}", raised.size(),
        name_of(precision_), loss);
    return loss;
  }

  /// Raising no group must break the budget, and raising them all must meet it, with the loss `least`. Gives
  /// the loss that remains.
  double raise_fewest(Groups groups, double least, double budget) {
    loss_ = least;
    rank(groups);
    keep_shortest_prefix(groups, budget);
    drop_needless(groups, budget);
    for (const auto& [layers, loss_alone] : groups) {
      const std::string harm = std::isfinite(loss_alone)
                                   ? fmt::format("loses {:.1f}%", 100 * loss_alone)
                                   : "changes an output's shape, or gives NaN or infinity";
      const std::string reason = (layers.size() > 1 ? "with its neighbours, it " : "by itself it ") + harm;
      for (const std::string& layer : layers)
        raise_layer(source_.options, {layer, precision_, RaiseCause::Budget, reason});
    }
    return loss_;
  }

 private:
  void rank(Groups& groups) const {
    for (size_t i = 0; i < groups.size(); ++i) {
      report_progress(source_, "ranking layers", i, groups.size());
      groups[i].loss_alone = loss_with(without(groups, i), true);
    }
    std::ranges::stable_sort(groups, std::greater(), &Group::loss_alone);
  }

  /// Replaces `groups` with `fewer`, if those are enough.
  bool try_with(Groups& groups, Groups fewer, double budget) {
    const double loss = loss_with(fewer);
    if (loss > budget) return false;
    groups = std::move(fewer);
    loss_ = loss;
    return true;
  }

  void keep_shortest_prefix(Groups& groups, double budget) {
    const size_t total = groups.size();
    for (size_t too_few = 0; groups.size() > too_few + 1;) {
      report_progress(source_, "meeting the accuracy budget", total - (groups.size() - too_few), total);
      const size_t count = (too_few + groups.size()) / 2;
      if (!try_with(groups, {groups.begin(), groups.begin() + static_cast<ptrdiff_t>(count)}, budget))
        too_few = count;
    }
  }

  // The last group is what made the prefix enough, so the search starts before it.
  void drop_needless(Groups& groups, double budget) {
    const size_t last = groups.size() - 1;
    const size_t trials = std::min(last, kMostDropTrials);
    for (size_t done = 0; done < trials; ++done) {
      report_progress(source_, "lowering layers again", done, trials);
      try_with(groups, without(groups, last - 1 - done), budget);
    }
  }

  Source& source_;
  const Judge& judge_;
  Precision precision_;
  LayerPrecisions assumed_;
  double loss_ = 0;
};

/// Those that the caller has not asked for.
Groups int8_layers(const Source& source) {
  const LayerPrecisions& overrides = source.options.layer_precisions;
  if (source.options.precision != Precision::Int8) return {};
  std::vector<std::string> names;
  for (const onnx::WeightedLayer& layer :
       onnx::survey_quantization(source.model, source.reading, overrides).layers) {
    if (layer.choice == onnx::WeightedLayer::Int8 && precision_of(layer.label, overrides) == Precision::Default)
      names.push_back(layer.label);
  }
  return grouped(names);
}

Groups fp16_layers(const Source& source) {
  std::set<std::string> seen;
  std::vector<std::string> names;
  for (const Value& node : nodes_at(source, Precision::Fp32)) {
    if (node->label.empty() || is_view(node) || node.as<Concat>() || node.as<Input>()) continue;
    const Precision precision = precision_of(node->label, source.options.layer_precisions);
    if ((precision == Precision::Default || precision == Precision::Fp16) && seen.insert(node->label).second)
      names.push_back(node->label);
  }
  return grouped(names);
}

/// For when FP16 itself breaks the budget, with no layer in INT8. Gives the loss that remains in that case.
double raise_to_fp32(Source& source, const Judge& judge, double loss, float budget) {
  Search search(source, judge, Precision::Fp32, entries_for(int8_layers(source), Precision::Fp16));
  const Groups groups = fp16_layers(source);
  const double least = search.loss_with(groups);
  if (least <= budget) return search.raise_fewest(groups, least, budget);
  fail(ErrorCode::InvalidArgument,
       "the accuracy budget of {} cannot be met: with every layer raised that may be, the loss is still {:.3g} "
       "({}); allow more, or remove the overrides that keep layers in int8",
       budget, std::min(loss, least), judge.measure());
}

double raise_to_meet(Source& source, const Judge& judge, float budget) {
  Search search(source, judge, Precision::Fp16);
  double loss = search.loss_with({});
  if (loss <= budget) return loss;
  Groups groups = int8_layers(source);
  double least = groups.empty() ? loss : search.loss_with(groups);
  if (least > budget) {
    least = raise_to_fp32(source, judge, least, budget);
    groups = int8_layers(source);
    loss = groups.empty() ? least : search.loss_with({});
  }
  return loss <= budget ? loss : search.raise_fewest(groups, least, budget);
}

}  // namespace

void meet_budget(Source& source, const Samples& samples, float budget) {
  const std::unique_ptr<Judge> judge = Judge::make(source, samples);
  const bool had_int8 = !int8_layers(source).empty();
  const double loss = raise_to_meet(source, *judge, budget);
  source.options.calibration.accuracy = {judge->measure(), budget, static_cast<float>(loss)};
  if (had_int8 && int8_layers(source).empty())
    log(LogLevel::Warning, "the accuracy budget of {} took every layer that it could out of INT8", budget);
}

}  // namespace kiln::calibration
