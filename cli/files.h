// The paths and tensor files that commands read and write.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "kiln/kiln.hpp"

namespace kiln::cli {

std::filesystem::path to_path(std::string_view utf8);
std::string to_utf8(const std::filesystem::path& path);

/// Whether the folder itself holds the file, or would.
bool is_in_folder(const std::filesystem::path& file, const std::filesystem::path& folder);

/// Whether writing to one path would change the other's file. Neither need exist.
bool is_same_file(const std::filesystem::path& a, const std::filesystem::path& b);

/// Creates the folder and its parents, unless they exist.
void create_folder(const std::string& directory);

/// Throws unless the path is in a folder that exists, and is not itself a folder.
void check_output_path(const std::string& path);

/// Writes the file whole or not at all.
void write_text(const std::string& path, std::string_view text);

/// Reads a file that holds only the elements of this input at this shape.
Tensor read_raw_input(const std::string& path, const TensorInfo& input, const Shape& shape);

/// Reads each NAME=FILE, or FILE alone for the model's input at that position.
std::vector<Input> read_inputs(const std::vector<std::string>& arguments);

/// Writes DIRECTORY/STEM_INDEX.npy, creating the directory if need be, and returns that path.
std::string save_numbered(const Tensor& tensor, const std::string& directory, std::string_view stem,
                          size_t index);

}  // namespace kiln::cli
