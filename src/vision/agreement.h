// How far a candidate's results are from a reference's. Each measure can be summed over many pictures.
#pragma once

#include <algorithm>

#include "vision/prediction.h"

namespace kiln::vision {

struct TensorError {
  // Of the elements that are finite in both.
  double squared_difference = 0;
  double squared_reference = 0;
  double largest_difference = 0;
  // The largest finite magnitudes.
  double largest_reference = 0;
  double largest_candidate = 0;
  // Elements that differ, because either tensor has such a value there.
  int64_t nans = 0;
  int64_t infinities = 0;
  // Elements at which both have the same such value.
  int64_t shared_nans = 0;
  int64_t shared_infinities = 0;
  bool shapes_differ = false;  ///< Then only the magnitudes are measured.

  /// The L2 norm of the difference over the reference's, or over 1 if that is zero.
  double relative() const;
  double largest_value() const { return std::max(largest_reference, largest_candidate); }
  /// Whether relative() tells the whole story.
  bool is_finite() const { return nans == 0 && infinities == 0 && !shapes_differ; }
  TensorError& operator+=(const TensorError& other);
};

TensorError error_between(const Tensor& reference, const Tensor& candidate);

struct MatchOptions {
  /// A detection counts from this score on. A classifier's picture counts if the reference is this sure.
  float confidence = 0;
  float iou = 0.8F;  ///< The least overlap of two boxes that are the same object.
};

/// The confidence at which to predict detections that are to be matched at `confidence`. It is a little lower,
/// so that a box which slips just under the threshold is still there to be found.
float lenient_confidence(float confidence);

/// A measure is unset where the task lacks it.
struct Agreement {
  struct Overlap {
    int64_t both = 0;
    int64_t reference = 0;
    int64_t candidate = 0;
  };

  struct Mean {
    double sum = 0;
    int64_t count = 0;

    std::optional<double> value() const;
  };

  Task task = Task::Auto;
  Mean same_class;  ///< Over the pictures that count.
  // Detections that count, and those among them that have no partner.
  int64_t reference_boxes = 0;
  int64_t candidate_boxes = 0;
  int64_t missing_boxes = 0;
  int64_t extra_boxes = 0;
  // Over the pairs of detections.
  Mean box_iou;
  Mean mask_iou;
  Mean keypoint_similarity;  ///< exp(-d^2 / 2s^2), where s is a tenth of the square root of the box's area.
  double largest_score_difference = 0;  ///< Within a pair, or for the reference's best class.
  std::vector<Overlap> pixels;          ///< By class.

  /// The share of pictures with the same best class.
  std::optional<double> top1() const { return same_class.value(); }
  /// The share of the detections that count, on both sides, which have a partner. 1 if there are none.
  std::optional<double> boxes() const;
  /// The mean over the classes that either side shows, but for the background, class 0. 1 if there are none.
  std::optional<double> dice() const;
  /// The mean over all the classes that either side shows.
  std::optional<double> miou() const;
  /// The task's one figure, from 0 to 1: top1(), dice(), or the least of boxes(), masks and keypoints.
  double score() const;

  Agreement& operator+=(const Agreement& other);
};

/// Pairs detections of one class one to one, the best overlap first. Throws InvalidArgument unless the
/// predictions are of one task and size.
Agreement agreement_between(const Prediction& reference, const Prediction& candidate,
                            const MatchOptions& options);

}  // namespace kiln::vision
