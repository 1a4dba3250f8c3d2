#include "report/verify_page.h"

#include <fmt/ranges.h>

#include <cmath>

#include "report/layer_list.h"
#include "report/layer_times.h"
#include "report/pictures.h"

namespace kiln::report {
namespace {

using verify::Finding;
using verify::Measure;
using verify::Origin;
using verify::Result;
using verify::SampleResult;
using verify::TensorError;

constexpr size_t kMostSamples = 20;

std::string error_text(double error) { return fmt::format("{:.3g}", error); }

std::string error_text(const TensorError& error) {
  if (error.shapes_differ) return "shape";
  return error.nans > 0 ? "NaN" : error.infinities > 0 ? "inf" : error_text(error.relative());
}

std::string verdict_of(const Result& result) { return result.passed() ? "Passed" : "Failed"; }

Html bullets_of(std::string_view id, const std::vector<std::string>& lines) {
  Html items;
  for (const std::string& line : lines) items += html("<li>{}</li>\n", line);
  return lines.empty() ? Html() : html("<ul id=\"{}\">\n{}</ul>\n", id, items);
}

Html header_of(const Result& result) {
  Html findings;
  for (const Finding& finding : result.findings) {
    findings += html(R"(<p class="finding"><a href="#error-{}">{}</a><br>{}</p>)", finding.layer + 1,
                     finding.message, finding.remedy);
  }
  const size_t count = result.samples.size();
  return html(R"(<header class="{}"><h1>{}: {} against {}</h1>
<p class="note">{}, on {} sample{}</p>
{}</header>
{})",
              result.passed() ? "good" : "bad", verdict_of(result), result.candidate.title,
              result.reference.title, result.candidate.model, count, count == 1 ? "" : "s", findings,
              bullets_of("notes", result.notes));
}

Html measures_of(const Result& result) {
  Html rows;
  for (const Measure& measure : result.measures) {
    Html limit{"<td></td><td></td>"};
    if (measure.limit) {
      limit = html(R"(<td class="number">{} {:g}</td><td class="number {}">{}</td>)",
                   measure.higher_is_better ? "\u2265" : "\u2264", *measure.limit,
                   measure.passed() ? "good" : "bad", measure.passed() ? "passed" : "failed");
    }
    rows +=
        html("<tr><td>{}</td><td class=\"number\">{:.5g}</td>{}</tr>\n", measure.title, measure.value, limit);
  }
  return html(R"(<table id="measures"><thead><tr><th>Measure</th><th class="number">Value</th>
<th class="number">Limit</th><th></th></tr></thead><tbody>
{}</tbody></table>
)",
              rows);
}

Html origins_of(const Result& result) {
  constexpr std::pair<const char*, std::string Origin::*> kFields[] = {
      {"Results", &Origin::title},      {"Model", &Origin::model},         {"Hash", &Origin::model_hash},
      {"Device", &Origin::device_name}, {"Precision", &Origin::precision}, {"Driver", &Origin::driver},
      {"Kiln", &Origin::version}};
  Html rows;
  for (const auto& [key, field] : kFields) {
    const std::string &reference = result.reference.*field, &candidate = result.candidate.*field;
    if (reference.empty() && candidate.empty()) continue;
    rows += html("<tr><td class=\"key\">{}</td><td>{}</td><td>{}</td></tr>\n", key, reference, candidate);
  }
  return html(R"(<section id="compared"><h2>What was compared</h2>
<table><thead><tr><th></th><th>Reference</th><th>Candidate</th></tr></thead><tbody>
{}</tbody></table>
{}</section>
)",
              rows, bullets_of("changes", result.changes));
}

std::string summary_of(const SampleResult& sample) {
  std::vector<std::string> parts;
  if (const auto& agreement = sample.agreement) {
    parts.push_back(fmt::format("agreement {:.4g}", agreement->score()));
    if (agreement->missing_boxes > 0) parts.push_back(fmt::format("{} missing", agreement->missing_boxes));
    if (agreement->extra_boxes > 0) parts.push_back(fmt::format("{} extra", agreement->extra_boxes));
  }
  parts.push_back("error " + error_text(sample.error));
  return fmt::to_string(fmt::join(parts, ", "));
}

