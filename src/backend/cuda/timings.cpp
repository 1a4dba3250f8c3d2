#include "backend/cuda/timings.h"

#include <charconv>
#include <sstream>

#include "core/error.h"

namespace kiln::cuda {
namespace {

constexpr std::string_view kKind = "timings";
constexpr std::string_view kHeader = "Kiln timing cache\n";

/// Reads the two numbers that start `text`.
std::optional<Winner> parse_winner(std::string_view text, const Choice& choice) {
  Winner winner;
  const char* end = text.data() + text.size();
  const auto first = std::from_chars(std::to_address(text.begin()), end, winner.candidate);
  if (first.ec != std::errc() || first.ptr == end || winner.candidate >= choice.candidates.size())
    return std::nullopt;
  if (std::from_chars(first.ptr + 1, end, winner.nanoseconds).ec != std::errc()) return std::nullopt;
  return winner;
}

}  // namespace

Timings::Timings(std::string machine, DiskCache cache, std::optional<Path> file)
    : machine_(std::move(machine)), cache_(std::move(cache)), file_(std::move(file)) {
  read_file_entries();
}

void Timings::read_file_entries() {
  std::error_code ignored;
  if (!file_ || !std::filesystem::exists(*file_, ignored)) return;
  const Bytes file = read_file(*file_);
  std::istringstream lines{std::string(file.text())};
  std::string key, rest;
  // Git may have changed the ends of the lines.
  if (std::getline(lines, rest) && !rest.starts_with(kHeader.substr(0, kHeader.size() - 1))) {
    fail(ErrorCode::InvalidArgument, "'{}' is not one of Kiln's timing caches; name a new file",
         to_utf8(*file_));
  }
  while (lines >> key >> std::ws && std::getline(lines, rest)) entries_.emplace(key, rest);
}

std::optional<Winner> Timings::find(const Choice& choice) {
  if (const auto entry = entries_.find(digest(machine_ + choice.key)); entry != entries_.end()) {
    if (const auto winner = parse_winner(entry->second, choice)) return winner;
  }
  const auto winner = parse_winner(cache_.find(kKind, machine_ + choice.key).value_or(""), choice);
  if (winner) remember(choice, *winner);
  return winner;
}

// Only the first two numbers are read back. The rest is for whoever wants to improve the cost model.
void Timings::store(const Choice& choice, const std::vector<Winner>& results, std::string_view label) {
  std::string text;
  for (const auto& [candidate, nanoseconds] : results) {
    const Kernel& kernel = choice.candidates[candidate];
    text += fmt::format("{} {} ns, estimate {:.0f} ns, {}\n", candidate, nanoseconds,
                        kernel.cost ? kernel.cost({}) : 0, kernel.name());
  }
  cache_.store(kKind, machine_ + choice.key, fmt::format("{}{}\n", text, label));
  remember(choice, results.front());
}

void Timings::remember(const Choice& choice, const Winner& winner) {
  entries_[digest(machine_ + choice.key)] = fmt::format("{} {}", winner.candidate, winner.nanoseconds);
  changed_ = true;
}

void Timings::save() {
  if (!file_ || !changed_) return;
  read_file_entries();  // Another build may have added some.
  std::string text;
  for (const auto& [key, rest] : entries_) text += fmt::format("{} {}\n", key, rest);
  write_file(*file_, {kHeader, text});
}

}  // namespace kiln::cuda
