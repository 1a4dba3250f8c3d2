#include "backend/cuda/launch.h"

#include <algorithm>
#include <cstring>

#include "backend/cuda/custom.h"
#include "backend/cuda/reciprocal.h"
#include "backend/cuda/stage.h"
#include "core/error.h"
#include "ops/evaluate.h"

namespace kiln::cuda {
namespace {

template <class T>
std::vector<T> evaluated(const Shape& dims, const Bindings& bindings, size_t factor = 1) {
  std::vector<T> values;
  for (const Dim& dim : dims)
    values.push_back(static_cast<T>(dim.evaluate(bindings) * static_cast<int64_t>(factor)));
  return values;
}

CUtensorMap encode(const TensorMap& map, CUdeviceptr address, const Bindings& bindings) {
  const size_t element = size_of(map.address.dtype);
  const auto type = element == 1   ? CU_TENSOR_MAP_DATA_TYPE_UINT8
                    : element == 2 ? CU_TENSOR_MAP_DATA_TYPE_FLOAT16
                                   : CU_TENSOR_MAP_DATA_TYPE_TFLOAT32;
  const auto swizzle = map.box_bytes == 128  ? CU_TENSOR_MAP_SWIZZLE_128B
                       : map.box_bytes == 64 ? CU_TENSOR_MAP_SWIZZLE_64B
                                             : CU_TENSOR_MAP_SWIZZLE_32B;
  const auto shape = evaluated<cuuint64_t>(map.shape, bindings);
  const auto strides = evaluated<cuuint64_t>(map.strides, bindings, element);
  std::vector box{static_cast<cuuint32_t>(map.box_bytes / element)};
  for (const int64_t size : map.box) box.push_back(static_cast<cuuint32_t>(size));
  std::array<cuuint32_t, 4> steps{1, 1, 1, 1};
  auto* const data = reinterpret_cast<void*>(address);

  CUtensorMap encoded;
  CUresult result = CUDA_SUCCESS;
  if (map.windows) {
    std::ranges::copy(map.windows->strides, steps.begin() + 1);
    result =
        driver().cuTensorMapEncodeIm2col(&encoded, type, shape.size(), data, shape.data(), strides.data(),
                                         evaluated<int>(map.windows->lower_corner, bindings).data(),
                                         evaluated<int>(map.windows->upper_corner, bindings).data(), box[0],
                                         box[1], steps.data(), CU_TENSOR_MAP_INTERLEAVE_NONE, swizzle,
                                         CU_TENSOR_MAP_L2_PROMOTION_L2_128B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
  } else {
    result =
        driver().cuTensorMapEncodeTiled(&encoded, type, shape.size(), data, shape.data(), strides.data(),
                                        box.data(), steps.data(), CU_TENSOR_MAP_INTERLEAVE_NONE, swizzle,
                                        CU_TENSOR_MAP_L2_PROMOTION_L2_128B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
  }
  check(result, "describing a tensor to its copy engine");
  return encoded;
}

template <class T>
void append(std::vector<std::byte>& bytes, const T& value) {
  const auto* first = reinterpret_cast<const std::byte*>(&value);
  bytes.insert(bytes.end(), first, first + sizeof(T));
}

}  // namespace

Frame make_frame(const Bindings& bindings, const MemoryPlan& plan, const DeviceMemory& arena,
                 const FaultWord& fault) {
  Frame frame{bindings, {}, fault.address()};
  for (const size_t offset : plan.offsets) frame.buffers.push_back(arena.address() + offset);
  return frame;
}

void check_element_count(std::string_view step, int64_t elements) {
  // A tile may reach a little past the last row.
  constexpr int64_t kMostElements = 2'147'000'000;
  if (elements <= kMostElements) return;
  fail(
      ErrorCode::Unsupported,
      "{} uses a tensor of {} elements, and the limit on a GPU is {}; use a smaller batch or image, or the CPU",
      step, elements, kMostElements);
}

void check_index_range(const Program& program, const Bindings& bindings) {
  for (const Step& step : program.steps) {
    const auto check_view = [&](const View& view) {
      check_element_count(step.label, std::max(element_count(evaluate(view.shape, bindings)),
                                               program.buffers[view.buffer].elements.evaluate(bindings)));
    };
    std::ranges::for_each(step.inputs, check_view);
    check_view(step.output);
  }
}

void check_index_range(const Program& program, const CompileOptions& options) {
  check_index_range(program, options.opt);
  for (const Bindings& shape : options.also_tuned) check_index_range(program, shape);
  for (const Bindings& shape : options.largest) check_index_range(program, shape);
}

CUdeviceptr LoadedKernel::resolve(size_t place, const Address& address, const Frame& frame) const {
  CUdeviceptr base = constants_[place].address();
  if (base == 0) base = address.buffer >= 0 ? frame.buffers[address.buffer] : frame.fault_word;
  return base + address.offset.evaluate(frame.bindings) * size_of(address.dtype);
}

bool LoadedKernel::alike(const Bindings& a, const Bindings& b) const {
  const auto same = [&](const Dim& dim) { return dim.evaluate(a) == dim.evaluate(b); };
  const auto all_same = [&](const Shape& dims) { return std::ranges::all_of(dims, same); };
  const auto same_map = [&](const TensorMap& map) {
    return same(map.address.offset) && all_same(map.shape) && all_same(map.strides);
  };
  return same(kernel_.blocks) && all_same(kernel_.values) && std::ranges::all_of(kernel_.maps, same_map) &&
         std::ranges::all_of(kernel_.pointers, same, &Address::offset);
}

std::vector<CUdeviceptr> LoadedKernel::pointers(const Frame& frame) const {
  std::vector<CUdeviceptr> addresses;
  for (const Address& address : kernel_.pointers)
    addresses.push_back(resolve(kernel_.maps.size() + addresses.size(), address, frame));
  return addresses;
}

Launch LoadedKernel::at(const Frame& frame, bool backwards) const {
  if (kernel_.custom) {
    Launch launch{
        .name = name_, .function = function_, .shared_bytes = static_cast<unsigned>(kernel_.shared_bytes)};
    aim_custom(launch, *kernel_.custom, pointers(frame), frame.bindings);
    return launch;
  }
  // The layout of Args in common.cuh.
  std::vector<std::byte> args;
  size_t place = 0;
  for (const TensorMap& map : kernel_.maps)
    append(args, encode(map, resolve(place++, map.address, frame), frame.bindings));
  for (const Address& address : kernel_.pointers) append(args, resolve(place++, address, frame));
  append(args, int64_t{backwards ? 1 : 0});
  const Extents values = evaluate(kernel_.values, frame.bindings);
  for (const int64_t value : values) append(args, value);
  for (const int64_t value : values) append(args, Reciprocal::of(value));
  args.resize(args.size() + sizeof(CUtensorMap));
  return {.name = name_,
          .function = function_,
          .blocks = {static_cast<unsigned>(kernel_.blocks.evaluate(frame.bindings)), 1, 1},
          .threads = {static_cast<unsigned>(kernel_.threads), 1, 1},
          .shared_bytes = static_cast<unsigned>(kernel_.shared_bytes),
          .argument = std::move(args),
          .overlaps = overlaps_};
}

void LoadedKernel::launch(const Frame& frame, const Stream& stream, bool backwards) const {
  Launch launch = at(frame, backwards);
  const CUlaunchConfig config{.gridDimX = launch.blocks[0],
                              .gridDimY = 1,
                              .gridDimZ = 1,
                              .blockDimX = launch.threads[0],
                              .blockDimY = 1,
                              .blockDimZ = 1,
                              .sharedMemBytes = launch.shared_bytes,
                              .hStream = stream.handle()};
  void* argument = launch.argument.data();
  check(driver().cuLaunchKernelEx(&config, function_, &argument, nullptr), "launching " + name_);
}

DeviceMemory Loader::upload(const Value& constant) const {
  const Tensor tensor = evaluate_constant(constant);
  const Gpu::Scope scope(gpu_);
  DeviceMemory memory(gpu_, tensor.byte_size());
  stream_.upload(memory.address(), tensor.data(), tensor.byte_size());
  stream_.synchronize();
  return memory;
}

void Loader::load_constants(const std::vector<const Kernel*>& kernels, const Progress& progress) {
  std::vector<decltype(constants_)::value_type*> missing;
  const auto want = [&](const Address& address) {
    if (!address.constant) return;
    const auto [entry, added] = constants_.try_emplace(address.constant);
    if (added) missing.push_back(&*entry);
  };
  for (const Kernel* kernel : kernels) {
    for (const TensorMap& map : kernel->maps) want(map.address);
    std::ranges::for_each(kernel->pointers, want);
  }
  // The largest go first, so that the threads end together.
  std::ranges::stable_sort(missing, std::greater{},
                           [](const auto* entry) { return element_count(entry->first.shape()).lowest(); });
  run_stage("Loading weights", missing.size(), progress,
            [&](size_t i) { missing[i]->second = upload(missing[i]->first); });
}

LoadedKernel Loader::load(const Kernel& kernel, const std::string& binary) {
  LoadedKernel loaded;
  loaded.name_ = kernel.name();
  loaded.kernel_ = kernel;
  loaded.kernel_.source = std::string();
  loaded.overlaps_ = target_.overlaps_kernels();
  const auto take_constant = [&](Address& address) {
    const Value constant = std::exchange(address.constant, {});
    if (constant && !constants_.contains(constant)) constants_.emplace(constant, upload(constant));
    loaded.constants_.push_back(constant ? constants_.at(constant) : DeviceMemory());
  };
  for (TensorMap& map : loaded.kernel_.maps) take_constant(map.address);
  std::ranges::for_each(loaded.kernel_.pointers, take_constant);
  if (kernel.source.empty()) return loaded;

  const std::string doing = "loading " + loaded.name_;
  std::shared_ptr<CUmod_st>& module = modules_[kernel.source];
  if (!module) {
    CUmodule handle = nullptr;
    check(driver().cuModuleLoadData(&handle, binary.c_str()), doing);
    module = gpu_.own(handle, driver().cuModuleUnload);
  }
  loaded.module_ = module;
  check(driver().cuModuleGetFunction(&loaded.function_, module.get(), kernel.function.c_str()), doing);
  // The nodes of one custom operator share a function, and may ask for different amounts.
  int& allowed = shared_bytes_[loaded.function_];
  allowed = std::max(allowed, kernel.shared_bytes);
  check(driver().cuFuncSetAttribute(loaded.function_, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, allowed),
        doing);
  return loaded;
}

}  // namespace kiln::cuda