Html worst_of(const Result& result) {
  if (result.worst.empty()) return {};
  Html pictures;
  for (const verify::WorstPicture& worst : result.worst) {
    const SampleResult& sample = result.samples.at(worst.sample);
    pictures += html("<div class=\"picture\"><h3>{}</h3><p class=\"note\">{}</p>\n{}</div>\n", sample.name,
                     summary_of(sample), side_by_side(worst));
  }
  return html("<section id=\"worst\"><h2>Worst images</h2>\n{}</section>\n", pictures);
}

std::string_view mark_of(Finding::Kind kind) {
  switch (kind) {
    case Finding::NotFinite: return "First to give NaN or infinity";
    case Finding::Overflows: return "Overflows FP16";
    default: return "Diverges here";
  }
}

Html errors_of(const Result& result) {
  if (result.layers.empty()) return {};
  LayerList list{.id = "error",
                 .columns = {"Error", "Added"},
                 .leaders = "Those that add the most",
                 .quantity = "Error",
                 .logarithmic = true};
  for (const verify::LayerError& layer : result.layers) {
    list.rows.push_back({.name = layer.name,
                         .detail = fmt::format("{} \u2192 {}", layer.op, layer.tensor),
                         .cells = {error_text(layer.error), error_text(layer.added)},
                         .value = layer.error.is_finite() ? layer.error.relative() : INFINITY,
                         .weight = layer.added});
  }
  for (const Finding& finding : result.findings) {
    std::string& mark = list.rows.at(finding.layer).mark;
    mark += fmt::format("{}{}", mark.empty() ? "" : ". ", mark_of(finding.kind));
  }
  return html(R"(<section id="errors"><h2>Error by layer</h2>
<p class="note">An error is the L2 norm of the difference over that of the reference. A layer adds the part that its
inputs did not have. A NaN on both sides is no error. Bars show the error, on a logarithmic scale that a NaN fills.</p>
{}</section>
)",
              layer_list(list));
}

Html outputs_of(const Result& result) {
  if (result.outputs.empty()) return {};
  Html rows;
  for (const auto& [name, error] : result.outputs) {
    rows += html("<tr><td>{}</td><td class=\"number\">{}</td><td class=\"number\">{}</td></tr>\n", name,
                 error_text(error), error_text(error.largest_difference));
  }
  return html(R"(<section id="outputs"><h2>Outputs</h2>
<table><thead><tr><th>Output</th><th class="number">Error</th><th class="number">Largest difference</th></tr></thead>
<tbody>
{}</tbody></table></section>
)",
              rows);
}

/// Only if there are more than the worst images show.
Html samples_of(const Result& result) {
  if (result.samples.size() <= std::max<size_t>(result.worst.size(), 1)) return {};
  std::vector<const SampleResult*> order;
  for (const SampleResult& sample : result.samples) order.push_back(&sample);
  std::ranges::stable_sort(order, {}, [](const SampleResult* sample) {
    return std::pair(sample->agreement ? sample->agreement->score() : 1,
                     std::isnan(sample->error) ? -INFINITY : -sample->error);
  });
  order.resize(std::min(order.size(), kMostSamples));
  Html rows;
  for (const SampleResult* sample : order)
    rows += html("<tr><td>{}</td><td>{}</td></tr>\n", sample->name, summary_of(*sample));
  return html(R"(<section id="samples"><h2>Samples</h2><p class="note">{} of {}, the worst first.</p>
<table><tbody>
{}</tbody></table></section>
)",
              order.size(), result.samples.size(), rows);
}

Html times_of(const Result& result) {
  std::vector<TimedLayer> layers;
  for (const verify::LayerTime& time : result.times)
    layers.push_back({time.name, time.op, time.kernel, time.type, time.milliseconds});
  return time_section(layers);
}

}  // namespace

std::string verify_page(const Result& result) {
  Html body;
  for (const auto part :
       {header_of, measures_of, origins_of, worst_of, errors_of, outputs_of, samples_of, times_of})
    body += part(result);
  return page(fmt::format("{}: {}", verdict_of(result), result.candidate.model), body);
}

}  // namespace kiln::report
