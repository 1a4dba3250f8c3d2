#include "fuzz/targets.h"
#include "train/archive.h"

namespace kiln::fuzz {

void read_checkpoint(std::string_view file) {
  for (const auto& [name, tensor] : train::parse_archive(file_of(file), "input").tensors) touch(tensor);
}

}  // namespace kiln::fuzz
