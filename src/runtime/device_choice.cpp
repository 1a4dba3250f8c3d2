#include "runtime/device_choice.h"

#include "core/error.h"

namespace kiln {
namespace {

ChosenDevice open(DeviceKind kind, int index, std::string reason) {
  std::unique_ptr<Device> device = kind == DeviceKind::Cpu ? cpu::open_device() : cuda::open_device(index);
  DeviceInfo info{kind, kind == DeviceKind::Cpu ? 0 : index, device->name(), std::move(reason)};
  return {std::move(device), std::move(info)};
}

}  // namespace

std::string DeviceInfo::text() const { return kind == DeviceKind::Cpu ? "cpu" : fmt::format("cuda:{}", index); }

ChosenDevice choose_device(DeviceKind kind, int index) {
  if (kind != DeviceKind::Auto) return open(kind, index, {});
  try {
    return open(DeviceKind::Cuda, index, "the GPU is usable");
  } catch (const Error& error) {
    if (error.code() != ErrorCode::Device) throw;
    return open(DeviceKind::Cpu, 0, error.what());
  }
}

}  // namespace kiln
