#include "vision/agreement.h"

#include <algorithm>
#include <cmath>

#include "core/error.h"
#include "core/narrow.h"
#include "vision/outlines.h"

namespace kiln::vision {
namespace {

/// Elements are converted this many at a time.
constexpr int64_t kPieceLength = 4096;

template <class T>
std::span<const T> piece_of(const Tensor& tensor, int64_t first, DType dtype, std::vector<T>& room) {
  const int64_t count = std::min(kPieceLength, tensor.size() - first);
  room.resize(count);
  void* const from = static_cast<std::byte*>(tensor.data()) + first * size_of(tensor.dtype());
  copy({tensor.dtype(), {count}, {1}, from}, {dtype, {count}, {1}, room.data()});
  return room;
}

double largest_in(std::span<const double> values, double largest) {
  for (const double value : values) {
    if (std::abs(value) > largest && std::isfinite(value)) largest = std::abs(value);
  }
  return largest;
}

void add_differences(std::span<const double> reference, std::span<const double> candidate, TensorError& error) {
  for (size_t i = 0; i < reference.size(); ++i) {
    const double wanted = reference[i];
    const double got = candidate[i];
    if (std::isfinite(wanted) && std::isfinite(got)) {
      error.squared_difference += (got - wanted) * (got - wanted);
      error.squared_reference += wanted * wanted;
      error.largest_difference = std::max(error.largest_difference, std::abs(got - wanted));
    } else if (std::isnan(wanted) || std::isnan(got)) {
      ++(std::isnan(wanted) && std::isnan(got) ? error.shared_nans : error.nans);
    } else {
      ++(wanted == got ? error.shared_infinities : error.infinities);
    }
  }
}

void add_to(Agreement::Mean& mean, double value) {
  mean.sum += value;
  ++mean.count;
}

double over_union(double both, double first, double second) {
  return first + second > 0 ? both / (first + second - both) : 1;
}

double box_iou_of(const Detection& a, const Detection& b) {
  if (a.rotated && b.rotated) {
    const Outline first = outline_of(*a.rotated);
    const Outline second = outline_of(*b.rotated);
    // Clipping an outline by its own edges is ill-conditioned.
    const double both = std::min({area_of(intersection(first, second)), area_of(first), area_of(second)});
    if (area_of(first) + area_of(second) > 0) return over_union(both, area_of(first), area_of(second));
  }
  // Clipping leaves no area of a box in a letterbox's padding. A pixel's margin lets two of those meet.
  const float margin = area_of(a.box) + area_of(b.box) > 0 ? 0 : 1;
  const auto grown = [&](const Box& box) {
    return Box{box.x1 - margin, box.y1 - margin, box.x2 + margin, box.y2 + margin};
  };
  const double sum = area_of(grown(a.box)) + area_of(grown(b.box));
  const double both = area_of(intersection(grown(a.box), grown(b.box)));
  return sum > 0 ? both / (sum - both) : 0;
}

double mask_iou_of(const InstanceMask& a, const InstanceMask& b) {
  const auto is_set = [](const InstanceMask& mask, int x, int y) {
    return mask.pixels[static_cast<size_t>(y - mask.bounds.y) * mask.bounds.width + (x - mask.bounds.x)] != 0;
  };
  const auto area = [](const InstanceMask& mask) {
    return static_cast<double>(std::ssize(mask.pixels) - std::ranges::count(mask.pixels, 0));
  };
  const int right = std::min(a.bounds.x + a.bounds.width, b.bounds.x + b.bounds.width);
  const int bottom = std::min(a.bounds.y + a.bounds.height, b.bounds.y + b.bounds.height);
  double both = 0;
  for (int y = std::max(a.bounds.y, b.bounds.y); y < bottom; ++y) {
    for (int x = std::max(a.bounds.x, b.bounds.x); x < right; ++x)
      both += is_set(a, x, y) && is_set(b, x, y) ? 1 : 0;
  }
  return over_union(both, area(a), area(b));
}

/// The place of a keypoint that the reference does not see means nothing.
void add_keypoints(const Detection& reference, const Detection& candidate, Agreement::Mean& similarity) {
  constexpr float kSeen = 0.5F;
  const double variance = std::max(area_of(reference.box), 1.0) / 100;
  for (size_t i = 0; i < std::min(reference.keypoints.size(), candidate.keypoints.size()); ++i) {
    const Keypoint& wanted = reference.keypoints[i];
    const double distance =
        std::hypot(wanted.x - candidate.keypoints[i].x, wanted.y - candidate.keypoints[i].y);
    if (wanted.score >= kSeen)
      add_to(similarity, std::isnan(distance) ? 0 : std::exp(-distance * distance / (2 * variance)));
  }
}

struct BoxPair {
  int counted;  ///< How many of the two count.
  double iou;
  size_t reference;
  size_t candidate;
};

/// Pairs in which both count come first, so that a faint box cannot take a sure one's partner.
std::vector<BoxPair> possible_pairs(std::span<const Detection> reference, std::span<const Detection> candidate,
                                    const MatchOptions& options) {
  const auto counts = [&](const Detection& each) { return each.score >= options.confidence ? 1 : 0; };
  std::vector<BoxPair> pairs;
  for (size_t r = 0; r < reference.size(); ++r) {
    for (size_t c = 0; c < candidate.size(); ++c) {
      const int counted = counts(reference[r]) + counts(candidate[c]);
      if (counted == 0 || reference[r].class_id != candidate[c].class_id) continue;
      const double iou = box_iou_of(reference[r], candidate[c]);
      if (iou >= options.iou) pairs.push_back({counted, iou, r, c});
    }
  }
  std::ranges::stable_sort(pairs, std::greater(),
                           [](const BoxPair& pair) { return std::pair(pair.counted, pair.iou); });
  return pairs;
}

void match_boxes(std::span<const Detection> reference, std::span<const Detection> candidate,
                 const MatchOptions& options, Agreement& agreement) {
  std::vector<bool> reference_paired(reference.size());
  std::vector<bool> candidate_paired(candidate.size());
  for (const BoxPair& pair : possible_pairs(reference, candidate, options)) {
    if (reference_paired[pair.reference] || candidate_paired[pair.candidate]) continue;
    reference_paired[pair.reference] = candidate_paired[pair.candidate] = true;
    const Detection& wanted = reference[pair.reference];
    const Detection& got = candidate[pair.candidate];
    add_to(agreement.box_iou, pair.iou);
    if (wanted.mask && got.mask) add_to(agreement.mask_iou, mask_iou_of(*wanted.mask, *got.mask));
    add_keypoints(wanted, got, agreement.keypoint_similarity);
    agreement.largest_score_difference =
        std::max<double>(agreement.largest_score_difference, std::abs(wanted.score - got.score));
  }
  const auto tally = [&](std::span<const Detection> all, const std::vector<bool>& paired, int64_t& counted,
                         int64_t& alone) {
    for (size_t i = 0; i < all.size(); ++i) {
      counted += all[i].score >= options.confidence ? 1 : 0;
      alone += all[i].score >= options.confidence && !paired[i] ? 1 : 0;
    }
  };
  tally(reference, reference_paired, agreement.reference_boxes, agreement.missing_boxes);
  tally(candidate, candidate_paired, agreement.candidate_boxes, agreement.extra_boxes);
}

/// A side whose scores are all NaN has no classes.
void match_classes(std::span<const ClassScore> reference, std::span<const ClassScore> candidate,
                   float confidence, Agreement& agreement) {
  if (reference.empty() || candidate.empty()) {
    add_to(agreement.same_class, reference.size() == candidate.size() ? 1 : 0);
    return;
  }
  const ClassScore& best = reference[0];
  if (best.score >= confidence) add_to(agreement.same_class, best.class_id == candidate[0].class_id ? 1 : 0);
  const auto same = std::ranges::find(candidate, best.class_id, &ClassScore::class_id);
  agreement.largest_score_difference = std::abs(best.score - (same == candidate.end() ? 0 : same->score));
}

std::vector<Agreement::Overlap> overlaps_of(const Tensor& reference, const Tensor& candidate) {
  std::vector<Agreement::Overlap> overlaps;
  std::vector<uint16_t> wanted;
  std::vector<uint16_t> got;
  for (int64_t first = 0; first < reference.size(); first += kPieceLength) {
    piece_of(reference, first, DType::U16, wanted);
    piece_of(candidate, first, DType::U16, got);
    for (size_t i = 0; i < wanted.size(); ++i) {
      const size_t highest = std::max(wanted[i], got[i]);
      if (highest >= overlaps.size()) overlaps.resize(highest + 1);
      ++overlaps[wanted[i]].reference;
      ++overlaps[got[i]].candidate;
      overlaps[got[i]].both += wanted[i] == got[i] ? 1 : 0;
    }
  }
  return overlaps;
}

template <class Formula>
double mean_over_classes(const std::vector<Agreement::Overlap>& pixels, size_t first, const Formula& formula) {
  Agreement::Mean mean;
  for (size_t i = first; i < pixels.size(); ++i) {
    const auto sum = static_cast<double>(pixels[i].reference + pixels[i].candidate);
    if (sum > 0) add_to(mean, formula(static_cast<double>(pixels[i].both), sum));
  }
  return mean.value().value_or(1);
}

bool finds_boxes(Task task) { return task != Task::Auto && task != Task::Classify && task != Task::Semantic; }

}  // namespace

double TensorError::relative() const {
  return std::sqrt(squared_difference / (squared_reference > 0 ? squared_reference : 1));
}

TensorError& TensorError::operator+=(const TensorError& other) {
  squared_difference += other.squared_difference;
  squared_reference += other.squared_reference;
  largest_difference = std::max(largest_difference, other.largest_difference);
  largest_reference = std::max(largest_reference, other.largest_reference);
  largest_candidate = std::max(largest_candidate, other.largest_candidate);
  nans += other.nans;
  infinities += other.infinities;
  shared_nans += other.shared_nans;
  shared_infinities += other.shared_infinities;
  shapes_differ |= other.shapes_differ;
  return *this;
}

TensorError error_between(const Tensor& reference, const Tensor& candidate) {
  if (is_narrow(reference.dtype())) return error_between(decoded(reference), candidate);
  if (is_narrow(candidate.dtype())) return error_between(reference, decoded(candidate));
  TensorError error{.shapes_differ = reference.shape() != candidate.shape()};
  std::vector<double> wanted;
  std::vector<double> got;
  for (int64_t first = 0; first < std::max(reference.size(), candidate.size()); first += kPieceLength) {
    if (first < reference.size())
      error.largest_reference =
          largest_in(piece_of(reference, first, DType::F64, wanted), error.largest_reference);
    if (first < candidate.size())
      error.largest_candidate =
          largest_in(piece_of(candidate, first, DType::F64, got), error.largest_candidate);
    if (!error.shapes_differ) add_differences(wanted, got, error);
  }
  return error;
}

float lenient_confidence(float confidence) { return std::max(confidence - 0.1F, confidence / 2); }

std::optional<double> Agreement::Mean::value() const {
  return count > 0 ? std::optional(sum / static_cast<double>(count)) : std::nullopt;
}

std::optional<double> Agreement::boxes() const {
  if (!finds_boxes(task)) return std::nullopt;
  const int64_t counted = reference_boxes + candidate_boxes;
  return Mean{static_cast<double>(counted - missing_boxes - extra_boxes), counted}.value().value_or(1);
}

std::optional<double> Agreement::dice() const {
  if (task != Task::Semantic) return std::nullopt;
  return mean_over_classes(pixels, 1, [](double both, double sum) { return 2 * both / sum; });
}

std::optional<double> Agreement::miou() const {
  if (task != Task::Semantic) return std::nullopt;
  return mean_over_classes(pixels, 0, [](double both, double sum) { return both / (sum - both); });
}

double Agreement::score() const {
  double least = 1;
  for (const std::optional<double>& measure :
       {top1(), dice(), boxes(), mask_iou.value(), keypoint_similarity.value()}) {
    least = std::min(least, measure.value_or(1));
  }
  return least;
}

Agreement& Agreement::operator+=(const Agreement& other) {
  if (task == Task::Auto) task = other.task;
  for (const auto mean :
       {&Agreement::same_class, &Agreement::box_iou, &Agreement::mask_iou, &Agreement::keypoint_similarity}) {
    (this->*mean).sum += (other.*mean).sum;
    (this->*mean).count += (other.*mean).count;
  }
  reference_boxes += other.reference_boxes;
  candidate_boxes += other.candidate_boxes;
  missing_boxes += other.missing_boxes;
  extra_boxes += other.extra_boxes;
  largest_score_difference = std::max(largest_score_difference, other.largest_score_difference);
  pixels.resize(std::max(pixels.size(), other.pixels.size()));
  for (size_t i = 0; i < other.pixels.size(); ++i) {
    pixels[i].both += other.pixels[i].both;
    pixels[i].reference += other.pixels[i].reference;
    pixels[i].candidate += other.pixels[i].candidate;
  }
  return *this;
}

Agreement agreement_between(const Prediction& reference, const Prediction& candidate,
                            const MatchOptions& options) {
  if (reference.task != candidate.task || reference.size != candidate.size ||
      reference.class_map.shape() != candidate.class_map.shape()) {
    fail(ErrorCode::InvalidArgument, "the two predictions are not of one task and one picture");
  }
  Agreement agreement{.task = reference.task};
  if (reference.task == Task::Classify) {
    match_classes(reference.classes, candidate.classes, options.confidence, agreement);
  } else if (reference.task == Task::Semantic) {
    agreement.pixels = overlaps_of(reference.class_map, candidate.class_map);
  } else {
    match_boxes(reference.detections, candidate.detections, options, agreement);
  }
  return agreement;
}

}  // namespace kiln::vision
