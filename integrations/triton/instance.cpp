#include "instance.h"

#include <vector>

#include "errors.h"

namespace kiln::triton {
namespace {

Device device_of(api::Instance* instance) {
  api::InstanceKind kind = api::InstanceKind::Cpu;
  int32_t index = 0;
  check(api::TRITONBACKEND_ModelInstanceKind(instance, &kind));
  check(api::TRITONBACKEND_ModelInstanceDeviceId(instance, &index));
  if (kind == api::InstanceKind::Gpu) return {DeviceKind::Cuda, index};
  if (kind != api::InstanceKind::Cpu) refuse("an instance's kind must be KIND_CPU or KIND_GPU");
  return {DeviceKind::Cpu};
}

}  // namespace

Instance::Instance(api::Instance* handle, Model& model)
    : handle_(handle),
      served_(model.served()),
      runner_(model.engine_on(device_of(handle)), served_.max_batch_size) {}

void Instance::execute(std::span<api::Request* const> handles) {
  const uint64_t start = nanoseconds_now();
  std::vector<Request> requests;
  for (api::Request* handle : handles) requests.emplace_back(handle, served_);
  std::vector<Job*> jobs;
  for (Request& request : requests) {
    request.failure = attempt([&] { request.read_inputs(); });
    if (!request.failure) jobs.push_back(&request);
  }
  const std::vector<Run> runs = runner_.run(jobs);

  for (Request& request : requests) {
    if (!request.failure) continue;
    log_failure(api::TRITONBACKEND_ModelInstanceReportStatistics(handle_, request.handle(), false, 0, 0, 0, 0));
    request.finish();
  }
  for (const Run& run : runs) answer(run, start);
}

// Each run is a batch in the statistics. They are reported first, so that a client finds its request counted.
void Instance::answer(const Run& run, uint64_t start) const noexcept {
  uint64_t rows = 0;
  for (Job* job : run.jobs) {
    Request& request = *static_cast<Request*>(job);
    request.failure = attempt([&] { request.write_outputs(); });
    rows += request.rows();
  }
  const uint64_t end = nanoseconds_now();
  log_failure(
      api::TRITONBACKEND_ModelInstanceReportBatchStatistics(handle_, rows, start, run.start, run.end, end));
  for (Job* job : run.jobs) {
    Request& request = *static_cast<Request*>(job);
    log_failure(api::TRITONBACKEND_ModelInstanceReportStatistics(handle_, request.handle(), !request.failure,
                                                                 start, run.start, run.end, end));
    request.finish();
  }
}

}  // namespace kiln::triton
