// Checks each kernel against the reference kernel, on the same bytes, and that it writes nothing else.
#include <map>

#include "backend/cuda/binaries.h"
#include "backend/cuda/gpu_test.h"
#include "backend/cuda/launch.h"
#include "backend/cuda/lowered_case.h"
#include "ops/ops.h"
#include "ops/window_gradients.h"
#include "support/data.h"
#include "support/host_machine.h"

namespace kiln::cuda {
namespace {

struct Form {
  const char* name;
  int architecture;  // Loaded as PTX; zero is the GPU's own.
  Precision precision;
};

constexpr auto kForms = std::to_array<Form>({{"native_fp32", 0, Precision::Fp32},
                                             {"native_tf32", 0, Precision::Tf32},
                                             {"native_fp16", 0, Precision::Fp16},
                                             {"sm75_fp32", 75, Precision::Fp32},
                                             {"sm75_fp16", 75, Precision::Fp16},
                                             {"sm86_fp32", 86, Precision::Fp32},
                                             {"sm86_tf32", 86, Precision::Tf32},
                                             {"sm86_fp16", 86, Precision::Fp16}});

// Both sides read the same stored values, so only the arithmetic and the last rounding differ.
double tolerance(const Step& step, Precision precision) {
  if (!is_float(step.output.dtype)) return 0;
  if (step.output.dtype == DType::BF16) return 4e-3;
  const bool product =
      step.as<Conv>() || step.as<MatMul>() || step.as<Attention>() || step.as<WeightGradient>();
  if (step.output.dtype == DType::F16 ||
      (product && (precision == Precision::Tf32 || step.inputs[1].dtype == DType::F16)))
    return 1e-3;
  return precision == Precision::Fp16 ? 5e-5 : 1e-5;
}

// The error before rounding tips the values that lie that near to a tie, and no others.
void expect_same_levels(const Tensor& found, const Tensor& expected, double error) {
  const std::vector<double> left = found.to_reals(), right = expected.to_reals();
  double tipped = 0, farthest = 0;
  for (size_t i = 0; i < left.size(); ++i) {
    tipped += left[i] != right[i] ? 1 : 0;
    farthest = std::max(farthest, std::abs(left[i] - right[i]));
  }
  EXPECT_LE(farthest, 1);
  EXPECT_LE(tipped, 2 + 128 * error * static_cast<double>(left.size()));
}

class Kernels : public GpuTest, public testing::WithParamInterface<std::tuple<std::string, size_t>> {
 protected:
  void SetUp() override {
    GpuTest::SetUp();
    if (IsSkipped()) return;
    target_ = compilable(Gpu::at(0).info().target);
    if (form().architecture > target_.architecture ||
        (form().precision == Precision::Tf32 && !target_.has_tf32())) {
      GTEST_SKIP() << "this GPU is too old for " << form().name;
    }
    if (form().architecture != 0) {
      target_ = Target::of(form().architecture);
      target_.ptx = true;
    }
  }

  static const Form& form() { return kForms.at(std::get<1>(GetParam())); }

  void check_step(const Step& step, const std::vector<Kernel>& kernels, const Binaries& binaries,
                  HostMachine& host, Frame frame) const {
    const Gpu& gpu = Gpu::at(0);
    const Stream stream(gpu);
    Loader loader(gpu, target_);
    std::map<int, DeviceMemory> memory;
    const auto upload = [&](const View& view) {
      const std::vector<std::byte>& bytes = host.bytes(view.buffer);
      const CUdeviceptr address = memory.try_emplace(view.buffer, gpu, bytes.size()).first->second.address();
      stream.upload(address, bytes.data(), bytes.size());
      frame.buffers[view.buffer] = address + HostMachine::kGuardBytes;
    };
    std::ranges::for_each(step.inputs, upload);
    upload(step.output);
    stream.synchronize();
    const std::vector<std::byte> before = host.bytes(step.output.buffer);
    host.run(step);
    const Tensor expected = host.read(step.output);

    const CUdeviceptr output = memory.at(step.output.buffer).address();
    for (const Kernel& kernel : kernels) {
      SCOPED_TRACE(step.label + ": " + kernel.name() + (kernel.values.empty() ? "" : ", general"));
      std::vector<std::byte> after(before.size());
      stream.upload(output, before.data(), before.size());
      const LoadedKernel loaded = loader.load(kernel, binaries.at(kernel.source));
      loaded.launch(frame, stream, (&kernel - kernels.data()) % 2 != 0);
      stream.download(after.data(), output, after.size());
      stream.synchronize();
      const Tensor found = host.read(step.output, after);
      if (is_levels(found.dtype())) {
        expect_same_levels(found, expected, tolerance(step, form().precision));
      } else {
        EXPECT_LE(relative_error(found, expected), tolerance(step, form().precision));
      }
      copy(expected.view(), host.locate(step.output, after));
      EXPECT_TRUE(after == host.bytes(step.output.buffer)) << "it wrote outside its output";
    }
  }

  Target target_;
};

TEST_P(Kernels, MatchTheReference) {
  const KernelCase source = make_kernel_case(std::get<0>(GetParam()));
  const LoweredCase lowered(source, target_, form().precision);
  std::vector<const Kernel*> all;
  for (const std::vector<Kernel>& kernels : lowered.kernels) {
    for (const Kernel& kernel : kernels) all.push_back(&kernel);
  }
  const Binaries binaries = compile_all(all, target_, DiskCache(cache_folder()), {});

  const Gpu::Scope scope(Gpu::at(0));
  FaultWord fault(Gpu::at(0));
  HostMachine host(lowered.program, source.bindings, source.inputs);
  const Frame frame{source.bindings, std::vector<CUdeviceptr>(lowered.program.buffers.size()), fault.address()};
  for (size_t i = 0; i < lowered.kernels.size(); ++i) {
    check_step(lowered.program.steps[i], lowered.kernels[i], binaries, host, frame);
  }
  EXPECT_EQ(fault.take(), 0);
}

INSTANTIATE_TEST_SUITE_P(Gpu, Kernels,
                         testing::Combine(testing::ValuesIn(kernel_case_names()),
                                          testing::Range<size_t>(0, kForms.size())),
                         [](const auto& info) {
                           return std::get<0>(info.param) + "_" + kForms.at(std::get<1>(info.param)).name;
                         });

}  // namespace
}  // namespace kiln::cuda
