// The flags of TensorRT's trtexec, in its spelling and units.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "kiln/kiln.hpp"

namespace kiln::cli {

class TrtexecFlags {
 public:
  /// Throws InvalidArgument for an unknown flag, and for a value that is missing or not wanted.
  explicit TrtexecFlags(const std::vector<std::string>& arguments);

  bool has(const std::string& name) const { return values_.contains(name); }
  /// Empty if the flag was not given.
  std::string text(const std::string& name) const { return has(name) ? values_.at(name) : ""; }
  double number(const std::string& name, double fallback, double most) const;
  int count(const std::string& name, int fallback, int least, int most) const;
  /// From a:1x3x256x256,b:1x128.
  std::vector<InputShape> shapes(const std::string& name) const;
  /// From a:fp32,b:fp16.
  std::vector<LayerPrecision> layer_precisions() const;

  /// Says so on standard error, if the flag was given.
  void has_no_effect(const std::string& name, std::string_view reason) const;
  /// The same for each flag that never has one, and with --loadEngine, for each that serves only a build.
  void report_idle_flags() const;

 private:
  std::map<std::string, std::string> values_;
};

/// Splits at the commas outside single quotes.
std::vector<std::string> split_trtexec_list(std::string_view text);

void print_trtexec_help();

}  // namespace kiln::cli
