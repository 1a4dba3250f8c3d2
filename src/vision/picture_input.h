// The input through which a model takes pictures.
#pragma once

#include "graph/graph.h"
#include "vision/options.h"

namespace kiln::vision {

struct PictureInput {
  /// Throws unless the model has one input, which can hold a batch of pictures in one way.
  PictureInput(const Graph& model, const PreprocessOptions& options);

  const Dim& batch() const { return type.shape[0]; }
  const Dim& channel_dim() const { return type.shape[channels_last ? 3 : 1]; }
  const Dim& height() const { return type.shape[channels_last ? 1 : 2]; }
  const Dim& width() const { return type.shape[channels_last ? 2 : 3]; }

  /// The shape for that many pictures of that size. A size that the model fixes is kept.
  std::array<int, 4> shape_for(int pictures, Size size) const;
  /// The model's symbols for shape_for(), if it can run at that shape.
  std::optional<Bindings> bindings_for(const Graph& model, int pictures, Size size) const;
  /// Sizes at which the model runs, for reading its outputs before its own size is known.
  Bindings likely_bindings(const Graph& model, const std::optional<Size>& size) const;

  std::string name;
  TensorType type;
  bool channels_last = false;
  int channels = 3;
};

}  // namespace kiln::vision
