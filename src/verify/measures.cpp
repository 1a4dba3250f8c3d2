#include "verify/measures.h"

#include <charconv>

#include "core/error.h"

namespace kiln::verify {
namespace {

using vision::Agreement;

struct UsualLimits {
  std::string_view precision;
  double error;
  double top1_or_dice;
  double other_agreement;
  std::optional<double> score_difference;
};

/// From the least exact.
constexpr UsualLimits kUsualLimits[] = {{"int8", 0.15, 0.95, 0.9, std::nullopt},
                                        {"fp16", 0.02, 0.98, 0.97, 0.05},
                                        {"tf32", 0.01, 0.98, 0.97, 0.05},
                                        {"fp32", 0.0001, 0.999, 0.999, 0.001}};

const UsualLimits& usual_limits(const Result& result) {
  for (const UsualLimits& limits : kUsualLimits) {
    if (limits.precision == result.reference.precision || limits.precision == result.candidate.precision)
      return limits;
  }
  fail(ErrorCode::Internal, "there are no limits for the precision '{}'", result.candidate.precision);
}

/// The number that the caller wrote, so that 97 of 100 meet a limit of 0.97F.
std::optional<double> as_written(std::optional<float> given, std::optional<double> usual) {
  if (!given) return usual;
  const std::string text = fmt::format("{}", *given);
  double value = *given;
  std::from_chars(text.data(), text.data() + text.size(), value);
  return value;
}

/// Whether either side found anything on which they could have disagreed.
bool has_evidence(const Agreement& total) {
  return total.top1() || total.reference_boxes + total.candidate_boxes > 0 || total.pixels.size() > 1;
}

void add_task_measures(const Agreement& total, const Limits& limits, Result& result) {
  const UsualLimits& usual = usual_limits(result);
  const auto add = [&](const char* name, const char* title, std::optional<double> value, double least) {
    if (value) result.measures.push_back({name, title, *value, as_written(limits.min_agreement, least), true});
  };
  add("top1", "top-1 agreement", total.top1(), usual.top1_or_dice);
  add("boxes", "box agreement", total.boxes(), usual.other_agreement);
  add("masks", "mask IoU", total.mask_iou.value(), usual.other_agreement);
  add("keypoints", "keypoint similarity", total.keypoint_similarity.value(), usual.other_agreement);
  add("dice", "Dice", total.dice(), usual.top1_or_dice);
  add("miou", "mIoU", total.miou(), usual.other_agreement);
  if (const std::optional<double> iou = total.box_iou.value())
    result.measures.push_back({"box_iou", "mean IoU of paired boxes", *iou, std::nullopt, true});
  if (total.task != vision::Task::Semantic) {
    result.measures.push_back({"score_difference", "largest score difference", total.largest_score_difference,
                               as_written(limits.max_score_difference, usual.score_difference)});
  }
}

void describe_counts(const Agreement& total, Result& result) {
  if (!has_evidence(total)) {
    result.notes.emplace_back(
        "Neither side found anything in these images at this confidence, so their agreement says little.");
  } else if (total.boxes() && total.missing_boxes + total.extra_boxes == 0) {
    result.notes.push_back(
        fmt::format("Every detection is on both sides; the reference has {}.", total.reference_boxes));
  } else if (total.boxes()) {
    result.notes.push_back(fmt::format(
        "The candidate lacks {} of the reference's {} detections, and has {} that the reference lacks.",
        total.missing_boxes, total.reference_boxes, total.extra_boxes));
  } else if (total.top1() && total.same_class.count < std::ssize(result.samples)) {
    result.notes.push_back(
        fmt::format("Top-1 counts the {} of {} images on which the reference is sure enough.",
                    total.same_class.count, result.samples.size()));
  }
}

void add_output_measures(std::optional<double> limit, Result& result) {
  double largest = 0;
  for (const SampleResult& sample : result.samples) largest = std::max(largest, sample.error);
  TensorError total;
  for (const OutputError& output : result.outputs) total += output.error;
  result.measures.push_back({"error", "largest relative error", largest, limit});
  const auto not_finite = static_cast<double>(total.nans + total.shared_nans + total.infinities);
  result.measures.push_back({"not_finite", "NaNs and unmatched infinities", not_finite, 0});
}

}  // namespace

double usual_error(const Result& result) { return usual_limits(result).error; }

void add_measures(const Limits& limits, Result& result) {
  Agreement total;
  for (const SampleResult& sample : result.samples) {
    if (sample.agreement) total += *sample.agreement;
  }
  if (total.task != vision::Task::Auto) {
    add_task_measures(total, limits, result);
    describe_counts(total, result);
  }
  if (result.outputs.empty()) return;
  // The order and number of a detector's raw rows may change where its results do not.
  const bool tensors_decide = !has_evidence(total);
  add_output_measures(
      as_written(limits.max_error, tensors_decide ? std::optional(usual_error(result)) : std::nullopt), result);
  const auto misshapen =
      std::ranges::count_if(result.outputs, [](const OutputError& each) { return each.error.shapes_differ; });
  if (misshapen > 0 && (tensors_decide || limits.max_error))
    result.measures.push_back({"wrong_shapes", "outputs of another shape", static_cast<double>(misshapen), 0});
}

}  // namespace kiln::verify
