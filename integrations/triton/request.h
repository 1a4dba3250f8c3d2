#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include "ports.h"
#include "runner.h"
#include "triton_api.h"

namespace kiln::triton {

/// One of Triton's requests, from its inputs to its response.
class Request : public Job {
 public:
  Request(api::Request* handle, const Interface& served) : handle_(handle), served_(&served) {}

  api::Request* handle() const { return handle_; }

  /// What it adds to the size of a batch.
  uint64_t rows() const;

  /// Sets `inputs`. They point into Triton's buffers where Kiln can read those as they are.
  void read_inputs();

  /// Copies the outputs that the client asked for into the response.
  void write_outputs();

  /// Sends the response or the failure, and gives the request back to Triton.
  void finish() noexcept;

 private:
  struct ResponseDeleter {
    void operator()(api::Response* response) const;
  };

  kiln_tensor_view read_input(const Port& port);
  void write_output(const Port& port);

  api::Request* handle_;
  const Interface* served_;
  std::vector<std::unique_ptr<std::byte[]>> copies_;
  std::unique_ptr<api::Response, ResponseDeleter> response_;
};

}  // namespace kiln::triton
