#pragma once

#include "train/archive.h"
#include "train/optimizer.h"

namespace kiln::train {

/// Throws InvalidArgument for a name that is empty or comes twice.
void check_names(const NamedVariables& variables);

/// Writes safetensors, whole or not at all. With an optimizer, it adds its state and the random numbers'.
void save_checkpoint(const Path& path, const NamedVariables& variables, const Optimizer* optimizer = nullptr,
                     Archive::Metadata metadata = {});

class Checkpoint {
 public:
  explicit Checkpoint(const Path& path) : Checkpoint(read_file(path), to_utf8(path)) {}
  Checkpoint(const Bytes& file, std::string source);

  /// Without the optimizer's.
  const Archive::Tensors& tensors() const { return model_.tensors; }
  /// Without Kiln's own.
  const Archive::Metadata& metadata() const { return model_.metadata; }
  bool has_optimizer() const { return !optimizer_kind_.empty(); }

  /// Throws InvalidArgument, listing every mismatch. If it throws, nothing has changed. In the `skipped`
  /// patterns, each * stands for any text.
  void restore(const NamedVariables& variables, Optimizer* optimizer = nullptr,
               const std::vector<std::string>& skipped = {}) const;

 private:
  std::string source_;
  Archive model_;
  std::string optimizer_kind_;
  Archive::Tensors optimizer_;
};

}  // namespace kiln::train
