#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <future>
#include <memory>
#include <utility>
#include <vector>

#include "kiln/batcher.h"
#include "kiln/engine.hpp"

namespace kiln {
inline namespace v1 {

struct BatcherOptions {
  /// Requests are joined along axis 0, up to this size. The model must compute each row from that row alone.
  /// With 1, nothing is joined, and any model is taken.
  int64_t max_batch_size = 8;
  std::chrono::microseconds max_delay{1000};  ///< How long a request waits for a batch to fill.
  int capacity = 256;                         ///< The most requests that wait or run.
  int workers = 0;                            ///< The most runs at once; 0 is the engine's max_contexts().
};

struct BatcherCounters {
  uint64_t waiting = 0;  ///< Requests, now.
  uint64_t running = 0;
  uint64_t requests = 0;  ///< Accepted so far.
  uint64_t runs = 0;      ///< Of the model, started so far.
};

/// Runs an engine's requests on threads of its own, and batches them. Any number of threads may use one, and
/// copies share it. It keeps its engine alive. Destroying it waits for nothing: its requests still complete.
class Batcher {
 public:
  explicit Batcher(const Engine& engine, const BatcherOptions& options = {}) {
    kiln_batcher_options raw{};
    abi::check(kiln_batcher_options_init(&raw, sizeof(raw)));
    raw.max_batch_size = options.max_batch_size;
    raw.max_delay_microseconds = options.max_delay.count();
    raw.capacity = options.capacity;
    raw.workers = options.workers;
    kiln_batcher* handle = nullptr;
    abi::check(kiln_batcher_create(engine.native_handle(), &raw, &handle));
    handle_ = {handle, kiln_batcher_release};
  }

  /// As Engine::run(), in the background. It throws at once for inputs of the wrong shape, and QueueFull if
  /// there is no room. The inputs must not change, and borrowed ones must last, until the future is ready.
  /// `id` receives what cancel() takes.
  std::future<std::vector<Tensor>> submit(std::vector<Input> inputs, uint64_t* id = nullptr) const {
    auto request = std::make_unique<Request>(Request{std::move(inputs), {}});
    std::future<std::vector<Tensor>> outputs = request->promise.get_future();
    const std::vector<kiln_named_tensor> raw = abi::named_views(request->inputs);
    abi::check(kiln_batcher_submit(handle_.get(), raw.data(), raw.size(), &complete, request.get(), id));
    request.release();  // NOLINT(bugprone-unused-return-value): complete() owns it now.
    return outputs;
  }

  /// If the request is still waiting, its future throws Cancelled, and this returns true. One that has
  /// started runs to its end.
  bool cancel(uint64_t id) const {
    int32_t cancelled = 0;
    abi::check(kiln_batcher_cancel(handle_.get(), id, &cancelled));
    return cancelled != 0;
  }

  /// Ends the delay of the requests now waiting. It does not wait for them.
  void flush() const { abi::check(kiln_batcher_flush(handle_.get())); }

  BatcherCounters counters() const {
    kiln_batcher_counters raw{};
    raw.struct_size = sizeof(raw);
    abi::check(kiln_batcher_get_counters(handle_.get(), &raw));
    return {raw.waiting, raw.running, raw.requests, raw.runs};
  }

 private:
  struct Request {
    std::vector<Input> inputs;
    std::promise<std::vector<Tensor>> promise;
  };

  static void complete(void* user, kiln_status status, kiln_tensor* const* handles, size_t count) noexcept {
    const std::unique_ptr<Request> request(static_cast<Request*>(user));
    request->inputs.clear();
    size_t adopted = 0;
    try {
      abi::check(status);
      std::vector<Tensor> outputs;
      outputs.reserve(count);
      while (adopted < count) outputs.push_back(Tensor::adopt({handles[adopted++], kiln_tensor_release}));
      request->promise.set_value(std::move(outputs));
    } catch (...) {
      while (adopted < count) kiln_tensor_release(handles[adopted++]);
      request->promise.set_exception(std::current_exception());
    }
  }

  std::shared_ptr<kiln_batcher> handle_;
};

}  // namespace v1
}  // namespace kiln
