// What the C ABI's files for training share.
#pragma once

#include "capi/translate.h"
#include "kiln/train.h"
#include "train/layer.h"
#include "train/optimizer.h"
#include "train/trace.h"

struct kiln_variable {
  kiln::train::Variable variable;
};

struct kiln_layer {
  std::unique_ptr<kiln::train::Layer> layer;
};

struct kiln_optimizer {
  std::shared_ptr<kiln::train::Optimizer> optimizer;
};

namespace kiln::capi {

train::Variables variables_from_c(const kiln_variable* const* handles, size_t count, std::string_view name);
/// Nulls `handles`, and then gives each a new one for the result of `make`, or none of them. A null variable
/// leaves its handle null.
void variables_to_c(kiln_variable** handles, size_t count, const std::function<train::Variables()>& make);
train::UserFunction function_from_c(kiln_train_function function, void* user, size_t result_count);

}  // namespace kiln::capi
