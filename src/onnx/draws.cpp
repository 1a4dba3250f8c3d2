#include "onnx/draws.h"

#include <bit>
#include <mutex>
#include <random>

#include "onnx/pauses.h"
#include "ops/draws.h"

namespace kiln::onnx {
namespace {

class Keys {
 public:
  explicit Keys(uint64_t seed) : generator_(seed) {}

  Tensor next() {
    const std::scoped_lock lock(mutex_);
    return Tensor::from_integers(DType::I64, {}, {static_cast<int64_t>(generator_())});
  }

 private:
  std::mutex mutex_;
  std::mt19937_64 generator_;
};

Value key_of_run(const Call& call, std::optional<double> seed) {
  const auto keys = std::make_shared<Keys>(seed ? std::bit_cast<uint64_t>(*seed) : std::random_device()());
  const auto pause = std::make_shared<HostCall>();
  pause->title = "random_key";
  pause->function = [keys](std::span<const Tensor>) { return std::vector{keys->next()}; };
  pause->results = {{DType::I64, {}}};
  return pauses_of(call).scopes().add_pause(pause, {}, call.node().label())[0];
}

}  // namespace

Value uniform_draws(const Call& call, const Shape& shape, DType dtype, std::optional<double> seed) {
  return ops::uniform_draws(key_of_run(call, seed), shape, dtype);
}

}  // namespace kiln::onnx
