#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "kiln/engine.hpp"
#include "kiln/report.h"

namespace kiln {
inline namespace v1 {

struct TimingReport {
  /// What a context's profiler was given, for one or more runs, one after another.
  std::vector<double> layer_milliseconds;
  /// Whole runs that were timed without a profiler, as by Engine::benchmark(). There may be none.
  std::vector<double> run_milliseconds;
  std::string caption;  ///< Plain text, such as the inputs' shapes.
};

/// Writes one self-contained HTML file, whole or not at all.
inline void save_timing_report(const Engine& engine, const TimingReport& report,
                               const std::filesystem::path& path) {
  const kiln_timing_report raw{sizeof(kiln_timing_report),       report.layer_milliseconds.data(),
                               report.layer_milliseconds.size(), report.run_milliseconds.data(),
                               report.run_milliseconds.size(),   abi::view(report.caption)};
  const std::string text = abi::utf8(path);
  abi::check(kiln_engine_save_timing_report(engine.native_handle(), &raw, text.data(), text.size()));
}

}  // namespace v1
}  // namespace kiln
