#include "kiln/report.h"

#include "capi/engine.h"
#include "capi/sized.h"
#include "report/timing_page.h"

using namespace kiln;
using namespace kiln::capi;

kiln_status kiln_engine_save_timing_report(const kiln_engine* engine, const kiln_timing_report* report,
                                           const char* path, size_t path_size) {
  return guarded([&] {
    const kiln_timing_report given = widened(&required(report, "report"), {"kiln_timing_report"});
    const report::Timings timings{
        required(given.layer_milliseconds, given.layer_time_count, "layer_milliseconds"),
        required(given.run_milliseconds, given.run_count, "run_milliseconds"),
        from_c(given.caption, "caption")};
    write_file(path_from_c({path, path_size}, "the report's path"),
               {report::timing_page(engine_of(engine), timings)});
  });
}
