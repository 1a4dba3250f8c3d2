// A baseline's files. Its manifest lists the others, each with a hash.
#pragma once

#include "verify/json.h"

namespace kiln::verify {

/// Fills a folder beside the final one, which appears whole or not at all.
class FolderWriter {
 public:
  /// Throws File if anything but an empty folder is there.
  explicit FolderWriter(const Path& folder);
  ~FolderWriter();
  FolderWriter(const FolderWriter&) = delete;
  FolderWriter& operator=(const FolderWriter&) = delete;

  /// Lets `write` make the file, and returns `name`.
  std::string add(const std::string& name, const std::function<void(const Path&)>& write);
  /// Adds the format and the list of files to the manifest, and moves the folder into place.
  void finish(const Json& manifest);

 private:
  [[noreturn]] void refuse(std::string_view cause) const;

  Path given_;
  Path final_;
  Path temporary_;
  Json files_ = Json::object();
};

/// Nothing in the folder is trusted.
class FolderReader {
 public:
  /// Throws Unsupported for a later format.
  explicit FolderReader(Path folder);

  const Path& path() const { return folder_; }
  const nlohmann::json& manifest() const { return manifest_; }
  /// Throws unless the file is listed, lies inside the folder and has its hash.
  Bytes read(const std::string& name) const;
  nlohmann::json read_json(const std::string& name) const;

  /// Names the baseline in whatever error `work` throws.
  void reading(const std::function<void()>& work) const;

 private:
  Bytes read_inside(const std::string& name) const;

  Path folder_;
  nlohmann::json manifest_;
};

/// Throws InvalidArgument unless it is a whole number in that range. The library would cast any number.
int whole_number(const nlohmann::json& json, int least, int most);

}  // namespace kiln::verify
