/* The part of Kiln's C ABI that runs requests in the background, and batches them. */
#ifndef KILN_BATCHER_H
#define KILN_BATCHER_H

#include "kiln/kiln.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Runs an engine's requests on threads of its own. Any thread may use it, also from inside a completion
 * callback. It keeps its engine alive. */
typedef struct kiln_batcher kiln_batcher;

/* Fill with kiln_batcher_options_init(), then change what you need. */
typedef struct kiln_batcher_options {
  size_t struct_size;
  /* Requests are joined along axis 0, up to this size; 8 by default. The model must compute each row from that
   * row alone. With 1, nothing is joined, and any model is taken. */
  int64_t max_batch_size;
  int64_t max_delay_microseconds; /* how long a request waits for a batch to fill; 1000 by default */
  int32_t capacity;               /* the most requests that wait or run; 256 by default */
  int32_t workers;                /* the most runs at once; 0 (the default) is the engine's max_contexts */
} kiln_batcher_options;

typedef struct kiln_batcher_counters {
  size_t struct_size; /* set by the caller */
  uint64_t waiting;   /* requests, now */
  uint64_t running;
  uint64_t requests; /* accepted so far */
  uint64_t runs;     /* of the model, started so far */
} kiln_batcher_counters;

/* Ends a request. With KILN_OK, the callee must release each output; the array lives only during the call.
 * Otherwise there are none, and kiln_last_error() gives the message. It is called on a worker, which runs
 * nothing else meanwhile, or by kiln_batcher_cancel(). It must not wait for another request. */
typedef void (*kiln_completion_fn)(void* user, kiln_status status, kiln_tensor* const* outputs,
                                   size_t output_count);

KILN_API kiln_status kiln_batcher_options_init(kiln_batcher_options* options, size_t struct_size);

/* `options` may be null. Batching is refused, with the reason, unless the first size of every input and output
 * is the batch. */
KILN_API kiln_status kiln_batcher_create(const kiln_engine* engine, const kiln_batcher_options* options,
                                         kiln_batcher** batcher);
/* Returns at once. The requests already accepted still run, with no more delay, and complete. */
KILN_API void kiln_batcher_release(kiln_batcher* batcher);

/* Checks a request and accepts it, or fails at once: with KILN_ERROR_QUEUE_FULL if there is no room. If it
 * succeeds, `completion` is called exactly once, perhaps before this returns, and the inputs' elements must not
 * change or go until then. `id` may be null; it is set before the request can complete. */
KILN_API kiln_status kiln_batcher_submit(kiln_batcher* batcher, const kiln_named_tensor* inputs,
                                         size_t input_count, kiln_completion_fn completion, void* user,
                                         uint64_t* id);
/* If the request is still waiting, completes it on this thread with KILN_ERROR_CANCELLED. One that has started
 * runs to its end. `cancelled` may be null; it receives 1 or 0. */
KILN_API kiln_status kiln_batcher_cancel(kiln_batcher* batcher, uint64_t id, int32_t* cancelled);
/* Ends the delay of the requests now waiting. It does not wait for them. */
KILN_API kiln_status kiln_batcher_flush(kiln_batcher* batcher);
KILN_API kiln_status kiln_batcher_get_counters(const kiln_batcher* batcher, kiln_batcher_counters* counters);

#ifdef __cplusplus
}
#endif

#endif
