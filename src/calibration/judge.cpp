#include "calibration/judge.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "calibration/trials.h"
#include "core/log.h"
#include "ops/custom.h"
#include "vision/agreement.h"
#include "vision/predictor.h"

namespace kiln::calibration {
namespace {

using vision::Agreement;
using vision::Prediction;
using vision::Predictor;

constexpr size_t kMostJudged = 64;
constexpr size_t kMostGlanced = 8;

/// At most `most` places, spread evenly over `count`.
std::vector<size_t> evenly(size_t count, size_t most) {
  std::vector<size_t> places(std::min(count, most));
  for (size_t i = 0; i < places.size(); ++i) places[i] = i * count / places.size();
  return places;
}

/// FP32's result for one sample.
template <class Result>
struct Reference {
  size_t sample = 0;
  Result result;
};

template <class Result, class Run>
std::vector<Reference<Result>> references_of(const Source& source, const Samples& samples, size_t most,
                                             const Run& run) {
  const std::vector<size_t> chosen = evenly(samples.size(), most);
  std::vector<Reference<Result>> references;
  for (const size_t sample : chosen) {
    report_progress(source, "running in FP32", references.size(), chosen.size());
    references.push_back({sample, run(sample)});
  }
  return references;
}

class OutputJudge final : public Judge {
 public:
  OutputJudge(const Source& source, const Samples& samples, size_t most) : samples_(samples) {
    const auto engine = Engine::load(judged_trial_of(source, Precision::Fp32));
    references_ =
        references_of<Outputs>(source, samples, most, [&](size_t sample) { return run(*engine, sample); });
    for (size_t i = 0; i < engine->signature().outputs.size(); ++i) spreads_.push_back(spread_of(i));
  }

  std::string measure() const override { return "relative output error"; }

  double loss(const Source& trial, bool quick) const override {
    const auto engine = Engine::load(trial);
    std::vector<vision::TensorError> errors(engine->signature().outputs.size());
    for (const size_t place : evenly(references_.size(), quick ? kMostGlanced : kMostJudged)) {
      const Outputs outputs = run(*engine, references_[place].sample);
      for (size_t i = 0; i < errors.size(); ++i)
        errors[i] += vision::error_between(references_[place].result[i], outputs[i]);
    }
    double worst = 0;
    for (size_t i = 0; i < errors.size(); ++i) {
      if (!errors[i].is_finite()) return std::numeric_limits<double>::infinity();
      worst = std::max(worst, errors[i].relative() / spreads_[i]);
    }
    return worst;
  }

 private:
  using Outputs = std::vector<Tensor>;

  /// An output's standard deviation over its root mean square, or 1 if it is constant. An offset, such as
  /// logits often have, says nothing and must not make the error look small.
  double spread_of(size_t output) const {
    double count = 0;
    double sum = 0;
    double squares = 0;
    for (const Reference<Outputs>& reference : references_) {
      for (const double value : reference.result[output].to_reals()) {
        if (!std::isfinite(value)) continue;
        count += 1;
        sum += value;
        squares += value * value;
      }
    }
    const double share = squares > 0 ? 1 - sum * sum / (count * squares) : 0;
    return share > 1e-9 ? std::sqrt(share) : 1;
  }

  Outputs run(const Engine& engine, size_t sample) const {
    Outputs outputs;
    samples_.with_inputs(sample, [&](std::span<const NamedInput> inputs) { outputs = engine.run(inputs); });
    return outputs;
  }

  const Samples& samples_;
  std::vector<Reference<Outputs>> references_;
  std::vector<double> spreads_;
};

class TaskJudge final : public Judge {
 public:
  TaskJudge(const Source& source, const Samples& samples, vision::PredictorOptions options, size_t most)
      : samples_(samples), options_(std::move(options)) {
    const auto predictor = Predictor::load(judged_trial_of(source, Precision::Fp32), options_);
    task_ = predictor->task();
    match_ = {.confidence = task_ == vision::Task::Classify ? 0.5F : predictor->usual_confidence(),
              .iou = 0.5F};
    references_ = references_of<Prediction>(source, samples, most,
                                            [&](size_t sample) { return run(*predictor, sample); });
    for (size_t i = 0; i < references_.size(); ++i) {
      if (shows_something(references_[i].result)) telling_.push_back(i);
    }
  }

