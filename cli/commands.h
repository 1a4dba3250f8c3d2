#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "model.h"
#include "vision_options.h"

namespace kiln::cli {

enum class ExitStatus { Done = 0, CheckFailed = 1, BadInput = 2, MachineFailed = 3 };

/// What an error means for the exit status.
inline ExitStatus status_for(ErrorCode code) {
  const bool machine =
      code == ErrorCode::Device || code == ErrorCode::OutOfMemory || code == ErrorCode::Internal;
  return machine ? ExitStatus::MachineFailed : ExitStatus::BadInput;
}

struct PredictArguments {
  ModelArguments model;
  VisionArguments vision;
  std::vector<std::string> images;
  std::optional<std::string> output_dir;
  bool no_overlay = false;
  bool dump_input = false;
  bool json = false;
};

struct RunArguments {
  ModelArguments model;
  std::vector<std::string> inputs;
  std::string output_dir;
  bool json = false;
};

struct BenchArguments {
  ModelArguments model;
  std::vector<std::string> inputs;
  std::optional<std::string> output_dir;
  std::optional<size_t> warmup;
  std::optional<size_t> runs;
  int streams = 1;
  std::string transfers = "off";
  std::string idle = "0";
  std::string duration = "0";
  std::string percentiles = "90,95,99";
  bool layers = false;
  std::optional<std::string> trace;
  std::optional<std::string> report;
  bool json = false;
};

struct BuildArguments {
  ModelArguments model;
  std::string output;
  std::string qdq_output;
  std::vector<std::string> min_shapes;
  std::vector<std::string> opt_shapes;
  std::vector<std::string> max_shapes;
  std::vector<std::string> targets;
  std::optional<std::string> workspace;
  std::string timing_cache;
  int warmup = 0;
  bool predictor = false;
  VisionArguments vision;
  bool json = false;
};

struct VerifyArguments {
  ModelArguments model;
  VisionArguments vision;
  std::vector<std::string> images;
  std::vector<std::string> inputs;
  std::string reference_device = "cpu";
  std::string reference_precision = "fp32";
  std::optional<std::string> reference_model;
  std::vector<std::string> reference_outputs;
  std::optional<std::string> record;
  std::optional<std::string> baseline;
  std::optional<std::string> max_error;
  std::optional<std::string> min_agreement;
  std::optional<std::string> max_score_difference;
  std::optional<std::string> match_iou;
  bool no_layers = false;
  std::optional<std::string> report;
  bool json = false;
};

struct TrtexecArguments {
  std::vector<std::string> flags;
};

struct InspectArguments {
  ModelArguments model;
  bool json = false;
};

struct DoctorArguments {
  bool json = false;
};

ExitStatus execute(const PredictArguments& arguments);
ExitStatus execute(const RunArguments& arguments);
ExitStatus execute(const BenchArguments& arguments);
ExitStatus execute(const BuildArguments& arguments);
ExitStatus execute(const VerifyArguments& arguments);
ExitStatus execute(const TrtexecArguments& arguments);
ExitStatus execute(const InspectArguments& arguments);
ExitStatus execute(const DoctorArguments& arguments);

}  // namespace kiln::cli
