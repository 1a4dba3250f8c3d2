// What a model's metadata says, and the task and labels that follow from it and the options.
#pragma once

#include "graph/graph.h"
#include "vision/options.h"

namespace kiln::vision {

struct Description {
  Task task = Task::Detect;      ///< Never Auto.
  Head head = Head::Auto;        ///< Auto only for Classify and Semantic.
  Preset preset = Preset::Auto;  ///< The option, else what the metadata or the head implies, if anything.
  std::optional<Size> size;      ///< From the metadata.
  std::optional<int> stride;     ///< From the metadata.
  /// One for each class. A head that gives class numbers does not show how many there are, so it may have
  /// too few, or none.
  std::vector<std::string> labels;
  int keypoints = 0;
  int keypoint_values = 0;  ///< Two, or three with a score.

  size_t output = 0;              ///< Which of the model's outputs is read; for Ssd, the scores.
  size_t second_output = 0;       ///< Segment's prototypes, or Ssd's boxes.
  bool channels_first = false;    ///< Whether the output's axis 1, not its last, runs over classes or fields.
  bool logits = false;            ///< Whether its scores have yet to be made probabilities.
  bool gives_classes = false;     ///< Whether it holds class numbers, rather than a score for each class.
  std::vector<int> grid_strides;  ///< Of a Yolox head's levels.

  float usual_confidence() const { return head == Head::Auto ? 0 : head == Head::Ssd ? 0.5F : 0.25F; }
};

/// Throws InvalidArgument, naming the option to set, where the model could be read in more than one way or
/// does not fit the options. `typical` gives the model's dynamic sizes as they are for one picture.
Description describe(const Graph& model, const Bindings& typical, const PredictorOptions& options);

}  // namespace kiln::vision
