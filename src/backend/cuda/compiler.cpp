#include "backend/cuda/compiler.h"

#include <fmt/ranges.h>
#include <nvrtc.h>

#include <algorithm>

#include "backend/cuda/cache.h"
#include "backend/cuda/embedded.h"
#include "core/error.h"
#include "core/os.h"

namespace kiln::cuda {
namespace {

// clang-format off
#define KILN_NVRTC_FUNCTIONS(X) \
  X(nvrtcVersion) X(nvrtcGetErrorString) X(nvrtcGetNumSupportedArchs) X(nvrtcGetSupportedArchs) \
  X(nvrtcCreateProgram) X(nvrtcDestroyProgram) X(nvrtcCompileProgram) X(nvrtcGetProgramLogSize) \
  X(nvrtcGetProgramLog) X(nvrtcGetCUBINSize) X(nvrtcGetCUBIN) X(nvrtcGetPTXSize) X(nvrtcGetPTX)
// clang-format on

constexpr const char* kInstallNvrtc =
    "In .NET, add the package Kiln.Inference.Gpu. Otherwise put NVRTC 12 or 13 (the nvrtc and nvrtc-builtins "
    "libraries) beside Kiln's library, or set KILN_NVRTC to their folder.";

struct Nvrtc {
#define KILN_MEMBER(name) decltype(&::name) name = nullptr;  // NOLINT(bugprone-macro-parentheses)
  KILN_NVRTC_FUNCTIONS(KILN_MEMBER)
#undef KILN_MEMBER
  CompilerInfo info;
  Gap gap;
};

// An empty folder stands for the loader's own search.
std::vector<Path> search_folders() {
  if (const auto chosen = os::environment("KILN_NVRTC")) return {path_from_utf8(*chosen)};
  std::vector<Path> folders{os::library_folder(), Path()};
  const auto toolkit = os::environment("CUDA_PATH");
  if (os::kWindows && toolkit) {
    folders.insert(folders.end(), {path_from_utf8(*toolkit) / "bin" / "x64", path_from_utf8(*toolkit) / "bin"});
  } else if (!os::kWindows) {
    folders.push_back(path_from_utf8(toolkit.value_or("/usr/local/cuda")) / "lib64");
  }
  return folders;
}

// NVRTC asks the loader for its built-ins by name, which finds them only if they are already loaded.
void load_builtins(const Path& folder, const CompilerInfo& info) {
  os::load_library(folder / (os::kWindows ? fmt::format("nvrtc-builtins64_{}{}.dll", info.major, info.minor)
                                          : fmt::format("libnvrtc-builtins.so.{}.{}", info.major, info.minor)));
}

bool try_load(Nvrtc& api, const Path& folder, int major) {
  const Path file =
      folder / (os::kWindows ? fmt::format("nvrtc64_{}0_0.dll", major) : fmt::format("libnvrtc.so.{}", major));
  const os::Library library = os::load_library(file);
  bool whole = library.handle != nullptr;
#define KILN_FIND(name) \
  whole = whole && (api.name = reinterpret_cast<decltype(api.name)>(library.symbol(#name)));
  KILN_NVRTC_FUNCTIONS(KILN_FIND)  // NOLINT(bugprone-assignment-in-if-condition)
#undef KILN_FIND
  int count = 0;
  if (!whole || api.nvrtcGetNumSupportedArchs(&count) != NVRTC_SUCCESS) return false;
  api.info.architectures.resize(count);
  api.nvrtcGetSupportedArchs(api.info.architectures.data());
  api.nvrtcVersion(&api.info.major, &api.info.minor);
  api.info.file = to_utf8(file);
  load_builtins(folder, api.info);
  return true;
}

Nvrtc load_nvrtc() {
  // A driver runs only code from its own major version of CUDA or an older one.
  const bool old_driver = !driver_gap() && driver().version < 13000;
  const std::vector<Path> folders = search_folders();
  Nvrtc api;
  for (const int major : old_driver ? std::array{12, 13} : std::array{13, 12}) {
    if (std::ranges::none_of(folders, [&](const Path& folder) { return try_load(api, folder, major); }))
      continue;
    if (old_driver && major == 13) {
      api.gap = {
          "the NVIDIA driver is too old for code from NVRTC 13",
          "Update the driver to version 580 or later, or set KILN_NVRTC to a folder that holds NVRTC 12."};
    }
    return api;
  }
  std::vector<std::string> places;
  places.reserve(folders.size());
  for (const Path& folder : folders) places.push_back(folder.empty() ? "the library path" : to_utf8(folder));
  api.gap = {
      fmt::format("NVRTC, which compiles Kiln's GPU kernels, was not found in {}", fmt::join(places, ", ")),
      kInstallNvrtc};
  return api;
}

const Nvrtc& loaded_nvrtc() {
  static const auto* const instance = new Nvrtc(load_nvrtc());
  return *instance;
}

const Nvrtc& nvrtc() {
  loaded_nvrtc().gap.raise();
  return loaded_nvrtc();
}

std::vector<std::string> options_for(const Target& target) {
  std::vector<std::string> options{"--std=c++17", "--device-as-default-execution-space",
                                   "--gpu-architecture=" + target.name(), "--disable-warnings"};
  const std::pair version(nvrtc().info.major, nvrtc().info.minor);
  // It leaves out declarations that the kernels do not use, and so shortens each compilation.
  if (version >= std::pair(12, 4)) options.emplace_back("--minimal");
  // NVRTC would keep a second copy of each kernel in the driver's cache, even where Kiln's is turned off.
  if (version >= std::pair(12, 9)) options.emplace_back("--no-cache");
  return options;
}

template <class GetSize, class Get>
std::string fetch(nvrtcProgram program, GetSize get_size, Get get) {
  size_t size = 0;
  get_size(program, &size);
  std::string bytes(size, '\0');
  if (size > 0) get(program, bytes.data());
  return bytes;
}

}  // namespace

const Gap& compiler_gap() { return loaded_nvrtc().gap; }
const CompilerInfo& compiler_info() { return nvrtc().info; }

Target compilable(Target target) {
  int nearest = 0;
  for (const int known : compiler_info().architectures) {
    if (known <= target.architecture) nearest = std::max(nearest, known);
  }
  // PTX from a later minor version than the driver's would be refused, but a GPU this new has a newer driver.
  target.ptx = target.ptx || nearest != target.architecture;
  target.architecture = nearest;
  return target;
}

std::string compile(const std::string& source, const Target& target) {
  const Nvrtc& api = nvrtc();
  std::vector<const char*> names;
  std::vector<const char*> texts;
  for (const EmbeddedFile& file : embedded_files()) {
    names.push_back(file.name.data());  // NOLINT(bugprone-suspicious-stringview-data-usage)
    texts.push_back(file.text.data());  // NOLINT(bugprone-suspicious-stringview-data-usage)
  }
  const std::vector<std::string> options = options_for(target);
  std::vector<const char*> words(options.size());
  std::ranges::transform(options, words.begin(), &std::string::c_str);

  nvrtcProgram program = nullptr;
  nvrtcResult result = api.nvrtcCreateProgram(&program, source.c_str(), "prelude.cu",
                                              static_cast<int>(names.size()), texts.data(), names.data());
  if (result != NVRTC_SUCCESS) fail(ErrorCode::Device, "NVRTC failed: {}", api.nvrtcGetErrorString(result));
  const std::unique_ptr<nvrtcProgram, decltype(api.nvrtcDestroyProgram)> owner(&program,
                                                                               api.nvrtcDestroyProgram);
  result = api.nvrtcCompileProgram(program, static_cast<int>(words.size()), words.data());
  if (result == NVRTC_ERROR_BUILTIN_OPERATION_FAILURE)
    Gap{"NVRTC cannot find its built-ins", kInstallNvrtc}.raise();
  if (result != NVRTC_SUCCESS) {
    fail(ErrorCode::Internal, "NVRTC could not compile a kernel for {}: {}\n{}", target.name(),
         api.nvrtcGetErrorString(result),
         fetch(program, api.nvrtcGetProgramLogSize, api.nvrtcGetProgramLog).c_str());
  }
  return target.ptx ? fetch(program, api.nvrtcGetPTXSize, api.nvrtcGetPTX)
                    : fetch(program, api.nvrtcGetCUBINSize, api.nvrtcGetCUBIN);
}

const std::string& kernel_files_digest() {
  static const std::string files = [] {
    std::string all;
    for (const EmbeddedFile& file : embedded_files()) all += digest(file.text);
    return digest(all);
  }();
  return files;
}

std::string compiler_fingerprint(const Target& target) {
  return fmt::format("{} {}.{} {}", kernel_files_digest(), nvrtc().info.major, nvrtc().info.minor,
                     fmt::join(options_for(target), " "));
}

}  // namespace kiln::cuda
