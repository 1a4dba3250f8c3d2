#include "capi/variable.h"

#include <cstring>

#include "capi/sized.h"
#include "train/clipping.h"
#include "train/functions.h"
#include "train/operation.h"
#include "train/printing.h"
#include "train/random.h"
#include "train/tape.h"

using namespace kiln;
using namespace kiln::capi;

namespace {

const train::Variable& variable_of(const kiln_variable* handle, std::string_view name = "variable") {
  return required(handle, name).variable;
}

train::Variable variable_or_null(const kiln_variable* handle) {
  return handle != nullptr ? handle->variable : train::Variable();
}

train::Site& site_from_c(const kiln_device* device) {
  const auto [kind, index] = required(device, "device");
  if (kind < KILN_DEVICE_AUTO || kind > KILN_DEVICE_CUDA || index < 0)
    fail(ErrorCode::InvalidArgument, "there is no device of kind {} and index {}", kind, index);
  return train::Site::at(static_cast<DeviceKind>(kind), index);
}

template <class Make>
kiln_status give_variable(kiln_variable** handle, const Make& make) {
  return guarded([&] { variables_to_c(handle, 1, [&] { return train::Variables{make()}; }); });
}

train::Variable counting(train::Site& site, DType dtype, const Extents& shape, double first, double step) {
  const Tensor reals(DType::F64, shape), result(dtype, shape);
  for (int64_t i = 0; i < reals.size(); ++i)
    reals.elements<double>()[i] = first + step * static_cast<double>(i);
  copy(reals.view(), result.view());
  return {site, result};
}

}  // namespace

train::Variables capi::variables_from_c(const kiln_variable* const* handles, size_t count,
                                        std::string_view name) {
  train::Variables variables;
  for (const kiln_variable* handle : required(handles, count, name)) {
    if (handle == nullptr)
      fail(ErrorCode::InvalidArgument, "entry {} of {} must not be null", variables.size(), name);
    variables.push_back(handle->variable);
  }
  return variables;
}

void capi::variables_to_c(kiln_variable** handles, size_t count,
                          const std::function<train::Variables()>& make) {
  const std::span<kiln_variable*> places = required(handles, count, "the place for the result");
  std::ranges::fill(places, nullptr);
  std::vector<std::unique_ptr<kiln_variable>> made;
  for (const train::Variable& variable : make())
    made.push_back(variable ? std::make_unique<kiln_variable>(variable) : nullptr);
  if (made.size() != count)
    fail(ErrorCode::InvalidArgument, "there are {} results, but room for {}", made.size(), count);
  std::ranges::transform(made, places.begin(), [](auto& handle) { return handle.release(); });
}

train::UserFunction capi::function_from_c(kiln_train_function function, void* user, size_t result_count) {
  if (function == nullptr) fail(ErrorCode::InvalidArgument, "function must not be null");
  if (result_count == 0) fail(ErrorCode::InvalidArgument, "the function must have at least one result");
  return [=](const train::Variables& arguments) {
    std::vector<kiln_variable> handles;
    std::vector<const kiln_variable*> pointers;
    handles.reserve(arguments.size());
    for (const train::Variable& argument : arguments) pointers.push_back(&handles.emplace_back(argument));
    std::vector<kiln_variable*> results(result_count);
    const kiln_status status = function(user, pointers.data(), pointers.size(), results.data(), result_count);
    const std::vector<std::unique_ptr<kiln_variable>> owned(results.begin(), results.end());
    if (status != KILN_OK) {
      const bool is_known = status > KILN_OK && status <= KILN_ERROR_QUEUE_FULL;
      fail(is_known ? static_cast<ErrorCode>(status) : ErrorCode::InvalidArgument,
           "the function failed with the status {}", status);
    }
    return variables_from_c(results.data(), result_count, "the function's results");
  };
}

kiln_status kiln_variable_create(const kiln_tensor_view* elements, const kiln_device* device,
                                 kiln_variable** variable) {
  return give_variable(variable, [&] {
    return train::Variable(site_from_c(device), borrowed(required(elements, "elements"), "the tensor"));
  });
}

kiln_status kiln_variable_fill(kiln_fill fill, double a, double b, kiln_dtype dtype, const int64_t* shape,
                               size_t rank, const kiln_device* device, kiln_variable** variable) {
  return give_variable(variable, [&] {
    const std::optional<DType> type = dtype_from_onnx(dtype);
    if (!type) fail(ErrorCode::InvalidArgument, "there is no element type {}", dtype);
    train::check_holdable(*type, rank);
    const std::span<const int64_t> sizes = required(shape, rank, "shape");
    const Extents extents(sizes.begin(), sizes.end());
    element_count(extents);
    train::Site& site = site_from_c(device);
    switch (fill) {
      case KILN_FILL_CONSTANT: return train::filled(site, *type, extents, a);
      case KILN_FILL_UNIFORM: return train::uniform(site, *type, extents, a, b);
      case KILN_FILL_NORMAL: return train::normal(site, *type, extents, a, b);
      case KILN_FILL_RANGE: return counting(site, *type, extents, a, b);
      default: fail(ErrorCode::InvalidArgument, "there is no fill {}", fill);
    }
  });
}

kiln_status kiln_variable_share(const kiln_variable* variable, kiln_variable** same) {
  return give_variable(same, [&] { return variable_of(variable); });
}

void kiln_variable_release(kiln_variable* variable) { delete variable; }

