#include "verify/layers.h"

#include <unordered_map>
#include <unordered_set>

namespace kiln::verify {
namespace {

/// The most bytes that one side's probes give for the first sample, unless a single one has more.
constexpr int64_t kGroupBytes = int64_t{256} << 20;

std::vector<std::string> tensors_of(std::span<const Probe> probes) {
  std::vector<std::string> names;
  for (const Probe& probe : probes) names.push_back(probe.tensor);
  return names;
}

std::vector<std::span<const Probe>> groups_of(Source source, std::span<const Probe> probes,
                                              const NamedTensors& inputs) {
  source.reading.extra_outputs = tensors_of(probes);
  const std::vector<Extents> shapes = Signature(source.import()).bind(inputs_from(inputs)).output_shapes;
  std::vector<std::span<const Probe>> groups;
  int64_t bytes = 0;
  for (size_t i = 0; i < probes.size(); ++i) {
    const int64_t own = element_count(shapes[shapes.size() - probes.size() + i]) * int64_t{sizeof(float)};
    if (groups.empty() || bytes + own > kGroupBytes) {
      groups.push_back(probes.subspan(i, 0));
      bytes = 0;
    }
    groups.back() = {groups.back().data(), groups.back().size() + 1};
    bytes += own;
  }
  return groups;
}

/// Measured against the largest error anywhere before it, and not only in its inputs. Otherwise a layer would
/// be blamed for undoing one that hid an error, as a sigmoid does.
void find_added_errors(std::span<const Probe> probes, std::vector<LayerError>& layers) {
  std::unordered_map<std::string, double> inherited;
  double largest_so_far = 0;
  for (size_t i = 0; i < probes.size(); ++i) {
    // A layer whose inputs have no probe may follow any other.
    const auto known = inherited.find(probes[i].layer);
    const double before = known == inherited.end() ? largest_so_far : known->second;
    const double after = std::max(before, layers[i].error.relative());
    layers[i].added = after - before;
    largest_so_far = std::max(largest_so_far, after);
    for (const std::string& reader : probes[i].readers) inherited[reader] = std::max(inherited[reader], after);
  }
}

}  // namespace

std::vector<Probe> shared_probes(const Source& reference, const Source& candidate) {
  std::vector<Probe> probes = probes_of(candidate);
  if (reference.model.data.data() == candidate.model.data.data()) return probes;
  std::unordered_set<std::string> known;
  for (const Probe& probe : probes_of(reference)) known.insert(probe.tensor);
  std::erase_if(probes, [&](const Probe& probe) { return !known.contains(probe.tensor); });
  return probes;
}

std::vector<LayerError> layer_errors(const Source& reference, const Source& candidate,
                                     std::span<const Probe> probes, const Feed& feed, const Options& options) {
  std::vector<LayerError> layers;
  for (const Probe& probe : probes) layers.push_back({probe.layer, probe.op, probe.tensor});
  const std::vector<std::span<const Probe>> groups = groups_of(reference, probes, feed.inputs(0));
  size_t done = 0;
  for (const std::span<const Probe> group : groups) {
    const auto wanted_from = load_with_probes(reference, tensors_of(group));
    const auto got_from = load_with_probes(candidate, tensors_of(group));
    const std::span<LayerError> own = std::span(layers).subspan(group.data() - probes.data(), group.size());
    for (size_t sample = 0; sample < feed.count; ++sample) {
      options.report("layers", done++, groups.size() * feed.count);
      const NamedTensors inputs = feed.inputs(sample);
      const std::vector<Tensor> wanted = wanted_from->run(inputs_from(inputs));
      const std::vector<Tensor> got = got_from->run(inputs_from(inputs));
      for (size_t i = 0; i < own.size(); ++i)
        own[i].error +=
            vision::error_between(std::span(wanted).last(own.size())[i], std::span(got).last(own.size())[i]);
    }
  }
  find_added_errors(probes, layers);
  return layers;
}

}  // namespace kiln::verify
