// A figure for each layer, shown so that five layers read as well as five hundred.
#pragma once

#include <vector>

#include "report/html.h"

namespace kiln::report {

struct LayerRow {
  std::string name;
  std::string detail;              ///< Shown under the name.
  std::vector<std::string> cells;  ///< One for each of the list's columns.
  double value = 0;                ///< The length of its bar. One that is not finite fills the scale.
  double weight = 0;               ///< Decides which layers lead.
  std::string mark;                ///< Why to look at this one, if there is a reason.
};

struct LayerList {
  std::string id;  ///< A row's anchor is this and its number from 1, as in "error-1".
  std::vector<std::string> columns;
  std::vector<LayerRow> rows;  ///< In the order in which they run.
  std::string leaders;         ///< The heading for the rows of most weight.
  std::string quantity;        ///< What the values are.
  bool logarithmic = false;
};

/// A short list is one table. A long one is a chart, its leaders, and the whole table folded away.
Html layer_list(const LayerList& list);

/// A cell with a bar across that share of it.
Html gauge(double share);

}  // namespace kiln::report
