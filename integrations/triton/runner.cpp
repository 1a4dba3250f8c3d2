// Triton decides when a batch is complete. Kiln's batcher then sorts its requests by shape, keeps each run
// inside the profiles, and runs a failed batch's requests again one by one. Its C ABI is used for the
// completion callback, which shows which requests shared a run.
#include "runner.h"

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <map>
#include <mutex>

#include "errors.h"

namespace kiln::triton {
namespace {

/// Counts the jobs that have ended.
class Tally {
 public:
  void add() {
    // Notified under the lock, since the waiter destroys this object next.
    const std::scoped_lock lock(mutex_);
    ++count_;
    changed_.notify_one();
  }

  void wait_for(size_t count) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return count_ == count; });
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  size_t count_ = 0;
};

/// A job that the batcher holds.
struct Ticket {
  Job* job;
  const kiln_batcher* batcher;
  Tally* ended;
  uint64_t run = 0;  ///< Its number among the batcher's runs.
  uint64_t end = 0;
};

/// The job must have room for them, so that nothing can throw while one has no owner.
void adopt_outputs(Job& job, std::span<kiln_tensor* const> outputs) {
  for (kiln_tensor* output : outputs) job.outputs.emplace_back(output, kiln_tensor_release);
}

void complete_ticket(void* user, kiln_status status, kiln_tensor* const* outputs, size_t count) noexcept {
  Ticket& ticket = *static_cast<Ticket*>(user);
  ticket.end = nanoseconds_now();
  adopt_outputs(*ticket.job, {outputs, count});
  ticket.job->failure = attempt([&] {
    check(status);
    // This is the only worker, so the run that started last is this job's.
    kiln_batcher_counters counters{.struct_size = sizeof(kiln_batcher_counters)};
    check(kiln_batcher_get_counters(ticket.batcher, &counters));
    ticket.run = counters.runs;
  });
  ticket.ended->add();
}

/// Runs follow each other, so each starts when the one before has ended.
std::vector<Run> runs_of(std::span<const Ticket> tickets, uint64_t start) {
  std::map<uint64_t, Run> numbered;
  for (const Ticket& ticket : tickets) {
    if (ticket.job->failure) continue;
    Run& run = numbered[ticket.run];
    run.end = std::max(run.end, ticket.end);
    run.jobs.push_back(ticket.job);
  }
  std::vector<Run> runs;
  for (auto& [number, run] : numbered) {
    run.start = runs.empty() ? start : runs.back().end;
    runs.push_back(std::move(run));
  }
  return runs;
}

}  // namespace

uint64_t nanoseconds_now() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

Runner::Runner(Engine engine, int64_t max_batch_size) : engine_(std::move(engine)) {
  kiln_batcher_options options{};
  check(kiln_batcher_options_init(&options, sizeof(options)));
  options.max_batch_size = std::max<int64_t>(max_batch_size, 1);
  // Nothing waits this long: every batch is flushed.
  options.max_delay_microseconds = std::chrono::microseconds(std::chrono::minutes(1)).count();
  options.capacity = INT32_MAX;
  options.workers = 1;
  kiln_batcher* batcher = nullptr;
  check(kiln_batcher_create(engine_.native_handle(), &options, &batcher));
  batcher_.reset(batcher);
}

std::vector<Run> Runner::run(std::span<Job* const> jobs) {
  for (Job* job : jobs) job->outputs.reserve(engine_.outputs().size());
  if (jobs.size() != 1) return run_joined(jobs);
  Job& job = *jobs[0];
  std::vector<Run> runs;
  job.failure = attempt([&] { runs.push_back(run_alone(job)); });
  return runs;
}

// On the calling thread, which saves waking the worker.
Run Runner::run_alone(Job& job) const {
  std::vector<kiln_tensor*> outputs(engine_.outputs().size());
  const uint64_t start = nanoseconds_now();
  check(kiln_engine_run(engine_.native_handle(), job.inputs.data(), job.inputs.size(), outputs.data(),
                        outputs.size()));
  adopt_outputs(job, outputs);
  return {start, nanoseconds_now(), {&job}};
}

std::vector<Run> Runner::run_joined(std::span<Job* const> jobs) {
  Tally ended;
  std::vector<Ticket> tickets;
  for (Job* job : jobs) tickets.push_back({job, batcher_.get(), &ended});

  // Nothing may throw from here until the worker has let go of the tickets.
  const uint64_t start = nanoseconds_now();
  size_t accepted = 0;
  for (Ticket& ticket : tickets) {
    const std::vector<kiln_named_tensor>& inputs = ticket.job->inputs;
    const kiln_status status =
        kiln_batcher_submit(batcher_.get(), inputs.data(), inputs.size(), complete_ticket, &ticket, nullptr);
    if (status == KILN_OK) {
      ++accepted;
    } else {
      ticket.job->failure = attempt([&] { check(status); });
    }
  }
  kiln_batcher_flush(batcher_.get());  // It fails only for a null batcher.
  ended.wait_for(accepted);
  return runs_of(tickets, start);
}

}  // namespace kiln::triton
