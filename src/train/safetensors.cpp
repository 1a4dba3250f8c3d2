#include "train/safetensors.h"

#include <algorithm>
#include <cstring>
#include <nlohmann/json.hpp>
#include <set>

#include "core/error.h"
#include "core/streams.h"

namespace kiln::train {
namespace {

using Json = nlohmann::json;

constexpr size_t kLengthBytes = sizeof(uint64_t);
constexpr size_t kLongestHeader = 16 << 20;
constexpr const char* kMetadataKey = "__metadata__";

struct Spelling {
  std::string_view text;
  DType dtype;
};

constexpr Spelling kSpellings[] = {
    {"F32", DType::F32},   {"F16", DType::F16},        {"BF16", DType::BF16},     {"F64", DType::F64},
    {"I8", DType::I8},     {"I16", DType::I16},        {"I32", DType::I32},       {"I64", DType::I64},
    {"U8", DType::U8},     {"U16", DType::U16},        {"U32", DType::U32},       {"U64", DType::U64},
    {"BOOL", DType::Bool}, {"F8_E4M3", DType::F8E4M3}, {"F8_E5M2", DType::F8E5M2}};

uint64_t header_length(std::string_view file) {
  uint64_t length = 0;
  std::memcpy(&length, file.data(), kLengthBytes);
  return length;
}

/// Refuses what a parsed header would hide, and what would make it take far more memory than its text.
class HeaderCheck final : public Json::json_sax_t {
 public:
  bool null() override { return true; }
  bool boolean(bool) override { return true; }
  bool number_integer(number_integer_t) override { return true; }
  bool number_unsigned(number_unsigned_t) override { return true; }
  bool number_float(number_float_t, const string_t&) override { return true; }
  bool string(string_t&) override { return true; }
  bool binary(binary_t&) override { return true; }
  bool start_object(size_t) override { return enter(); }
  bool start_array(size_t) override { return enter(); }
  bool end_object() override { return leave(); }
  bool end_array() override { return leave(); }

  bool key(string_t& key) override {
    if (!keys_.back().insert(key).second)
      fail(ErrorCode::InvalidModel, "its header has {} twice", quoted_name(key));
    return true;
  }

  bool parse_error(size_t position, const std::string&, const Json::exception&) override {
    fail(ErrorCode::InvalidModel, "its header is not JSON, from byte {} of the file", kLengthBytes + position);
  }

 private:
  bool enter() {
    if (keys_.size() == 3) fail(ErrorCode::InvalidModel, "its header is nested too deeply");
    keys_.emplace_back();
    return true;
  }

  bool leave() {
    keys_.pop_back();
    return true;
  }

