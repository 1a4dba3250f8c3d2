#include "calibration/ranges.h"

#include <algorithm>
#include <cmath>

#include "calibration/histogram.h"
#include "calibration/trials.h"
#include "core/error.h"
#include "core/thread_pool.h"

namespace kiln::calibration {
namespace {

struct Extremes {
  ValueRange range;
  bool has_nan = false;
  bool has_infinity = false;

  void add(std::span<const float> values) {
    auto [low, high] = range;
    for (const float value : values) {
      if (std::isfinite(value)) {
        low = std::min(low, value);
        high = std::max(high, value);
      } else {
        (std::isnan(value) ? has_nan : has_infinity) = true;
      }
    }
    range = {low, high};
  }
};

Tensor as_floats(const TensorView& view) {
  if (view.dtype == DType::F32) return {view.dtype, view.shape, view.data, nullptr};
  if (!is_float(view.dtype)) return {};
  Tensor floats(DType::F32, view.shape);
  copy(view, floats.view());
  return floats;
}

void for_each_index(size_t count, const std::function<void(size_t)>& body) {
  parallel_for(static_cast<int64_t>(count), 1, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) body(i);
  });
}

ValueRange clipped(ValueRange range, const Histogram& histogram, const Options& options) {
  const float limit = options.method == Method::Percentile
                          ? histogram.percentile(options.percent_kept())
                          : histogram.least_divergent(range.low < 0 ? 128 : 256);
  return {std::max(range.low, -limit), std::min(range.high, limit)};
}

}  // namespace

Observer::Observer(const Source& source, const Samples& samples, std::span<const Probe> probes,
                   std::span<const std::string> quantized)
    : source_(source), samples_(samples), quantized_(quantized.begin(), quantized.end()) {
  Source trial = trial_of(source, Precision::Fp32);
  const Signature signature(trial.import());
  samples.with_inputs(0, [&](std::span<const NamedInput> inputs) {
    signature.bind(inputs);
    for (const NamedInput& input : inputs) trial.options.shapes.push_back({input.name, input.shape});
  });
  std::set<std::string> seen;
  const auto add = [&](const std::string& tensor) {
    if (seen.insert(tensor).second) tensors_.push_back(tensor);
  };
  for (const PortInfo& input : signature.inputs) add(input.name);
  for (const Probe& probe : probes) add(probe.tensor);
  std::ranges::for_each(quantized, add);
  engine_ = load_with_probes(trial, {tensors_.begin() + std::ssize(signature.inputs), tensors_.end()});
}

void Observer::observe(std::string_view stage, const Look& look, const std::function<void()>& after) const {
  for (size_t sample = 0; sample < samples_.size(); ++sample) {
    report_progress(source_, stage, sample, samples_.size());
    samples_.with_inputs(sample, [&](std::span<const NamedInput> inputs) {
      std::vector<TensorView> views = engine_->signature().bind(inputs).inputs;
      const std::vector<Tensor> outputs = engine_->run(inputs);
      for (const Tensor& output : std::span(outputs).last(tensors_.size() - views.size()))
        views.push_back(output.view());
      for_each_index(views.size(), [&](size_t i) { look(i, as_floats(views[i]).elements<const float>()); });
      if (after) after();
    });
  }
  report_progress(source_, stage, samples_.size(), samples_.size());
}

TensorRanges Observer::extremes() const {
  std::vector<Extremes> found(tensors_.size());
  const auto check = [&] {
    for (size_t i = 0; i < found.size(); ++i) {
      const bool is_input = i < engine_->signature().inputs.size();
      const bool needs_range = quantized_.contains(tensors_[i]);
      if (!(found[i].has_nan && (is_input || needs_range)) && !(found[i].has_infinity && needs_range)) continue;
      fail(ErrorCode::InvalidArgument, "the {} '{}' holds {}{}", is_input ? "input" : "tensor", tensors_[i],
           found[i].has_nan ? "NaN" : "an infinity", is_input ? "" : ", even in FP32");
    }
  };
  observe("calibrating", [&](size_t i, std::span<const float> values) { found[i].add(values); }, check);
  TensorRanges ranges;
  for (size_t i = 0; i < found.size(); ++i) ranges[tensors_[i]] = found[i].range;
  return ranges;
}

TensorRanges Observer::ranges(const TensorRanges& extremes, const Options& options) const {
  TensorRanges ranges;
  for (const std::string& tensor : quantized_) ranges[tensor] = extremes.at(tensor);
  if (options.method == Method::MinMax) return ranges;

  std::vector<std::optional<Histogram>> histograms(tensors_.size());
  for (size_t i = 0; i < tensors_.size(); ++i) {
    const auto [low, high] = extremes.at(tensors_[i]);
    if (quantized_.contains(tensors_[i])) histograms[i].emplace(std::max(-low, high));
  }
  const auto count = [&](size_t i, std::span<const float> values) {
    if (histograms[i]) histograms[i]->add(values);
  };
  observe("making histograms", count, {});
  for_each_index(tensors_.size(), [&](size_t i) {
    if (histograms[i]) ranges.at(tensors_[i]) = clipped(extremes.at(tensors_[i]), *histograms[i], options);
  });
  return ranges;
}

}  // namespace kiln::calibration
