#include "backend/cuda/user/compilation.h"

#include <fmt/ranges.h>
#include <nvrtc.h>

#include <algorithm>

#include "backend/cuda/compiler.h"
#include "backend/cuda/user/devices.h"
#include "core/error.h"
#include "core/os.h"

namespace kiln::cuda::user {
namespace {

// clang-format off
#define KILN_USER_NVRTC_FUNCTIONS(X) \
  X(nvrtcGetErrorString) X(nvrtcCreateProgram) X(nvrtcDestroyProgram) X(nvrtcCompileProgram) \
  X(nvrtcAddNameExpression) X(nvrtcGetLoweredName) X(nvrtcGetProgramLogSize) X(nvrtcGetProgramLog) \
  X(nvrtcGetPTXSize) X(nvrtcGetPTX) X(nvrtcGetCUBINSize) X(nvrtcGetCUBIN) X(nvrtcGetLTOIRSize) X(nvrtcGetLTOIR)
// clang-format on

struct Nvrtc {
#define KILN_MEMBER(name) decltype(&::name) name = nullptr;  // NOLINT(bugprone-macro-parentheses)
  KILN_USER_NVRTC_FUNCTIONS(KILN_MEMBER)
#undef KILN_MEMBER
};

Nvrtc load() {
  const std::string& file = compiler_info().file;
  const os::Library library = os::load_library(path_from_utf8(file));
  const auto find = [&]<class Function>(Function& function, const char* name) {
    function = reinterpret_cast<Function>(library.symbol(name));
    if (function == nullptr) fail(ErrorCode::Device, "{} has no function {}. Reinstall NVRTC.", file, name);
  };
  Nvrtc api;
#define KILN_FIND(name) find(api.name, #name);
  KILN_USER_NVRTC_FUNCTIONS(KILN_FIND)
#undef KILN_FIND
  return api;
}

const Nvrtc& nvrtc() {
  static const Nvrtc api = load();
  return api;
}

void check_nvrtc(nvrtcResult result) {
  if (result == NVRTC_SUCCESS) return;
  fail(result == NVRTC_ERROR_OUT_OF_MEMORY ? ErrorCode::OutOfMemory : ErrorCode::Device, "NVRTC failed: {}",
       nvrtc().nvrtcGetErrorString(result));
}

/// NVRTC would silently stop reading at a zero byte.
const char* c_string(const std::string& text, std::string_view subject) {
  if (text.find('\0') != std::string::npos) fail(ErrorCode::InvalidArgument, "{} holds a zero byte", subject);
  return text.c_str();
}

std::string target_of_first_gpu() {
  if (const Gap& gap = driver_gap())
    Gap{gap.cause, "To compile without a GPU, name a target such as sm_86. " + gap.remedy}.raise();
  const Target target = compilable(device_info(0).gpu.target);
  return fmt::format("{}_{}", target.ptx ? "compute" : "sm", target.architecture);
}

void check_target(std::string_view target) {
  // A last letter asks for the features of one architecture or one family.
  const std::string_view plain =
      target.substr(0, target.size() - (target.ends_with('a') || target.ends_with('f')));
  const CompilerInfo& info = compiler_info();
  if (std::ranges::none_of(info.architectures, [&](int known) {
        return plain == fmt::format("sm_{}", known) || plain == fmt::format("compute_{}", known);
      })) {
    fail(ErrorCode::InvalidArgument, "NVRTC {}.{} does not know the target '{}'; it knows sm_{}", info.major,
         info.minor, target, fmt::join(info.architectures, ", sm_"));
  }
}

std::vector<std::string> flags_for(const SourceFile& source, const std::string& target) {
  std::vector<std::string> flags{"--gpu-architecture=" + target};
  // Later versions keep a cache through the driver. Without it, the log is always that of a whole compilation.
  if (std::pair(compiler_info().major, compiler_info().minor) >= std::pair(12, 9))
    flags.emplace_back("--no-cache");
  if (source.lto) flags.emplace_back("--dlink-time-opt");
  for (const std::string& flag : source.flags) {
    if (flag.starts_with("-arch") || flag.starts_with("--gpu-architecture"))
      fail(ErrorCode::InvalidArgument, "give the architecture as the target, and not as the flag '{}'", flag);
    flags.push_back(flag);
  }
  return flags;
}

template <class GetSize, class Get>
std::string fetch(nvrtcProgram program, GetSize get_size, Get get) {
  size_t size = 0;
  if (get_size(program, &size) != NVRTC_SUCCESS || size == 0) return {};
  std::string bytes(size, '\0');
  check_nvrtc(get(program, bytes.data()));
  return bytes;
}

std::string trimmed(std::string text, std::string_view unwanted) {
  text.resize(std::min(text.find('\0'), text.size()));
  text.resize(text.find_last_not_of(unwanted) + 1);
  return text;
}

/// NVRTC for Windows cannot open a source whose name is not ASCII, though it has the text.
std::string name_for_nvrtc(std::string_view name) {
  std::string plain;
  for (const unsigned char byte : name)
    plain +=
        os::kWindows && byte > 0x7f ? fmt::format("_{:02x}", byte) : std::string(1, static_cast<char>(byte));
  return plain;
}

std::string replaced(std::string text, std::string_view from, std::string_view to) {
  for (size_t at = text.find(from); at != std::string::npos; at = text.find(from, at + to.size()))
    text.replace(at, from.size(), to);
  return text;
}

}  // namespace

const std::string& Compilation::lowered_name(const std::string& expression) const {
  const auto found = names.find(expression);
  if (found == names.end())
    fail(ErrorCode::InvalidArgument, "'{}' was not among the program's name expressions", expression);
  return found->second;
}

Compilation compile_source(const SourceFile& source) {
  const Nvrtc& api = nvrtc();
  Compilation result;
  result.target = source.target.empty() ? target_of_first_gpu() : source.target;
  check_target(result.target);

  const std::vector<std::string> flags = flags_for(source, result.target);
  std::vector<const char*> words;
  std::vector<const char*> header_names;
  std::vector<const char*> header_texts;
  for (const std::string& flag : flags) words.push_back(c_string(flag, "a flag"));
  for (const auto& [name, text] : source.headers) {
    if (name.empty()) fail(ErrorCode::InvalidArgument, "a header has no name");
    header_names.push_back(c_string(name, "a header's name"));
    header_texts.push_back(c_string(text, name));
  }
  const char* file = source.name.empty() ? "kernel.cu" : c_string(source.name, "the file name");
  const std::string plain_file = name_for_nvrtc(file);

  nvrtcProgram program = nullptr;
  check_nvrtc(api.nvrtcCreateProgram(&program, c_string(source.text, "the source"), plain_file.c_str(),
                                     static_cast<int>(header_names.size()), header_texts.data(),
                                     header_names.data()));
  const std::unique_ptr<nvrtcProgram, decltype(api.nvrtcDestroyProgram)> owner(&program,
                                                                               api.nvrtcDestroyProgram);
  for (const std::string& expression : source.name_expressions) {
    if (expression.empty()) fail(ErrorCode::InvalidArgument, "a name expression is empty");
    if (result.names.try_emplace(expression).second)
      check_nvrtc(api.nvrtcAddNameExpression(program, c_string(expression, "a name expression")));
  }

  const nvrtcResult status = api.nvrtcCompileProgram(program, static_cast<int>(words.size()), words.data());
  result.log = trimmed(fetch(program, api.nvrtcGetProgramLogSize, api.nvrtcGetProgramLog), " \n");
  result.log = replaced(std::move(result.log), plain_file, file);
  if (status == NVRTC_ERROR_BUILTIN_OPERATION_FAILURE)
    Gap{"NVRTC cannot find its built-ins", "Put the nvrtc-builtins library in the same folder as NVRTC."}
        .raise();
  if (status != NVRTC_SUCCESS) {
    fail(status == NVRTC_ERROR_OUT_OF_MEMORY ? ErrorCode::OutOfMemory : ErrorCode::InvalidArgument,
         "{} does not compile for {} ({}):\n{}", file, result.target, api.nvrtcGetErrorString(status),
         result.log);
  }

  result.ptx = trimmed(fetch(program, api.nvrtcGetPTXSize, api.nvrtcGetPTX), "");
  result.cubin = fetch(program, api.nvrtcGetCUBINSize, api.nvrtcGetCUBIN);
  result.lto_ir = fetch(program, api.nvrtcGetLTOIRSize, api.nvrtcGetLTOIR);
  for (auto& [expression, name] : result.names) {
    const char* lowered = nullptr;
    if (api.nvrtcGetLoweredName(program, expression.c_str(), &lowered) != NVRTC_SUCCESS || lowered == nullptr)
      fail(ErrorCode::InvalidArgument, "the name expression '{}' names nothing in {}", expression, file);
    name = lowered;
  }
  return result;
}

}  // namespace kiln::cuda::user
