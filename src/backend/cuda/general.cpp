#include "backend/cuda/general.h"

#include <algorithm>
#include <cmath>

#include "core/error.h"

namespace kiln::cuda {
namespace {

/// The sizes of a step's tensors, at shapes that need not be valid for the model.
class StepSizes {
 public:
  explicit StepSizes(const Step& step) : shapes_{step.output.shape} {
    for (const View& input : step.inputs) shapes_.push_back(input.shape);
    std::erase_if(shapes_, [](const Shape& shape) { return is_static(shape); });
    for (const Shape& shape : shapes_) {
      for (const Dim& dim : shape) dim.list_symbols(symbols_);
    }
    std::ranges::sort(symbols_);
    symbols_.erase(std::ranges::unique(symbols_).begin(), symbols_.end());
  }

  /// Those of the largest dynamic tensor, or zero if any is empty or has no size at all.
  double elements(const Bindings& bindings) const try {
    double most = 0;
    for (const Shape& shape : shapes_) {
      double count = 1;
      for (const Dim& dim : shape) count *= static_cast<double>(std::max<int64_t>(dim.evaluate(bindings), 0));
      if (count == 0) return 0;
      most = std::max(most, count);
    }
    return most;
  } catch (const Error&) {
    return 0;
  }

  /// Shapes on both sides of `middle`, which comes first. Each has about four times the work of a neighbour.
  std::vector<Bindings> ladder(const Bindings& middle, double most_elements) const {
    constexpr int kRungsEachWay = 3;
    std::vector<Bindings> rungs{middle};
    for (const bool up : {true, false}) {
      Bindings rung = middle;
      for (int i = 0; i < kRungsEachWay && !symbols_.empty() && (!up || elements(rung) < most_elements); ++i) {
        const Bindings before = rung;
        rescale(rung, up);
        rescale(rung, up);
        if (rung == before || elements(rung) == 0) break;
        rungs.push_back(rung);
      }
    }
    return rungs;
  }

 private:
  /// Doubles the smallest symbol, or halves the largest.
  void rescale(Bindings& bindings, bool up) const {
    const auto [least, greatest] =
        std::ranges::minmax(symbols_, {}, [&](int symbol) { return bindings[symbol]; });
    if (up) {
      bindings[least] = std::clamp<int64_t>(bindings[least] * 2, 1, Dim::kLargestSymbol);
    } else if (bindings[greatest] > 1) {
      bindings[greatest] /= 2;
    }
  }

  std::vector<Shape> shapes_;
  std::vector<int> symbols_;
};

/// For a kernel of which the cost model has no view: how far a shape is from the one that it was chosen for.
Cost distance_from(const StepSizes& sizes, const Bindings& rung) {
  return [sizes, own = sizes.elements(rung)](const Bindings& bindings) {
    return std::abs(std::log((sizes.elements(bindings) + 1) / (own + 1)));
  };
}

}  // namespace

std::vector<Kernel> general_kernels(Lowering& lowering, size_t step, const std::vector<Bindings>& largest) {
  constexpr double kFillsAnyGpu = 16 << 20;
  constexpr double kWorthAKernel = 1.08;
  const StepSizes sizes(lowering.program().steps[step]);
  double most_elements = largest.empty() ? kFillsAnyGpu : 0;
  for (const Bindings& shape : largest)
    most_elements = std::clamp(sizes.elements(shape), most_elements, kFillsAnyGpu);

  const Bindings opt = lowering.opt();
  std::vector<Kernel> kernels;
  for (const Bindings& rung : sizes.ladder(opt, most_elements)) {
    lowering.set_opt(rung);
    Kernel kernel;
    try {
      kernel = std::move(lowering.candidates(step, Sizes::General, 1).front());
    } catch (const Error&) {
      // A made-up shape may divide a stride or a padding by zero.
      if (rung == opt) throw;
      continue;
    }
    const auto serves = [&](const Kernel& known) {
      return kernel.cost ? known.cost(rung) <= kWorthAKernel * kernel.cost(rung)
                         : known.source == kernel.source;
    };
    if (std::ranges::any_of(kernels, serves)) continue;
    if (!kernel.cost) kernel.cost = distance_from(sizes, rung);
    kernels.push_back(std::move(kernel));
  }
  lowering.set_opt(opt);
  return kernels;
}

}  // namespace kiln::cuda
