#include "train/site.h"

namespace kiln::train {
namespace {

struct Sites {
  std::mutex mutex;
  std::map<std::pair<DeviceKind, int>, Site*> by_request;
  std::vector<Site*> all;
};

// It is never destroyed, since a finalizer may release a variable while the process ends.
Sites& sites() {
  static auto* const known = new Sites;
  return *known;
}

}  // namespace

Site::Site(ChosenDevice chosen, std::unique_ptr<Workshop> own)
    : info(std::move(chosen.info)),
      device(std::move(chosen.device)),
      workshop(std::move(own)),
      memory([this](size_t bytes) { return workshop->allocate(bytes); }) {}

Site& Site::at(DeviceKind kind, int index) {
  auto& [mutex, by_request, all] = sites();
  const std::scoped_lock lock(mutex);
  if (const auto known = by_request.find({kind, index}); known != by_request.end()) return *known->second;
  ChosenDevice chosen = choose_device(kind, index);
  auto same = std::ranges::find(all, chosen.info.text(), [](const Site* site) { return site->info.text(); });
  if (same == all.end()) {
    auto workshop = chosen.info.kind == DeviceKind::Cpu ? cpu::open_workshop()
                                                        : cuda::open_workshop(index, cache_folder_for({}));
    same = all.insert(same, new Site(std::move(chosen), std::move(workshop)));
  }
  return *(by_request[{kind, index}] = *same);
}

std::vector<Site*> Site::in_use() {
  const std::scoped_lock lock(sites().mutex);
  return sites().all;
}

}  // namespace kiln::train
