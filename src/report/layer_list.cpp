#include "report/layer_list.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>

namespace kiln::report {
namespace {

constexpr size_t kLongestPlainList = 20;
constexpr size_t kLeaders = 10;
constexpr double kMostDecades = 6;

/// From zero to a round number, or between powers of ten.
class Scale {
 public:
  explicit Scale(const LayerList& list) : logarithmic_(list.logarithmic) {
    std::vector<double> values;
    for (const LayerRow& row : list.rows) {
      if (std::isfinite(row.value) && row.value > 0) values.push_back(row.value);
    }
    if (values.empty()) values.push_back(1);
    const auto [least, most] = std::ranges::minmax(values);
    if (logarithmic_) {
      high_ = std::ceil(std::log10(most));
      low_ = std::max(std::floor(std::log10(least)) - 1, high_ - kMostDecades);
      steps_ = static_cast<int>(high_ - low_);
    } else {
      const double decade = std::pow(10, std::floor(std::log10(most)));
      const double step = most > 5 * decade ? 2 * decade : most > 2 * decade ? decade : decade / 2;
      steps_ = static_cast<int>(std::ceil(most / step));
      high_ = steps_ * step;
    }
  }

  /// From 0 to 1.
  double place(double value) const {
    if (!std::isfinite(value)) return 1;
    if (value <= 0) return 0;
    return std::clamp(((logarithmic_ ? std::log10(value) : value) - low_) / (high_ - low_), 0.0, 1.0);
  }

  int steps() const { return steps_; }

  double tick(int step) const {
    const double position = low_ + (high_ - low_) * step / steps_;
    return logarithmic_ ? std::pow(10, position) : position;
  }

 private:
  bool logarithmic_;
  double low_ = 0;
  double high_ = 1;
  int steps_ = 1;
};

/// A unit wide for each layer, and a hundred high.
Html chart_of(const LayerList& list, const Scale& scale) {
  const size_t count = list.rows.size();
  Html axis, shapes;
  for (int step = 0; step <= scale.steps(); ++step) {
    axis += html("<span>{:g}</span>", scale.tick(step));
    shapes += html(R"(<line x2="{0}" y1="{1:.1f}" y2="{1:.1f}"/>)", count, 100.0 * step / scale.steps());
  }
  // Gaps between thin bars would only blur them.
  const double width = count > 120 ? 1 : 0.8;
  for (size_t i = 0; i < count; ++i) {
    const LayerRow& row = list.rows[i];
    const double height = 100 * scale.place(row.value), left = static_cast<double>(i);
    shapes += html(R"(<rect{} x="{}" y="{:.1f}" width="{}" height="{:.1f}"><title>{}. {}: {}</title></rect>)"
                   "\n",
                   Html{row.mark.empty() ? "" : R"( class="marked")"}, left, 100 - height, width, height, i + 1,
                   row.name, row.cells.front());
    if (!row.mark.empty())
      shapes += html(R"(<line class="marked" x1="{0}" x2="{0}" y2="100"/>)", left + width / 2);
  }
  return html(R"(<figure class="chart"><div class="axis">{0}</div>
<svg viewBox="0 0 {1} 100" preserveAspectRatio="none" role="img" aria-label="{2}, by layer">{3}</svg>
<div class="ends"><span>1</span><span>{2}, by layer</span><span>{1}</span></div></figure>
)",
              axis, count, list.quantity, shapes);
}

Html table_of(const LayerList& list, const Scale& scale, std::span<const size_t> shown, bool has_anchors) {
  Html head, body;
  for (const std::string& column : list.columns) head += html(R"(<th class="number">{}</th>)", column);
  for (const size_t i : shown) {
    const LayerRow& row = list.rows[i];
    Html attributes, mark, cells;
    if (has_anchors) attributes += html(R"( id="{}-{}")", list.id, i + 1);
    if (!row.mark.empty()) {
      attributes += html(R"( class="marked")");
      mark = html(R"(<small class="mark">{}</small>)", row.mark);
    }
    for (const std::string& cell : row.cells) cells += html(R"(<td class="number">{}</td>)", cell);
    body += html(R"(<tr{}><td class="number note">{}</td><td>{}<small>{}</small>{}</td>{}{}</tr>)"
                 "\n",
                 attributes, i + 1, row.name, row.detail, mark, cells, gauge(scale.place(row.value)));
  }
  return html(R"(<table><thead><tr><th class="number">#</th><th>Layer</th>{}<th></th></tr></thead><tbody>
{}</tbody></table>
)",
              head, body);
}

/// The marked rows, and then those of most weight.
std::vector<size_t> leaders_of(const LayerList& list, std::vector<size_t> order) {
  const auto rank = [&](size_t i) {
    const LayerRow& row = list.rows[i];
    return std::pair(!row.mark.empty(), row.weight > 0 ? row.weight : 0);
  };
  std::erase_if(order, [&](size_t i) { return rank(i) == std::pair(false, 0.0); });
  std::ranges::stable_sort(order, std::greater(), rank);
  order.resize(std::min(order.size(), kLeaders));
  return order;
}

}  // namespace

Html gauge(double share) {
  return html(R"(<td class="gauge"><div style="width:{:.1f}%"></div></td>)", 100 * share);
}

Html layer_list(const LayerList& list) {
  const Scale scale(list);
  std::vector<size_t> all(list.rows.size());
  std::iota(all.begin(), all.end(), 0);
  Html whole = table_of(list, scale, all, true);
  if (all.size() <= kLongestPlainList) return whole;

  Html result = chart_of(list, scale);
  if (const std::vector<size_t> leaders = leaders_of(list, all); !leaders.empty())
    result += html("<h3>{}</h3>\n{}", list.leaders, table_of(list, scale, leaders, false));
  return result += html("<details><summary>All {} layers</summary>\n{}</details>\n", all.size(), whole);
}

}  // namespace kiln::report
