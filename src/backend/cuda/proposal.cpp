#include "backend/cuda/proposal.h"

#include <algorithm>

#include "backend/cuda/cache.h"
#include "backend/cuda/general.h"
#include "ops/scatter.h"

namespace kiln::cuda {
namespace {

bool serves_one_shape(const Kernel& kernel) {
  const auto fixed_map = [](const TensorMap& map) {
    return map.address.offset.is_constant() && is_static(map.shape) && is_static(map.strides);
  };
  return is_static(kernel.values) && kernel.blocks.is_constant() &&
         std::ranges::all_of(kernel.maps, fixed_map) &&
         std::ranges::all_of(kernel.pointers,
                             [](const Address& address) { return address.offset.is_constant(); });
}

Choice choice_for(Lowering& lowering, size_t step, int level) {
  constexpr std::array<size_t, 3> kPerFamily{1, 5, 100};
  if (!has_work(lowering.program().steps[step], lowering.opt())) return {};
  Choice choice{lowering.candidates(step, Sizes::Specialised, kPerFamily.at(level))};
  std::string identity;
  for (const Kernel& kernel : choice.candidates) identity += digest(kernel.source) + kernel.blocks.text();
  choice.key = digest(identity);
  return choice;
}

}  // namespace

Proposal::Proposal(const Program& program, const Target& target, const CompileOptions& options, int level)
    : shapes(options.also_tuned), general(program.steps.size()) {
  if (options.opt_can_run) shapes.insert(shapes.begin(), options.opt);
  Lowering lowering(program, target, options);
  for (size_t step = 0; step < general.size() && !options.opt.empty(); ++step) {
    std::vector<Kernel> kernels = general_kernels(lowering, step, options.largest);
    const bool has_own = !shapes.empty() && has_work(program.steps[step], shapes[0]);
    if (!has_own || !serves_one_shape(kernels[0])) general[step] = std::move(kernels);
  }
  for (const Bindings& shape : shapes) {
    lowering.set_opt(shape);
    std::vector<Choice> choices(general.size());
    for (size_t step = 0; step < choices.size(); ++step) {
      if (specialised.empty() || !general[step].empty()) choices[step] = choice_for(lowering, step, level);
    }
    specialised.push_back(std::move(choices));
  }
}

bool has_work(const Step& step, const Bindings& bindings) {
  const auto has_elements = [&](const View& view) { return element_count(evaluate(view.shape, bindings)) > 0; };
  return has_elements(step.output) && (!step.as<Scatter>() || has_elements(step.inputs[1]));
}

}  // namespace kiln::cuda
