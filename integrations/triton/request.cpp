#include "request.h"

#include <fmt/ranges.h>
#include <kiln/cuda.h>

#include <algorithm>
#include <cstring>
#include <span>

#include "errors.h"

namespace kiln::triton {
namespace {

/// One piece of an input. An HTTP body arrives in several, and CUDA shared memory is on a GPU.
struct Piece {
  const void* data = nullptr;
  uint64_t size = 0;
  api::MemoryType memory = api::MemoryType::Cpu;
};

std::vector<Piece> pieces_of(api::Input* input, uint32_t count) {
  std::vector<Piece> pieces(count);
  for (uint32_t i = 0; i < count; ++i) {
    int64_t device = 0;
    check(
        api::TRITONBACKEND_InputBuffer(input, i, &pieces[i].data, &pieces[i].size, &pieces[i].memory, &device));
  }
  return pieces;
}

bool is_usable_in_place(std::span<const Piece> pieces, DType dtype) {
  return pieces.size() == 1 && pieces[0].memory != api::MemoryType::Gpu &&
         reinterpret_cast<uintptr_t>(pieces[0].data) % element_size(dtype) == 0;
}

/// `memory` is that of Triton's end. The other is on the host.
void copy_bytes(void* to, const void* from, size_t size, api::MemoryType memory) {
  if (size == 0) return;
  if (memory == api::MemoryType::Gpu) {
    check(kiln_cuda_copy(to, size, from, size, nullptr));
  } else {
    std::memcpy(to, from, size);
  }
}

}  // namespace

void Request::ResponseDeleter::operator()(api::Response* response) const {
  log_failure(api::TRITONBACKEND_ResponseDelete(response));
}

uint64_t Request::rows() const {
  return served_->max_batch_size == 0 || inputs.empty() ? 1 : inputs[0].tensor.shape[0];
}

void Request::read_inputs() {
  for (const Port& port : served_->inputs)
    inputs.push_back({{port.name.data(), port.name.size()}, read_input(port)});
}

// Triton has checked the type against the configuration. Kiln checks the shape, and the size against it.
kiln_tensor_view Request::read_input(const Port& port) {
  api::Input* input = nullptr;
  const int64_t* shape = nullptr;
  uint32_t rank = 0;
  uint32_t piece_count = 0;
  check(api::TRITONBACKEND_RequestInput(handle_, port.name.c_str(), &input));
  check(api::TRITONBACKEND_InputProperties(input, nullptr, nullptr, &shape, &rank, nullptr, &piece_count));
  const std::vector<Piece> pieces = pieces_of(input, piece_count);

  kiln_tensor_view view{static_cast<kiln_dtype>(port.dtype), port.is_scalar ? 0 : static_cast<int32_t>(rank),
                        shape, nullptr, 0};
  for (const Piece& piece : pieces) view.byte_size += piece.size;
  if (is_usable_in_place(pieces, port.dtype)) {
    view.data = const_cast<void*>(pieces[0].data);
    return view;
  }
  std::byte* next = copies_.emplace_back(std::make_unique_for_overwrite<std::byte[]>(view.byte_size)).get();
  view.data = next;
  for (const Piece& piece : pieces) {
    copy_bytes(next, piece.data, piece.size, piece.memory);
    next += piece.size;
  }
  return view;
}

// Triton lists every configured output for a client that names none, and refuses any other name.
void Request::write_outputs() {
  api::Response* response = nullptr;
  uint32_t count = 0;
  check(api::TRITONBACKEND_ResponseNew(&response, handle_));
  response_.reset(response);
  check(api::TRITONBACKEND_RequestOutputCount(handle_, &count));
  for (uint32_t i = 0; i < count; ++i) {
    const char* name = nullptr;
    check(api::TRITONBACKEND_RequestOutputName(handle_, i, &name));
    const auto port = std::ranges::find(served_->outputs, name, &Port::name);
    if (port == served_->outputs.end()) refuse("the configuration has no output '{}'", name);
    write_output(*port);
  }
}

void Request::write_output(const Port& port) {
  kiln_tensor_view view{};
  check(kiln_tensor_get(outputs[port.index].get(), &view));
  const Shape shape = port.is_scalar ? Shape{1} : Shape(view.shape, view.shape + view.rank);
  if (!shapes_agree(shape, port.shape))
    refuse("output '{}' has shape {} for this request, but {} in the configuration", port.name, shape,
           port.shape);

  api::Output* output = nullptr;
  void* buffer = nullptr;
  api::MemoryType memory = api::MemoryType::Cpu;
  int64_t device = 0;
  check(api::TRITONBACKEND_ResponseOutput(response_.get(), &output, port.name.c_str(),
                                          api::TRITONSERVER_StringToDataType(triton_name_of(port.dtype)),
                                          shape.data(), static_cast<uint32_t>(shape.size())));
  check(api::TRITONBACKEND_OutputBuffer(output, &buffer, view.byte_size, &memory, &device));
  copy_bytes(buffer, view.data, view.byte_size, memory);
}

void Request::finish() noexcept {
  api::Response* response = response_.release();
  if (!response) log_failure(api::TRITONBACKEND_ResponseNew(&response, handle_));
  if (response)
    log_failure(api::TRITONBACKEND_ResponseSend(response, kFinalResponse, to_triton(failure).get()));
  log_failure(api::TRITONBACKEND_RequestRelease(handle_, kReleaseAll));
}

}  // namespace kiln::triton
