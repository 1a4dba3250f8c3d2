#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "commands.h"
#include "print.h"

namespace kiln::cli {
namespace {

bool passed(const Json& check) { return check.at("ok"); }

void print_report(const Json& report) {
  std::vector<Row> rows;
  for (const Json& check : report.at("checks")) {
    rows.push_back({passed(check) ? "ok" : "FAILED", check.at("name"), check.at("detail")});
    if (check.contains("remedy")) rows.push_back({"", "", "To fix: " + check.at("remedy").get<std::string>()});
  }
  fmt::print("Kiln {}\n\n", report.at("version").get<std::string>());
  print_table(rows);
  fmt::print("\n{}\n", report.at("gpu_ready").get<bool>() ? "Models can run on the GPU or the CPU."
                                                          : "Models can run on the CPU only.");
}

}  // namespace

ExitStatus execute(const DoctorArguments& arguments) {
  const Json report = Json::parse(doctor());
  if (arguments.json) {
    print_json(report);
  } else {
    print_report(report);
  }
  const Json& checks = report.at("checks");
  return std::all_of(checks.begin(), checks.end(), passed) ? ExitStatus::Done : ExitStatus::CheckFailed;
}

}  // namespace kiln::cli
