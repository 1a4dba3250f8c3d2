#include "report/timing_page.h"

#include <algorithm>

#include "core/error.h"
#include "report/layer_times.h"

namespace kiln::report {
namespace {

constexpr double kLongestTime = 1e9;

void check_times(const Timings& timings, size_t layers) {
  if (layers == 0 ? !timings.layers.empty() : timings.layers.empty() || timings.layers.size() % layers != 0) {
    fail(ErrorCode::InvalidArgument,
         "a report needs one or more runs with a time for each of the engine's {} layers, but there are {} "
         "times",
         layers, timings.layers.size());
  }
  for (const std::span<const double> times : {timings.layers, timings.runs}) {
    for (const double time : times) {
      if (!(time >= 0 && time <= kLongestTime))
        fail(ErrorCode::InvalidArgument, "a time must be from 0 to {} ms, but one is {}", kLongestTime, time);
    }
  }
}

double median_of(std::vector<double> times) {
  std::ranges::sort(times);
  return (times[(times.size() - 1) / 2] + times[times.size() / 2]) / 2;
}

std::vector<TimedLayer> median_layers(const Engine& engine, std::span<const double> all) {
  const std::vector<KernelChoice> kernels = engine.executable().report().kernels;
  std::vector<TimedLayer> layers;
  for (size_t i = 0; i < kernels.size(); ++i) {
    std::vector<double> times;
    for (size_t at = i; at < all.size(); at += kernels.size()) times.push_back(all[at]);
    const Layer& layer = engine.layers()[i];
    layers.push_back({layer.name, layer.op, kernels[i].name, std::string(name_of(layer.dtype)),
                      median_of(std::move(times))});
  }
  return layers;
}

Html facts_of(const Engine& engine, const Timings& timings) {
  Html rows;
  const auto add = [&](std::string_view key, std::string_view value) {
    rows += html("<tr><td class=\"key\">{}</td><td>{}</td></tr>\n", key, value);
  };
  const auto megabytes = [](size_t bytes) { return static_cast<double>(bytes) / (1 << 20); };
  const ExecutableReport report = engine.executable().report();
  const size_t layers = engine.layers().size();
  add("Device", fmt::format("{} ({})", engine.device().text(), engine.device().name));
  add("Precision", name_of(engine.precision()));
  if (!timings.runs.empty()) {
    const auto [least, most] = std::ranges::minmax(timings.runs);
    add("Runs", fmt::format("{}, from {} to {} ms", timings.runs.size(), milliseconds_text(least),
                            milliseconds_text(most)));
  }
  if (layers > 0)
    add("Layers",
        fmt::format("{}, each with its median time out of {}", layers, timings.layers.size() / layers));
  add("Memory", fmt::format("{:.1f} MiB of weights, {:.1f} MiB of activations", megabytes(report.weight_bytes),
                            megabytes(report.memory.bytes)));
  return html("<table id=\"facts\"><tbody>\n{}</tbody></table>\n", rows);
}

}  // namespace

std::string timing_page(const Engine& engine, const Timings& timings) {
  check_times(timings, engine.layers().size());
  const std::vector<TimedLayer> layers = median_layers(engine, timings.layers);
  const std::string& model = engine.source().reading.source;
  const std::string headline =
      timings.runs.empty()
          ? "Where the time goes"
          : milliseconds_text(median_of({timings.runs.begin(), timings.runs.end()})) + " ms for the median run";
  return page("Times of " + model,
              html("<header><h1>{}</h1>\n<p>{}</p><p class=\"note\">{}</p></header>\n{}{}", headline, model,
                   timings.caption, facts_of(engine, timings), time_section(layers)));
}

}  // namespace kiln::report
