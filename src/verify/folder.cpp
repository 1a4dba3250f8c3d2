#include "verify/folder.h"

#include <random>

#include "core/error.h"
#include "core/os.h"
#include "core/streams.h"
#include "runtime/stored_options.h"
#include "verify/origin.h"

namespace kiln::verify {
namespace {

namespace fs = std::filesystem;

constexpr const char* kManifest = "baseline.json";
constexpr const char* kFormatKey = "kiln_baseline";
constexpr int kFormat = 1;

nlohmann::json parse_object(const Bytes& file, std::string_view name) {
  if (nests_too_deeply(file.text())) fail(ErrorCode::InvalidArgument, "'{}' is nested too deeply", name);
  nlohmann::json json = nlohmann::json::parse(file.text(), nullptr, /*allow_exceptions=*/false);
  if (!json.is_object()) fail(ErrorCode::InvalidArgument, "'{}' is damaged: it is not a JSON object", name);
  return json;
}

bool stays_inside(const Path& relative) {
  return !relative.empty() && !relative.has_root_path() && std::ranges::count(relative, Path("..")) == 0;
}

}  // namespace

FolderWriter::FolderWriter(const Path& folder) : given_(folder) {
  if (folder.empty()) refuse("the path is empty");
  std::error_code error;
  final_ = os::full_path(folder, error);
  if (error) refuse(error.message());
  if (!final_.has_filename()) final_ = final_.parent_path();
  std::error_code ignored;
  if (fs::exists(fs::symlink_status(final_, ignored)) &&
      !(fs::is_directory(final_, ignored) && fs::is_empty(final_, ignored))) {
    refuse("something is already there; name a new folder, or delete that yourself");
  }
  if (fs::equivalent(final_, ".", ignored)) refuse("it is the working folder; name a new folder");
  fs::create_directories(final_.parent_path(), error);
  std::random_device random;
  temporary_ = final_.parent_path() / fmt::format(".kiln-{:08x}{:08x}.tmp", random(), random());
  if (!error) fs::create_directory(temporary_, error);
  if (error) refuse(error.message());
}

FolderWriter::~FolderWriter() {
  std::error_code ignored;
  fs::remove_all(temporary_, ignored);
}

std::string FolderWriter::add(const std::string& name, const std::function<void(const Path&)>& write) {
  const Path path = temporary_ / path_from_utf8(name);
  std::error_code error;
  fs::create_directories(path.parent_path(), error);
  if (error) refuse(error.message());
  write(path);
  files_[name] = hash_of(read_file(path).data);
  return name;
}

void FolderWriter::finish(const Json& manifest) {
  Json whole{{kFormatKey, kFormat}};
  whole.update(manifest);
  whole["files"] = files_;
  write_file(temporary_ / kManifest, {text_of(whole, 1), "\n"});
  std::error_code error;
  // Windows does not rename over a folder. Only an empty one can be removed like this.
  if (fs::is_directory(final_, error)) fs::remove(final_, error);
  error = move_into_place(temporary_, final_);
  if (error) refuse(error.message());
}

void FolderWriter::refuse(std::string_view cause) const {
  fail(ErrorCode::File, "cannot record the baseline '{}': {}", to_utf8(given_), cause);
}

FolderReader::FolderReader(Path folder) : folder_(std::move(folder)) {
  reading([&] {
    manifest_ = parse_object(read_inside(kManifest), kManifest);
    const int format = whole_number(manifest_.at(kFormatKey), 1, INT32_MAX);
    if (format > kFormat) {
      fail(ErrorCode::Unsupported, "it has format {}, but Kiln {} reads only up to {}; use a later release",
           format, KILN_VERSION, kFormat);
    }
  });
}

Bytes FolderReader::read_inside(const std::string& name) const {
  if (name.find('\0') != std::string::npos || !stays_inside(path_from_utf8(name)))
    fail(ErrorCode::InvalidArgument, "'{}' is not a path inside its folder", name);
  const Path path = folder_ / path_from_utf8(name);
  std::error_code error;
  const Path real = os::real_path(path, error);
  if (error) fail(ErrorCode::File, "cannot read '{}': {}", name, error.message());
  if (!stays_inside(real.lexically_relative(os::real_path(folder_.empty() ? Path(".") : folder_, error))))
    fail(ErrorCode::InvalidArgument, "'{}' is a link that leaves its folder", name);
  return read_file(path);
}

Bytes FolderReader::read(const std::string& name) const {
  Bytes file = read_inside(name);
  if (manifest_.at("files").at(name) != hash_of(file.data))
    fail(ErrorCode::InvalidArgument, "'{}' has changed since it was recorded", name);
  return file;
}

nlohmann::json FolderReader::read_json(const std::string& name) const { return parse_object(read(name), name); }

void FolderReader::reading(const std::function<void()>& work) const {
  try {
    work();
  } catch (const Error& error) {
    fail(error.code() == ErrorCode::InvalidModel ? ErrorCode::InvalidArgument : error.code(),
         "cannot read the baseline '{}': {}", to_utf8(folder_), error.what());
  } catch (const nlohmann::json::exception& error) {
    // What follows the library's own name for the error.
    const std::string_view cause = error.what();
    fail(ErrorCode::InvalidArgument, "cannot read the baseline '{}': it is damaged:{}", to_utf8(folder_),
         cause.substr(cause.find(']') + 1));
  }
}

int whole_number(const nlohmann::json& json, int least, int most) {
  if (!json.is_number_integer() || json.get<double>() < least || json.get<double>() > most)
    fail(ErrorCode::InvalidArgument, "it is damaged: a value is not a whole number from {} to {}", least, most);
  return json.get<int>();
}

}  // namespace kiln::verify
