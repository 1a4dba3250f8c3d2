#include "report/layer_times.h"

#include <algorithm>

#include "report/layer_list.h"

namespace kiln::report {
namespace {

std::string percent_text(double share) { return fmt::format("{:.1f}%", 100 * share); }

/// Nothing, if no two layers are of one kind.
Html kinds_of(std::span<const TimedLayer> layers, double total) {
  struct Kind {
    const TimedLayer* example = nullptr;
    int count = 0;
    double milliseconds = 0;
  };
  std::vector<Kind> kinds;
  for (const TimedLayer& layer : layers) {
    auto kind = std::ranges::find_if(kinds, [&](const Kind& each) {
      return each.example->op == layer.op && each.example->type == layer.type;
    });
    if (kind == kinds.end()) kind = kinds.insert(kind, {&layer});
    ++kind->count;
    kind->milliseconds += layer.milliseconds;
  }
  if (kinds.size() == layers.size()) return {};
  std::ranges::stable_sort(kinds, std::greater(), &Kind::milliseconds);

  Html rows;
  for (const auto& [example, count, milliseconds] : kinds) {
    rows += html(R"(<tr><td>{}</td><td class="number">{}</td><td class="number">{}</td>)"
                 R"(<td class="number">{}</td><td class="number">{}</td>{}</tr>)"
                 "\n",
                 example->op, example->type, count, milliseconds_text(milliseconds),
                 percent_text(milliseconds / total), gauge(milliseconds / total));
  }
  return html(R"(<h3>By kind of layer</h3>
<table id="kinds"><thead><tr><th>Operation</th><th class="number">Result</th><th class="number">Layers</th>
<th class="number">ms</th><th class="number">Share</th><th></th></tr></thead><tbody>
{}</tbody></table>
)",
              rows);
}

}  // namespace

std::string milliseconds_text(double milliseconds) {
  const int decimals = milliseconds >= 100 ? 1 : milliseconds >= 1 ? 2 : milliseconds >= 0.1 ? 3 : 4;
  return fmt::format("{:.{}f}", milliseconds, decimals);
}

Html time_section(std::span<const TimedLayer> layers) {
  if (layers.empty()) return {};
  double total = 0;
  for (const TimedLayer& layer : layers) total += layer.milliseconds;
  const double whole = total > 0 ? total : 1;

  LayerList list{
      .id = "time", .columns = {"ms", "Share"}, .leaders = "The slowest", .quantity = "Milliseconds"};
  for (const auto& [name, op, kernel, type, milliseconds] : layers) {
    list.rows.push_back({.name = name,
                         .detail = fmt::format("{} \u00b7 {} \u00b7 {}", op, type, kernel),
                         .cells = {milliseconds_text(milliseconds), percent_text(milliseconds / whole)},
                         .value = milliseconds,
                         .weight = milliseconds});
  }
  return html(R"(<section id="times"><h2>Time by layer</h2>
<p class="note">The layers take {} ms in all. Timing them one by one adds to each, most of all on a GPU. Under a name are
its operation, the type of its result, and its kernel.</p>
{}{}</section>
)",
              milliseconds_text(total), layer_list(list), kinds_of(layers, whole));
}

}  // namespace kiln::report
