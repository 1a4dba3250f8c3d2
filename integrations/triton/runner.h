// Runs the requests of one of Triton's batches, joined where Kiln can join them.
#pragma once

#include <kiln/batcher.h>

#include <cstdint>
#include <exception>
#include <kiln/engine.hpp>
#include <memory>
#include <span>
#include <vector>

namespace kiln::triton {

/// The clock of Triton's statistics.
uint64_t nanoseconds_now();

using OwnedTensor = std::unique_ptr<kiln_tensor, decltype(&kiln_tensor_release)>;

/// One request's work.
struct Job {
  std::vector<kiln_named_tensor> inputs;
  std::vector<OwnedTensor> outputs;  ///< All of the model's, unless it failed.
  std::exception_ptr failure;
};

/// One run of the model that succeeded, and its jobs.
struct Run {
  uint64_t start = 0;
  uint64_t end = 0;
  std::vector<Job*> jobs;
};

/// It serves one thread at a time.
class Runner {
 public:
  Runner(Engine engine, int64_t max_batch_size);

  /// Gives each job its outputs or its own failure, and returns the runs that succeeded, in their order.
  std::vector<Run> run(std::span<Job* const> jobs);

 private:
  Run run_alone(Job& job) const;
  std::vector<Run> run_joined(std::span<Job* const> jobs);

  Engine engine_;
  std::unique_ptr<kiln_batcher, decltype(&kiln_batcher_release)> batcher_{nullptr, kiln_batcher_release};
};

}  // namespace kiln::triton
