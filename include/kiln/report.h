/* The part of Kiln's C ABI that writes a profiler's times as a page. */
#ifndef KILN_REPORT_H
#define KILN_REPORT_H

#include "kiln/kiln.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct kiln_timing_report {
  size_t struct_size; /* set by the caller */
  /* What a context's profiler was given, for one or more runs, one after another. */
  const double* layer_milliseconds;
  size_t layer_time_count;
  /* Whole runs that were timed without a profiler, as by kiln_engine_benchmark(). There may be none. */
  const double* run_milliseconds;
  size_t run_count;
  kiln_string caption; /* plain text, such as the inputs' shapes; it may be empty */
} kiln_timing_report;

/* Writes one self-contained HTML file, whole or not at all. */
KILN_API kiln_status kiln_engine_save_timing_report(const kiln_engine* engine, const kiln_timing_report* report,
                                                    const char* path, size_t path_size);

#ifdef __cplusplus
}
#endif

#endif
