#include "kiln/batcher.h"

#include "capi/engine.h"
#include "capi/sized.h"
#include "runtime/queue.h"

using namespace kiln;
using namespace kiln::capi;

struct kiln_batcher {
  Queue queue;
};

namespace {

constexpr StructName kOptionsName{"kiln_batcher_options", "kiln_batcher_options_init"};
constexpr int64_t kDefaultBatchSize = 8;

kiln_batcher_options default_options() {
  const QueueOptions options;
  return {sizeof(kiln_batcher_options), kDefaultBatchSize, options.max_delay.count(), options.capacity,
          options.workers};
}

void complete(kiln_completion_fn completion, void* user, std::vector<Tensor> outputs,
              const std::exception_ptr& failure) noexcept {
  std::vector<kiln_tensor*> handles;
  const kiln_status status = guarded([&] {
    if (failure) std::rethrow_exception(failure);
    handles.reserve(outputs.size());
    for (Tensor& output : outputs)
      handles.push_back(std::make_unique<kiln_tensor>(std::move(output)).release());
  });
  if (status != KILN_OK) {
    for (kiln_tensor* handle : handles) kiln_tensor_release(handle);
    handles.clear();
  }
  completion(user, status, handles.data(), handles.size());
}

}  // namespace

kiln_status kiln_batcher_options_init(kiln_batcher_options* options, size_t struct_size) {
  return guarded([&] { initialize(options, struct_size, default_options(), kOptionsName); });
}

kiln_status kiln_batcher_create(const kiln_engine* engine, const kiln_batcher_options* options,
                                kiln_batcher** batcher) {
  return guarded([&] {
    kiln_batcher*& result = cleared(batcher, "batcher");
    const kiln_batcher_options given =
        options ? widened(options, kOptionsName, default_options()) : default_options();
    const QueueOptions settings{given.max_batch_size, std::chrono::microseconds(given.max_delay_microseconds),
                                given.capacity, given.workers};
    result = new kiln_batcher{Queue(required(engine, "engine").engine, settings)};
  });
}

void kiln_batcher_release(kiln_batcher* batcher) { delete batcher; }

kiln_status kiln_batcher_submit(kiln_batcher* batcher, const kiln_named_tensor* inputs, size_t input_count,
                                kiln_completion_fn completion, void* user, uint64_t* id) {
  return guarded([&] {
    if (!completion) fail(ErrorCode::InvalidArgument, "completion must not be null");
    const auto relay = [completion, user](std::vector<Tensor> outputs, const std::exception_ptr& failure) {
      complete(completion, user, std::move(outputs), failure);
    };
    required(batcher, "batcher").queue.submit(tensors_from_c(inputs, input_count, "input"), relay, id);
  });
}

kiln_status kiln_batcher_cancel(kiln_batcher* batcher, uint64_t id, int32_t* cancelled) {
  return guarded([&] {
    const bool was_waiting = required(batcher, "batcher").queue.cancel(id);
    if (cancelled) *cancelled = was_waiting ? 1 : 0;
  });
}

kiln_status kiln_batcher_flush(kiln_batcher* batcher) {
  return guarded([&] { required(batcher, "batcher").queue.flush(); });
}

kiln_status kiln_batcher_get_counters(const kiln_batcher* batcher, kiln_batcher_counters* counters) {
  return guarded([&] {
    const QueueCounters now = required(batcher, "batcher").queue.counters();
    const kiln_batcher_counters whole{
        .waiting = now.waiting, .running = now.running, .requests = now.requests, .runs = now.runs};
    fill(counters, whole, {"kiln_batcher_counters"});
  });
}
