#include "backend/cuda/pack.h"

#include <algorithm>

#include "backend/cuda/cache.h"
#include "backend/cuda/compiler.h"
#include "core/error.h"
#include "onnx/message.h"

namespace kiln::cuda {
namespace {

/// The fields of a pack. Only the first keeps its meaning between releases.
enum : uint32_t {
  kRelease = 1,
  kArchitecture,
  kGpu,
  kCompilerMajor,
  kLevel,
  kTargetArchitecture,
  kMultiprocessors,
  kSharedBytes,
  kPtx,
  kKey,  // It names the winner or the binary that follows.
  kCandidate,
  kNanoseconds,
  kBinary
};

std::string release() { return fmt::format("{} {}", KILN_VERSION, kernel_files_digest()); }

int bounded(const onnx::Field& field, int lowest, int highest) {
  if (field.integer() < lowest || field.integer() > highest) {
    fail(ErrorCode::InvalidModel, "the plan's kernels are damaged: field {} is out of range", field.number);
  }
  return static_cast<int>(field.integer());
}

}  // namespace

const std::string& Pack::binary(const Kernel& kernel) const { return binaries.at(digest(kernel.source)); }

std::vector<const Kernel*> Pack::kernels_of(const Proposal& proposal) const {
  std::vector<const Kernel*> kernels;
  for (const std::vector<Choice>& choices : proposal.specialised) {
    for (const Choice& choice : choices) {
      if (!choice.candidates.empty()) kernels.push_back(&winner(choice));
    }
  }
  for (const std::vector<Kernel>& general : proposal.general) {
    for (const Kernel& kernel : general) kernels.push_back(&kernel);
  }
  return kernels;
}

bool Pack::covers(const Proposal& proposal) const {
  const auto is_decided = [&](const Choice& choice) {
    const auto found = winners.find(choice.key);
    return choice.candidates.empty() ||
           (found != winners.end() && found->second.candidate < choice.candidates.size());
  };
  const auto all_decided = [&](const auto& choices) { return std::ranges::all_of(choices, is_decided); };
  const auto is_compiled = [&](const Kernel* kernel) { return binaries.contains(digest(kernel->source)); };
  return std::ranges::all_of(proposal.specialised, all_decided) &&
         std::ranges::all_of(kernels_of(proposal), is_compiled);
}

void Pack::trim_to(const Proposal& proposal) {
  std::map<std::string, std::string> needed;
  for (const Kernel* kernel : kernels_of(proposal)) needed.insert(binaries.extract(digest(kernel->source)));
  binaries = std::move(needed);
  std::map<std::string, Winner> decided;
  for (const std::vector<Choice>& choices : proposal.specialised) {
    for (const Choice& choice : choices) decided.insert(winners.extract(choice.key));
  }
  winners = std::move(decided);
}

KernelPack write_pack(const Pack& pack) {
  onnx::Message message;
  message.text(kRelease, release()).integer(kArchitecture, pack.architecture).text(kGpu, pack.gpu);
  message.integer(kCompilerMajor, pack.compiler_major).integer(kLevel, pack.level);
  message.integer(kTargetArchitecture, pack.target.architecture).integer(kPtx, pack.target.ptx ? 1 : 0);
  message.integer(kMultiprocessors, pack.target.multiprocessors)
      .integer(kSharedBytes, pack.target.shared_bytes);
  for (const auto& [key, winner] : pack.winners) {
    message.text(kKey, key).integer(kCandidate, static_cast<int64_t>(winner.candidate));
    message.integer(kNanoseconds, winner.nanoseconds);
  }
  for (const auto& [key, binary] : pack.binaries) message.text(kKey, key).text(kBinary, binary);
  return {fmt::format("sm_{}", pack.architecture), message.bytes()};
}

KernelPack merge_packs(std::span<const KernelPack> packs) {
  if (packs.size() == 1) return packs.front();
  Pack all = read_pack(packs.front()).value();
  for (const KernelPack& stored : packs.subspan(1)) {
    Pack pack = read_pack(stored).value();
    all.winners.merge(pack.winners);
    all.binaries.merge(pack.binaries);
  }
  return write_pack(all);
}

bool is_current(const KernelPack& pack) {
  return pack.content.text().starts_with(onnx::Message().text(kRelease, release()).bytes().text());
}

std::optional<Pack> read_pack(const KernelPack& stored) {
  if (!is_current(stored)) return std::nullopt;
  Pack pack{.target = Target::of(Target::kOldest)};
  std::string key;
  for (onnx::WireReader reader(stored.content.text()); const auto field = reader.next();) {
    switch (field->number) {
      case kArchitecture: pack.architecture = bounded(*field, Target::kOldest, 1000); break;
      case kGpu: pack.gpu = field->bytes(); break;
      case kCompilerMajor: pack.compiler_major = bounded(*field, 0, 1000); break;
      case kLevel: pack.level = bounded(*field, 0, 2); break;
      case kTargetArchitecture: pack.target.architecture = bounded(*field, Target::kOldest, 1000); break;
      case kMultiprocessors: pack.target.multiprocessors = bounded(*field, 1, 1 << 16); break;
      case kSharedBytes: pack.target.shared_bytes = bounded(*field, 48 << 10, 1 << 24); break;
      case kPtx: pack.target.ptx = field->integer() != 0; break;
      case kKey: key = field->bytes(); break;
      case kCandidate: pack.winners[key].candidate = bounded(*field, 0, INT32_MAX); break;
      case kNanoseconds: pack.winners[key].nanoseconds = field->integer(); break;
      case kBinary: pack.binaries[key] = field->bytes(); break;
      default: break;
    }
  }
  return pack;
}

}  // namespace kiln::cuda
