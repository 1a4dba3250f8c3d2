// Images pass through three stages: decoding, the model, and writing files. Other threads do the first and the
// last for the neighbouring images while the model runs, and results are printed in order.
#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <deque>
#include <future>
#include <thread>

#include "commands.h"
#include "files.h"
#include "image_list.h"
#include "image_report.h"
#include "print.h"
#include "terminal.h"

namespace kiln::cli {
namespace {

/// The most memory in the images that wait at either side of the model.
constexpr size_t kWaitingBytes = size_t{256} << 20;
constexpr unsigned kMostWaiting = 8;

struct Job {
  const ListedImage* listed;
  std::optional<Image> picture;
  ImageReport report;
  std::optional<Error> error;

  /// Runs a stage unless an earlier one failed. A fault of the device or of Kiln ends the whole command.
  template <class Stage>
  void attempt(const Stage& stage) {
    try {
      if (!error) stage();
    } catch (const Error& failure) {
      if (failure.code() == ErrorCode::Device || failure.code() == ErrorCode::Internal) throw;
      const std::string message = failure.what();
      const bool named = message.find("'" + report.image + "'") != std::string::npos;
      error = named ? failure : Error(failure.code(), fmt::format("'{}': {}", report.image, message));
      picture.reset();
    }
  }
};

class Command {
 public:
  explicit Command(const PredictArguments& arguments)
      : arguments_(arguments),
        settings_(parse_vision_options(arguments.vision)),
        images_(list_images(arguments.images)) {
    settings_.predictor.engine = engine_options(arguments.model, bar_);
    calibrate_with({.window = settings_.window}, settings_.predictor.engine);
    if (arguments.output_dir) choose_stems(images_, to_path(*arguments.output_dir));
  }

  ExitStatus run() {
    while (more_to_decode()) {
      std::vector<Job> batch = next_batch();
      predict(batch);
      for (Job& job : batch) {
        writing_.push_back(std::async(policy(), &Command::finish, this, std::move(job)));
        while (writing_.size() > waiting_ || next_is_written()) print_next();
      }
    }
    while (!writing_.empty()) print_next();
    bar_.erase();
    if (failed_ > 0 && images_.size() > 1)
      fmt::print(stderr, "kiln: {} of {} images failed\n", failed_, images_.size());
    return status_;
  }

 private:
  bool more_to_decode() const { return started_ < images_.size() || !decoding_.empty(); }
  std::launch policy() const { return waiting_ > 0 ? std::launch::async : std::launch::deferred; }

  bool next_is_written() const {
    return !writing_.empty() && writing_.front().wait_for(std::chrono::seconds(0)) == std::future_status::ready;
  }

  Job decode(const ListedImage& listed) const {
    Job job{.listed = &listed, .report = {.image = to_utf8(listed.path)}, .error = listed.error};
    job.attempt([&] {
      const auto start = std::chrono::steady_clock::now();
      job.picture = Image::load(listed.path);
      job.report.decode_ms =
          std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
      if (settings_.window)
        job.picture = job.picture->window(settings_.window->first, settings_.window->second);
    });
    return job;
  }

  void start_decoding(size_t count) {
    for (; decoding_.size() < count && started_ < images_.size(); ++started_) {
      decoding_.push_back(std::async(policy(), &Command::decode, this, std::cref(images_[started_])));
    }
  }

  Job next_decoded() {
    start_decoding(1);
    Job job = decoding_.front().get();
    decoding_.pop_front();
    if (job.picture) {
      largest_bytes_ = std::max(largest_bytes_, job.picture->view().byte_size);
      const unsigned threads = std::clamp(std::thread::hardware_concurrency(), 1U, kMostWaiting);
      waiting_ = std::min<size_t>(threads, kWaitingBytes / largest_bytes_);
    }
    start_decoding(waiting_);
    return job;
  }

  /// The images of one run, and those among them that could not be decoded. A tiled image fills runs by itself.
  std::vector<Job> next_batch() {
    std::vector<Job> batch;
    int pictures = 0;
    do {
      const Job& job = batch.emplace_back(next_decoded());
      if (!job.picture) continue;
      if (!predictor_) load(job.picture->size());
      ++pictures;
    } while (more_to_decode() && pictures > 0 && pictures < predictor_->batch_size() &&
             !settings_.predict.tiled);
    return batch;
  }