  bool has_evidence() const { return !telling_.empty(); }

  std::string measure() const override {
    return task_ == vision::Task::Classify   ? "class agreement"
           : task_ == vision::Task::Semantic ? "pixel agreement"
                                             : "detection agreement";
  }

  double loss(const Source& trial, bool quick) const override {
    const auto predictor = Predictor::load(trial, options_);
    Agreement all;
    double score_shifts = 0;
    double scored = 0;
    for (const size_t place :
         evenly(quick ? telling_.size() : references_.size(), quick ? kMostGlanced : kMostJudged)) {
      const auto& [sample, wanted] = references_[quick ? telling_[place] : place];
      const Agreement one = agreement_between(wanted, run(*predictor, sample), match_);
      all += one;
      score_shifts += one.largest_score_difference;
      scored += task_ == vision::Task::Classify || one.box_iou.count > 0 ? 1 : 0;
    }
    const double found = std::min(all.score(), all.miou().value_or(1));
    const double kept = found * all.box_iou.value().value_or(1) * (1 - score_shifts / std::max(scored, 1.0));
    return std::isnan(kept) ? 1 : 1 - kept;
  }

 private:
  Prediction run(const Predictor& predictor, size_t sample) const {
    vision::PredictOptions options;
    if (predictor.usual_confidence() > 0) options.confidence = vision::lenient_confidence(match_.confidence);
    Prediction prediction;
    samples_.with_picture(sample, [&](const vision::ImageView& picture) {
      prediction = std::move(predictor.predict({&picture, 1}, options)[0]);
    });
    return prediction;
  }

  bool shows_something(const Prediction& prediction) const {
    const Agreement own = agreement_between(prediction, prediction, match_);
    return !prediction.classes.empty() || own.reference_boxes > 0 || own.pixels.size() > 1;
  }

  const Samples& samples_;
  vision::PredictorOptions options_;
  vision::Task task_ = vision::Task::Auto;
  vision::MatchOptions match_;
  std::vector<Reference<Prediction>> references_;
  std::vector<size_t> telling_;  ///< The references that show something.
};

std::unique_ptr<Judge> judge_of_task(const Source& source, const Samples& samples, size_t most) {
  std::optional<vision::PredictorOptions> options = samples.predictor();
  if (!options) return nullptr;
  options->batch = 0;
  auto judge = std::make_unique<TaskJudge>(source, samples, *std::move(options), most);
  if (!judge->has_evidence()) return nullptr;
  return judge;
}

}  // namespace

std::unique_ptr<Judge> Judge::make(const Source& source, const Samples& samples) {
  if (std::unique_ptr<Judge> judge = judge_of_task(source, samples, kMostJudged)) return judge;
  if (samples.predictor()) {
    log(LogLevel::Warning,
        "the model finds nothing in the calibration images, so the accuracy budget limits the relative error "
        "of "
        "its outputs; check the preprocessing, and use images like those that it will see");
  }
  return std::make_unique<OutputJudge>(source, samples, kMostJudged);
}

std::unique_ptr<Judge> Judge::glancing_at_outputs(const Source& source, const Samples& samples) {
  return std::make_unique<OutputJudge>(source, samples, kMostGlanced);
}

std::unique_ptr<Judge> Judge::glancing_at_task(const Source& source, const Samples& samples) {
  return judge_of_task(source, samples, kMostGlanced);
}

Source judged_trial_of(const Source& source, Precision precision) {
  Source trial = trial_of(source, precision);
  const auto runs_on_host = [](const auto& custom) { return static_cast<bool>(custom->compute); };
  if (std::ranges::all_of(trial.options.custom_operators, runs_on_host)) trial.options.device = DeviceKind::Cpu;
  trial.options.imitates_fp16 = precision != Precision::Fp32;
  trial.options.progress = nullptr;
  return trial;
}

}  // namespace kiln::calibration