kiln_status kiln_variable_get_info(const kiln_variable* variable, kiln_variable_info* info) {
  static_assert(KILN_HIGHEST_RANK == train::Array::kHighestRank);
  return guarded([&] {
    const train::Variable& own = variable_of(variable);
    const Extents shape = own.shape();
    const DeviceInfo& device = own.site().info;
    kiln_variable_info whole{.struct_size = sizeof whole,
                             .identity = reinterpret_cast<uintptr_t>(own.identity()),
                             .dtype = static_cast<kiln_dtype>(own.dtype()),
                             .rank = static_cast<int32_t>(shape.size()),
                             .device = {static_cast<kiln_device_kind>(device.kind), device.index},
                             .requires_grad = own.requires_grad() ? 1 : 0};
    std::ranges::copy(shape, whole.shape);
    fill(info, whole, {"kiln_variable_info"});
  });
}

kiln_status kiln_variable_read(const kiln_variable* variable, void* data, size_t byte_size) {
  return guarded([&] {
    const Tensor tensor = variable_of(variable).read();
    if (byte_size != tensor.byte_size())
      fail(ErrorCode::InvalidArgument, "{} has {} bytes, not {}", variable_of(variable).text(),
           tensor.byte_size(), byte_size);
    if (byte_size > 0) std::memcpy(&required(static_cast<std::byte*>(data), "data"), tensor.data(), byte_size);
  });
}

kiln_status kiln_variable_print(const kiln_variable* variable, kiln_text** text) {
  return guarded([&] {
    kiln_text*& result = cleared(text, "text");
    result = new kiln_text{train::printed(variable_of(variable))};
  });
}

kiln_status kiln_variable_assign(kiln_variable* variable, const kiln_variable* source) {
  return guarded([&] { variable_of(variable).assign(variable_of(source, "source")); });
}

kiln_status kiln_variable_move(kiln_variable* variable, const kiln_device* device) {
  return guarded([&] { variable_of(variable).move_to(site_from_c(device)); });
}

kiln_status kiln_variable_to(const kiln_variable* variable, const kiln_device* device, kiln_variable** result) {
  return give_variable(result, [&] { return train::transfer(variable_of(variable), site_from_c(device)); });
}

kiln_status kiln_variable_call(const char* function, size_t function_size, const kiln_variable* const* operands,
                               size_t operand_count, const int64_t* integers, size_t integer_count,
                               const double* reals, size_t real_count, kiln_variable** result) {
  return give_variable(result, [&] {
    const std::span<const int64_t> whole = required(integers, integer_count, "integers");
    const std::span<const double> real = required(reals, real_count, "reals");
    return train::call(from_c({function, function_size}, "the function's name"),
                       variables_from_c(operands, operand_count, "operands"), {whole.begin(), whole.end()},
                       {real.begin(), real.end()});
  });
}

kiln_status kiln_variable_set_requires_grad(kiln_variable* variable, int32_t required) {
  return guarded([&] { variable_of(variable).set_requires_grad(required != 0); });
}

kiln_status kiln_variable_backward(const kiln_variable* result, const kiln_variable* seed,
                                   int32_t keep_history) {
  return guarded(
      [&] { train::backward(variable_of(result, "result"), variable_or_null(seed), keep_history != 0); });
}

kiln_status kiln_variable_gradients(const kiln_variable* result, const kiln_variable* seed,
                                    int32_t keep_history, const kiln_variable* const* sources, size_t count,
                                    kiln_variable** gradients) {
  return guarded([&] {
    variables_to_c(gradients, count, [&] {
      return train::gradients(variable_of(result, "result"), variables_from_c(sources, count, "sources"),
                              variable_or_null(seed), keep_history != 0);
    });
  });
}

kiln_status kiln_variable_get_grad(const kiln_variable* variable, kiln_variable** gradient) {
  return give_variable(gradient, [&] { return variable_of(variable).grad(); });
}

kiln_status kiln_variable_set_grad(kiln_variable* variable, const kiln_variable* gradient) {
  return guarded([&] { variable_of(variable).set_grad(variable_or_null(gradient)); });
}

kiln_status kiln_variables_clip_grad(const kiln_variable* const* variables, size_t count, double max_norm,
                                     double* norm) {
  return guarded([&] {
    const double before = train::clip_gradients(variables_from_c(variables, count, "variables"), max_norm);
    if (norm != nullptr) *norm = before;
  });
}

kiln_train_modes kiln_train_set_modes(kiln_train_modes modes) {
  const train::Modes old =
      std::exchange(train::modes(), {(modes & KILN_TRAIN_NO_GRAD) != 0, (modes & KILN_TRAIN_ANOMALIES) != 0});
  return (old.no_grad ? KILN_TRAIN_NO_GRAD : 0) | (old.anomalies ? KILN_TRAIN_ANOMALIES : 0);
}

void kiln_train_seed(uint64_t seed) { train::set_random_state({seed}); }

kiln_status kiln_train_get_memory(const kiln_device* device, kiln_train_memory* memory) {
  return guarded([&] {
    kiln_train_memory whole{.struct_size = sizeof whole};
    for (const train::Site* site :
         device != nullptr ? std::vector{&site_from_c(device)} : train::Site::in_use()) {
      const auto [in_use, cached, peak] = site->memory.usage();
      whole.in_use += in_use;
      whole.cached += cached;
      whole.peak += peak;
    }
    fill(memory, whole, {"kiln_train_memory"});
  });
}

void kiln_train_trim_memory() {
  guarded([] {
    for (train::Site* site : train::Site::in_use()) site->memory.trim();
  });
}
