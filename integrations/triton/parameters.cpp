#include "parameters.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <functional>
#include <limits>
#include <optional>
#include <ranges>
#include <string_view>
#include <vector>

#include "errors.h"

namespace kiln::triton {
namespace {

using Shapes = std::vector<InputShape>;

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (const auto part : std::views::split(text, separator)) parts.emplace_back(part.begin(), part.end());
  return parts;
}

template <class Integer>
std::optional<Integer> to_count(std::string_view text) {
  Integer value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size() || std::cmp_less(value, 0)) return std::nullopt;
  return value;
}

struct Parameter {
  std::string_view name;
  std::string_view text;

  [[noreturn]] void reject(std::string_view expected) const {
    refuse("the parameter '{}' must be {}, but is '{}'", name, expected, text);
  }

  template <class Integer>
  Integer count() const {
    const std::optional<Integer> value = to_count<Integer>(text);
    if (!value) reject(fmt::format("a whole number from 0 to {}", std::numeric_limits<Integer>::max()));
    return *value;
  }

  bool flag() const {
    if (text != "true" && text != "false") reject("true or false");
    return text == "true";
  }

  Precision precision() const {
    for (const Precision known : {Precision::Fp32, Precision::Tf32, Precision::Fp16, Precision::Int8}) {
      if (text == name_of(known)) return known;
    }
    reject("fp32, tf32, fp16 or int8");
  }

  /// Reads a part of the text, such as "ids=1x128 mask=1x128".
  Shapes shapes(std::string_view list) const {
    constexpr std::string_view kExpected = "names and sizes, such as 'ids=1x128 mask=1x128'";
    Shapes result;
    for (const std::string_view entry : split(list, ' ')) {
      if (entry.empty()) continue;
      const size_t equals = entry.rfind('=');
      if (equals == 0 || equals >= entry.size() - 1) reject(kExpected);
      InputShape& input = result.emplace_back(InputShape{std::string(entry.substr(0, equals)), {}});
      for (const std::string_view part : split(entry.substr(equals + 1), 'x')) {
        const std::optional<int64_t> size = to_count<int64_t>(part);
        if (!size) reject(kExpected);
        input.shape.push_back(*size);
      }
    }
    if (result.empty()) reject(kExpected);
    return result;
  }

  /// Sets one bound of each profile. Semicolons part the profiles.
  void set_bound(std::vector<Profile>& profiles, Shapes Profile::* bound) const {
    const std::vector<std::string_view> lists = text.empty() ? std::vector{text} : split(text, ';');
    if (!profiles.empty() && profiles.size() != lists.size()) {
      refuse(
          "the parameters min_shape, opt_shape and max_shape must list as many profiles as each other, "
          "but '{}' lists {} and another lists {}",
          name, lists.size(), profiles.size());
    }
    profiles.resize(lists.size());
    for (size_t i = 0; i < lists.size(); ++i) profiles[i].*bound = shapes(lists[i]);
  }
};

}  // namespace

EngineOptions parse_parameters(const std::map<std::string, std::string>& parameters) {
  EngineOptions options;
  const std::map<std::string_view, std::function<void(Parameter)>> setters{
      {"precision", [&](Parameter p) { options.precision = p.precision(); }},
      {"threads", [&](Parameter p) { options.threads = p.count<int>(); }},
      {"optimization_level", [&](Parameter p) { options.optimization_level = p.count<int>(); }},
      {"shape", [&](Parameter p) { options.shapes = p.shapes(p.text); }},
      {"min_shape", [&](Parameter p) { p.set_bound(options.profiles, &Profile::min); }},
      {"opt_shape", [&](Parameter p) { p.set_bound(options.profiles, &Profile::opt); }},
      {"max_shape", [&](Parameter p) { p.set_bound(options.profiles, &Profile::max); }},
      {"workspace_limit", [&](Parameter p) { options.workspace_limit = p.count<size_t>(); }},
      {"warmup_runs", [&](Parameter p) { options.warmup_runs = p.count<int>(); }},
      {"deterministic", [&](Parameter p) { options.deterministic = p.flag(); }},
      {"allow_external_links", [&](Parameter p) { options.allow_external_links = p.flag(); }},
  };
  for (const auto& [name, text] : parameters) {
    if (name.starts_with("TRITON_")) continue;  // The server's own.
    const auto setter = setters.find(name);
    if (setter == setters.end())
      refuse("there is no parameter '{}'; choose from: {}", name, fmt::join(std::views::keys(setters), ", "));
    setter->second({name, text});
  }
  return options;
}

}  // namespace kiln::triton