  std::vector<std::set<std::string>> keys_;
};

struct HeaderEntry {
  std::string name;
  DType dtype;
  Extents shape;
  uint64_t begin;
  uint64_t end;
};

Extents counts_in(const Json& entry, const char* field, const std::string& name) {
  const auto is_count = [](const Json& x) { return x.is_number_unsigned() && x.get<uint64_t>() <= INT64_MAX; };
  const auto list = entry.find(field);
  if (list == entry.end() || !list->is_array() || list->size() > kMostStoredAxes ||
      !std::all_of(list->begin(), list->end(), is_count)) {
    fail(ErrorCode::InvalidModel, "the {} of {} must be a short list of whole numbers that are not negative",
         field, quoted_name(name));
  }
  return list->get<Extents>();
}

HeaderEntry header_entry(const std::string& name, const Json& entry) {
  const auto type = entry.find("dtype");
  if (type == entry.end() || !type->is_string())
    fail(ErrorCode::InvalidModel, "{} has no dtype", quoted_name(name));
  const auto& spelt = type->get_ref<const std::string&>();
  const auto* known = std::ranges::find(kSpellings, spelt, &Spelling::text);
  if (known == std::end(kSpellings))
    fail(ErrorCode::Unsupported, "{} has the type {}, which Kiln lacks", quoted_name(name), quoted_name(spelt));

  const Extents shape = counts_in(entry, "shape", name), offsets = counts_in(entry, "data_offsets", name);
  const size_t size = stored_size(name, known->dtype, shape);
  if (offsets.size() != 2 || offsets[1] - offsets[0] != static_cast<int64_t>(size)) {
    fail(ErrorCode::InvalidModel, "{} is {} {}, which takes {} bytes, but its data_offsets are {}",
         quoted_name(name), known->dtype, to_text(shape), size, to_text(offsets));
  }
  return {name, known->dtype, shape, static_cast<uint64_t>(offsets[0]), static_cast<uint64_t>(offsets[1])};
}

Archive::Metadata header_metadata(const Json& entries) {
  if (entries.is_null()) return {};
  if (!entries.is_object() || !std::all_of(entries.begin(), entries.end(), std::mem_fn(&Json::is_string)))
    fail(ErrorCode::InvalidModel, "its {} must map names to text", kMetadataKey);
  Archive::Metadata metadata;
  for (const auto& [key, value] : entries.items()) metadata.emplace(key, value.get<std::string>());
  return metadata;
}

std::string_view header_text(std::string_view file) {
  if (file.size() < kLengthBytes) fail(ErrorCode::InvalidModel, "it is cut short, before its header");
  const uint64_t length = header_length(file);
  if (length > file.size() - kLengthBytes) {
    fail(ErrorCode::InvalidModel, "it is cut short: its header takes {} bytes, and the file has only {}",
         length, file.size());
  }
  if (length > kLongestHeader)
    fail(ErrorCode::Unsupported, "its header takes {} bytes, and Kiln allows {}", length, kLongestHeader);
  return file.substr(kLengthBytes, length);
}

std::string padded_header(const Json& header) {
  std::string text;
  try {
    text = header.dump();
  } catch (const Json::type_error&) {
    fail(ErrorCode::InvalidArgument, "a checkpoint's names and metadata must be valid UTF-8");
  }
  text.append(-text.size() % kLengthBytes, ' ');
  if (text.size() > kLongestHeader) {
    fail(ErrorCode::InvalidArgument, "the checkpoint's names and metadata take {} bytes, and Kiln allows {}",
         text.size(), kLongestHeader);
  }
  return text;
}

}  // namespace

bool has_safetensors_header(std::string_view file) {
  return file.size() > kLengthBytes && file[kLengthBytes] == '{' &&
         header_length(file) <= file.size() - kLengthBytes;
}

bool starts_as_safetensors(std::string_view file) {
  if (file.size() < kLengthBytes) return false;
  const std::string_view start = file.substr(kLengthBytes, 2);
  return start == "{\"" ||
         (start.size() < 2 && header_length(file) > 1 && header_length(file) <= kLongestHeader);
}

Archive parse_safetensors(const Bytes& file) {
  const std::string_view text = header_text(file.text());
  HeaderCheck check;
  Json::sax_parse(text, &check);
  const Json header = Json::parse(text);
  if (!header.is_object()) fail(ErrorCode::InvalidModel, "its header is not a JSON object");

  Archive archive;
  std::vector<HeaderEntry> entries;
  for (const auto& [key, value] : header.items()) {
    if (key == kMetadataKey) {
      archive.metadata = header_metadata(value);
    } else {
      entries.push_back(header_entry(key, value));
    }
  }
  std::ranges::sort(entries, {}, [](const HeaderEntry& entry) { return std::pair(entry.begin, entry.end); });

  const std::string_view data = file.text().substr(kLengthBytes + text.size());
  uint64_t used = 0;
  for (const auto& [name, dtype, shape, begin, end] : entries) {
    if (begin != used) {
      fail(ErrorCode::InvalidModel, "the data of {} starts at {}, but that before it ends at {}",
           quoted_name(name), begin, used);
    }
    if (end > data.size()) {
      fail(ErrorCode::InvalidModel, "it is cut short: the data of {} ends at {}, and there are only {} bytes",
           quoted_name(name), end, data.size());
    }
    archive.tensors.emplace(name, stored_tensor(name, dtype, shape, data.substr(begin, end - begin), file));
    used = end;
  }
  if (used != data.size()) fail(ErrorCode::InvalidModel, "{} bytes follow its last tensor", data.size() - used);
  return archive;
}

void write_safetensors(const Path& path, const Archive& archive) {
  // The widest types go first, so that every tensor is aligned.
  std::vector<const Archive::Tensors::value_type*> order;
  for (const auto& entry : archive.tensors) order.push_back(&entry);
  std::ranges::stable_sort(order, std::greater(), [](auto* entry) { return size_of(entry->second.dtype()); });

  Json header = Json::object();
  for (const auto& [key, value] : archive.metadata) header[kMetadataKey][key] = value;
  size_t used = 0;
  for (const auto* entry : order) {
    const auto& [name, tensor] = *entry;
    if (name == kMetadataKey) fail(ErrorCode::InvalidArgument, "a tensor cannot be named '{}'", name);
    const auto* known = std::ranges::find(kSpellings, tensor.dtype(), &Spelling::dtype);
    if (known == std::end(kSpellings))
      fail(ErrorCode::Unsupported, "'{}' is {}, which safetensors lacks", name, tensor.dtype());
    header[name] = {
        {"dtype", known->text}, {"shape", tensor.shape()}, {"data_offsets", {used, used + tensor.byte_size()}}};
    used += tensor.byte_size();
  }

  const std::string text = padded_header(header);
  const uint64_t length = text.size();
  write_stream(path, [&](std::ostream& stream) {
    stream.write(reinterpret_cast<const char*>(&length), kLengthBytes) << text;
    for (const auto* entry : order) {
      const Tensor& tensor = entry->second;
      stream.write(static_cast<const char*>(tensor.data()), static_cast<std::streamsize>(tensor.byte_size()));
    }
  });
}

}  // namespace kiln::train
