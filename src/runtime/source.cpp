#include "runtime/source.h"

#include <xxhash.h>

#include <algorithm>
#include <cstring>
#include <set>
#include <utility>

#include "core/error.h"
#include "core/memory.h"
#include "core/thread_pool.h"
#include "onnx/proto.h"
#include "ops/custom.h"
#include "runtime/plan_file.h"
#include "runtime/stored_options.h"

namespace kiln {
namespace {

constexpr std::string_view kKernels = "kernels ";

/// Weights point into the model's bytes, so those must be aligned and must be Kiln's own.
Bytes copy_of(std::span<const std::byte> bytes) {
  const std::shared_ptr<std::byte> copy = allocate_aligned(bytes.size());
  std::ranges::copy(bytes, copy.get());
  return {{copy.get(), bytes.size()}, copy};
}

Bytes copy_of(std::string_view text) { return copy_of(std::as_bytes(std::span(text))); }

/// Ultralytics puts a length and some JSON before TensorRT's own bytes.
bool is_tensorrt_engine(std::string_view file) {
  uint32_t length = 0;
  if (file.size() > sizeof(length) && file[sizeof(length)] == '{') {
    std::memcpy(&length, file.data(), sizeof(length));
    if (length < file.size() - sizeof(length)) file.remove_prefix(sizeof(length) + length);
  }
  return file.starts_with("ftrt") || file.starts_with("ptrt");
}

/// A line for each custom operator that the model uses, which changes with the operator's CUDA source.
std::string operator_digests(const Source& source) {
  const CustomOperators& registered = source.options.custom_operators;
  if (registered.empty()) return {};
  std::set<std::string> lines;
  onnx::ModelProto model = onnx::read_model(source.model.text());
  std::vector<onnx::NodeProto>& nodes = model.graph.nodes;
  for (const onnx::FunctionProto& function : model.functions) {
    nodes.insert(nodes.end(), function.nodes.begin(), function.nodes.end());
  }
  for (const onnx::NodeProto* node : onnx::all_nodes(model.graph)) {
    const auto used = find_operator(registered, node->domain, node->op_type);
    if (!used) continue;
    const std::string code = used->cuda_function + '\n' + used->cuda_source;
    lines.insert(fmt::format("{} {:016x}\n", used->full_name(), XXH3_64bits(code.data(), code.size())));
  }
  std::string text;
  for (const std::string& line : lines) text += line;
  return text;
}

auto kernel_options(const EngineOptions& of) {
  return std::tuple(of.precision, of.shapes, of.profiles, of.debug_tensors, of.layer_precisions, of.ranges,
                    of.deterministic);
}

void calibrate(Source& source, const EngineOptions& given) {
  const auto before = kernel_options(source.options);
  std::exchange(source.options.calibrate, nullptr)(source, given);
  if (kernel_options(source.options) != before) source.packs_match_options = false;
}

void unpack_plan(Source& source) {
  const Sections sections = read_sections(source.model);
  const auto section = [&](std::string_view name) {
    const auto found = sections.find(name);
    if (found == sections.end()) fail(ErrorCode::InvalidModel, "it is damaged: it has no {} section", name);
    return found->second;
  };
  source.model = section("model");
  source.reading.folder.reset();
  const std::string_view stored = section("options").text();
  source.options = with_stored_options(source.options, stored);
  const EngineOptions kept = with_stored_options({}, stored);
  const std::string_view operators = sections.contains("operators") ? section("operators").text() : "";
  source.packs_match_options =
      kernel_options(source.options) == kernel_options(kept) && operator_digests(source) == operators;
  for (const auto& [name, content] : sections) {
    if (name == "vision") source.vision = content.text();
    if (name.starts_with(kKernels)) source.packs.push_back({name.substr(kKernels.size()), content});
  }
}

Source open_bytes(const Bytes& file, onnx::ImportOptions reading, const EngineOptions& options) {
  Source source{file, std::move(reading), options};
  const std::string& name = source.reading.source;
  if (is_tensorrt_engine(file.text())) {
    fail(ErrorCode::InvalidModel,
         "'{}' is a TensorRT engine, which only TensorRT can run; give Kiln the ONNX model that it was built "
         "from",
         name);
  }
  try {
    if (is_plan(file)) unpack_plan(source);
  } catch (const Error& error) {
    fail(error.code(), "cannot load the plan '{}': {}", name, error.what());
  }
  source.reading.extra_outputs = source.options.debug_tensors;
  source.reading.custom_operators = source.options.custom_operators;
  if (options.calibrate) calibrate(source, options);
  return source;
}

}  // namespace

Source Source::open(const Path& path, const EngineOptions& options) {
  validate(options);
  const Path folder = path.has_parent_path() ? path.parent_path() : Path(".");
  return open_bytes(read_file(path), {to_utf8(path), folder, options.allow_external_links}, options);
}

Source Source::open(std::span<const std::byte> file, const EngineOptions& options) {
  validate(options);
  return open_bytes(copy_of(file), {"the model in memory"}, options);
}

Graph Source::import() const {
  const ThreadLimit limit(options.threads);
  onnx::ImportOptions how = reading;
  if (options.precision == Precision::Int8) how.quantization = {options.ranges, options.layer_precisions};
  return onnx::import_model(model, how);
}

Source Source::with_weights(const onnx::Weights& weights) const {
  Source changed = *this;
  changed.model = onnx::self_contained(model, reading, weights);
  changed.reading.external_files = std::make_shared<onnx::ExternalFiles>();
  // Otherwise they would keep the whole of an old plan in memory.
  for (KernelPack& pack : changed.packs) pack.content = copy_of(pack.content.data);
  return changed;
}

Bytes Source::plan() const {
  Sections sections{{"model", onnx::self_contained(model, reading)},
                    {"options", copy_of(stored_options(options))}};
  if (const std::string operators = operator_digests(*this); !operators.empty())
    sections["operators"] = copy_of(operators);
  if (!vision.empty()) sections["vision"] = copy_of(vision);
  for (const KernelPack& pack : packs) sections[std::string(kKernels) + pack.target] = pack.content;
  return write_sections(sections);
}

void Source::save(const Path& path) const { write_file(path, {plan().text()}); }

}  // namespace kiln
