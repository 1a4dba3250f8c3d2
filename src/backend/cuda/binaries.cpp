#include "backend/cuda/binaries.h"

#include <atomic>
#include <thread>

#include "backend/cuda/compiler.h"
#include "core/thread_pool.h"

namespace kiln::cuda {

Binaries compile_all(const std::vector<const Kernel*>& kernels, const Target& target, const DiskCache& cache,
                     const Progress& progress) {
  constexpr std::string_view kKind = "kernels";
  constexpr std::string_view kStage = "Compiling kernels";
  const std::string fingerprint = compiler_fingerprint(target);
  Binaries binaries;
  std::vector<Binaries::value_type*> missing;
  for (const Kernel* kernel : kernels) {
    const auto [entry, added] = binaries.try_emplace(kernel->source);
    if (!added) continue;
    entry->second = cache.find(kKind, fingerprint + kernel->source).value_or("");
    if (entry->second.empty()) missing.push_back(&*entry);
  }
  if (missing.empty()) return binaries;

  const int total = static_cast<int>(missing.size());
  const std::thread::id builder = std::this_thread::get_id();
  std::atomic<int> next = 0;
  std::atomic<int> done = 0;
  if (progress) progress(kStage, 0, total);
  // Compilations differ widely in length, so each thread takes one at a time.
  parallel_for(total, 1, [&](int64_t, int64_t) {
    try {
      for (int i = next++; i < total; i = next++) {
        auto& [source, binary] = *missing[i];
        binary = compile(source, target);
        cache.store(kKind, fingerprint + source, binary);
        const int finished = ++done;
        if (progress && finished < total && std::this_thread::get_id() == builder)
          progress(kStage, finished, total);
      }
    } catch (...) {
      next = total;
      throw;
    }
  });
  if (progress) progress(kStage, total, total);
  return binaries;
}

}  // namespace kiln::cuda
