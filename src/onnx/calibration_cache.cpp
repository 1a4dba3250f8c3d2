#include "onnx/calibration_cache.h"

#include <algorithm>
#include <bit>
#include <charconv>
#include <cmath>

#include "core/error.h"
#include "onnx/proto.h"

namespace kiln::onnx {
namespace {

constexpr size_t kLargestCache = size_t{64} << 20;
constexpr size_t kLongestQuote = 80;

std::string_view without_blanks(std::string_view text) {
  constexpr std::string_view kBlanks = " \t";
  text.remove_prefix(std::min(text.find_first_not_of(kBlanks), text.size()));
  return text.substr(0, text.find_last_not_of(kBlanks) + 1);
}

std::string_view take_line(std::string_view& text) {
  const std::string_view line = text.substr(0, text.find_first_of("\r\n"));
  text.remove_prefix(line.size());
  if (!text.empty()) text.remove_prefix(text.starts_with("\r\n") ? 2 : 1);
  return without_blanks(line);
}

/// The value of level 127. It is 0 for a tensor with no scale.
float cached_peak(std::string_view hex) {
  uint32_t bits = 0;
  const auto [end, problem] = std::from_chars(hex.data(), hex.data() + hex.size(), bits, 16);
  // Fewer digits would be a scale below 1e-29: a file that was cut short.
  if (problem != std::errc() || end != hex.data() + hex.size() || (bits != 0 && hex.size() != 8)) {
    fail(ErrorCode::InvalidArgument, "'{}' is not a scale, which is 8 hexadecimal digits",
         abbreviated(hex, kLongestQuote));
  }
  const auto scale = std::bit_cast<float>(bits);
  if (!std::isfinite(scale * 127) || scale < 0)
    fail(ErrorCode::InvalidArgument, "the scale {} is {}, but must be positive and finite", hex, scale);
  return scale * 127;
}

void add_cache_entry(std::string_view line, TensorRanges& ranges) {
  const size_t colon = line.rfind(':');
  if (colon == std::string_view::npos || colon == 0)
    fail(ErrorCode::InvalidArgument, "expected 'NAME: SCALE', but found '{}'",
         abbreviated(line, kLongestQuote));
  const std::string_view name = without_blanks(line.substr(0, colon));
  const float peak = cached_peak(without_blanks(line.substr(colon + 1)));
  if (peak == 0 || ranges.emplace(name, ValueRange{-peak, peak}).first->second.high == peak) return;
  fail(ErrorCode::InvalidArgument, "'{}' already has another scale", abbreviated(name, kLongestQuote));
}

}  // namespace

TensorRanges parse_calibration_cache(std::string_view text, std::string_view source) {
  const auto refuse = [&](std::string_view why) {
    fail(ErrorCode::InvalidArgument, "cannot read '{}' as a TensorRT calibration cache: {}", source, why);
  };
  if (text.size() > kLargestCache) refuse(fmt::format("it is larger than {} MiB", kLargestCache >> 20));
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF")) refuse("it is UTF-16; save it as UTF-8");
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);

  TensorRanges ranges;
  bool has_header = false;
  for (size_t number = 1; !text.empty(); ++number) {
    const std::string_view line = take_line(text);
    if (line.empty()) continue;
    if (!has_header && !line.starts_with("TRT-"))
      refuse(fmt::format("line {}: expected a header such as 'TRT-8601-EntropyCalibration2'", number));
    try {
      if (has_header) add_cache_entry(line, ranges);
    } catch (const Error& error) {
      refuse(fmt::format("line {}: {}", number, error.what()));
    }
    has_header = true;
  }
  if (ranges.empty()) refuse("it holds no scales");
  return ranges;
}

}  // namespace kiln::onnx
