#include "runtime/probes.h"

#include <ranges>
#include <set>
#include <unordered_set>

#include "ops/ops.h"
#include "passes/stages.h"

namespace kiln {
namespace {

bool runs_no_kernel(const Value& value) { return is_view(value) || value.as<Concat>() || value.as<Input>(); }

void add_probes(const Graph& graph, std::vector<Probe>& probes) {
  const Values order = topological_order(graph.output_values(), [](const Value& v) { return v->constant; });
  std::unordered_map<Value, std::set<std::string>> readers;
  for (const Value& value : std::views::reverse(order)) {
    for (const Value& input : value->inputs) {
      if (!runs_no_kernel(value)) readers[input].insert(value->label);
      if (runs_no_kernel(value)) readers[input].insert(readers[value].begin(), readers[value].end());
      // A layer that was fused through a Reshape has its name there.
      if (value.as<Reshape>() && input->tensor.empty()) input->tensor = value->tensor;
    }
  }
  for (const Value& value : order) {
    if (runs_no_kernel(value) || !is_float(value.dtype()) || value->tensor.empty()) continue;
    probes.push_back(
        {value->label, value->op->name(), value->tensor, {readers[value].begin(), readers[value].end()}});
  }
}

}  // namespace

std::vector<Probe> probes_of(const Source& source) {
  Source plain = source;
  plain.options.precision = Precision::Fp32;
  plain.reading.extra_outputs.clear();
  std::vector<Probe> probes;
  for (const Stage& stage : split_at_pauses(plain.import()).stages)
    add_probes(optimize(stage.graph, Precision::Fp32), probes);
  std::unordered_set<std::string> seen;
  std::erase_if(probes, [&](const Probe& probe) { return !seen.insert(probe.tensor).second; });
  return probes;
}

std::shared_ptr<const Engine> load_with_probes(Source source, std::vector<std::string> tensors) {
  source.reading.extra_outputs = std::move(tensors);
  source.options.debug_tensors.clear();
  source.options.targets.clear();
  source.options.workspace_limit = 0;
  source.options.warmup_runs = 0;
  return std::make_shared<const Engine>(source.import(), source.options);
}

}  // namespace kiln