  void load(Size first_picture) {
    PredictorOptions options = settings_.predictor;
    // A plan's kernels are for the size that it was built for. Deterministic results must not follow the
    // choice of the first picture.
    if (!options.frame_size && !options.engine.deterministic &&
        kind_of(arguments_.model) != ModelKind::PredictorPlan)
      options.frame_size = settings_.predict.tiled ? settings_.predict.tile_size : first_picture;
    predictor_ = Predictor::load(to_path(arguments_.model.path), options);
    bar_.erase();
    if (arguments_.output_dir) create_folder(*arguments_.output_dir);
    report_choices(arguments_.model, *predictor_);
    draw_progress();
  }

  void predict(std::vector<Job>& batch) const {
    std::vector<Image> pictures;
    for (const Job& job : batch) {
      if (job.picture) pictures.push_back(*job.picture);
    }
    std::vector<Prediction> together;
    try {
      if (pictures.size() > 1) together = predictor_->predict(pictures, settings_.predict);
    } catch (const Error& error) {
      // Running them one by one shows which of them is to blame.
      if (error.code() == ErrorCode::Device || error.code() == ErrorCode::Internal) throw;
    }
    auto next = together.begin();
    for (Job& job : batch) {
      job.attempt([&] {
        job.report.prediction =
            together.empty() ? predictor_->predict(*job.picture, settings_.predict) : std::move(*next++);
        if (arguments_.dump_input) save(job, "input", kInputSuffix, predictor_->preprocess(*job.picture));
      });
    }
  }

  template <class Contents>
  void save(Job& job, std::string_view kind, std::string_view suffix, const Contents& contents) const {
    const std::filesystem::path path =
        to_path(*arguments_.output_dir) / to_path(job.listed->stem + std::string(suffix));
    contents.save(path);
    job.report.files.emplace_back(kind, to_utf8(path));
  }

  Job finish(Job job) const {
    job.attempt([&] {
      const Prediction& prediction = job.report.prediction;
      if (arguments_.output_dir && !arguments_.no_overlay) {
        save(job, "overlay", kOverlaySuffix, prediction.overlay(*job.picture));
      }
      job.picture.reset();
      if (!prediction.class_map) return;
      if (arguments_.output_dir) save(job, "mask", kMaskSuffix, prediction.class_map_image());
      job.report.areas = prediction.areas();
      job.report.regions = prediction.regions(settings_.min_area);
    });
    return job;
  }

  void print_next() {
    const Job job = writing_.front().get();
    writing_.pop_front();
    bar_.erase();
    if (job.error) {
      ++failed_;
      status_ = std::max(status_, status_for(job.error->code()));
      fmt::print(stderr, "kiln: error: {}\n", job.error->what());
      if (arguments_.json) {
        fmt::print("{{\"image\":{},\"error\":{}}}\n", json_string(job.report.image),
                   json_string(job.error->what()));
      }
    } else if (arguments_.json) {
      print_as_json(job.report, *predictor_);
    } else {
      print_as_text(job.report);
    }
    if (std::fflush(stdout) != 0) throw std::runtime_error("cannot write to standard output");
    ++printed_;
    draw_progress();
  }

  void draw_progress() {
    if (images_.size() > 1 && stderr_is_terminal())
      bar_.draw("images", printed_, static_cast<int>(images_.size()));
  }

  const PredictArguments& arguments_;
  ProgressBar bar_;
  VisionSettings settings_;
  std::vector<ListedImage> images_;
  std::optional<Predictor> predictor_;
  size_t started_ = 0;
  size_t largest_bytes_ = 1;
  size_t waiting_ = 0;  ///< How many images may wait at either side of the model.
  int printed_ = 0;
  int failed_ = 0;
  ExitStatus status_ = ExitStatus::Done;
  // Last, so that their threads end before anything that they use.
  std::deque<std::future<Job>> decoding_;
  std::deque<std::future<Job>> writing_;
};

}  // namespace

ExitStatus execute(const PredictArguments& arguments) { return Command(arguments).run(); }

}  // namespace kiln::cli
