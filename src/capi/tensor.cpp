#include "capi/translate.h"
#include "core/npy.h"
#include "runtime/tensor_file.h"

using namespace kiln;
using namespace kiln::capi;

kiln_status kiln_tensor_load(const char* path, size_t path_size, kiln_tensor** tensor) {
  return guarded([&] {
    kiln_tensor*& result = cleared(tensor, "tensor");
    result = new kiln_tensor{load_tensor(path_from_c({path, path_size}, "the path"))};
  });
}

kiln_status kiln_tensor_save(const kiln_tensor_view* tensor, const char* path, size_t path_size) {
  return guarded([&] {
    save_npy(borrowed(required(tensor, "tensor"), "the tensor"), path_from_c({path, path_size}, "the path"));
  });
}

kiln_status kiln_tensor_get(const kiln_tensor* tensor, kiln_tensor_view* view) {
  return guarded([&] { required(view, "view") = to_c(required(tensor, "tensor").tensor); });
}

void kiln_tensor_release(kiln_tensor* tensor) { delete tensor; }
