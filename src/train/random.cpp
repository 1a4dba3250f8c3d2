#include "train/random.h"

#include <cmath>
#include <mutex>
#include <numbers>

#include "core/error.h"
#include "core/thread_pool.h"
#include "ops/draws.h"
#include "train/trace.h"

namespace kiln::train {
namespace {

std::mutex random_mutex;
RandomState random_now;

uint64_t next_key() {
  const std::scoped_lock lock(random_mutex);
  return split_mix(split_mix(random_now.seed, 1), ++random_now.draws);
}

/// In [0, 1), with no more bits than a float of `dtype` holds.
double fraction(uint64_t bits, DType dtype) {
  const int kept = dtype == DType::F32 ? 24 : dtype == DType::F16 ? 11 : dtype == DType::BF16 ? 8 : 53;
  return static_cast<double>(bits >> (64 - kept)) / static_cast<double>(uint64_t{1} << kept);
}

Variable drawn(Site& site, DType dtype, const Extents& shape, const std::function<Tensor()>& draw) {
  check_holdable(dtype, shape.size());
  Trace* const trace = Trace::current();
  if (trace == nullptr) return {site, draw()};
  if (&site != &trace->site())
    fail(ErrorCode::InvalidArgument, "{} on {} cannot draw random numbers on {}", trace->purpose(),
         trace->site().info.text(), site.info.text());
  return trace->fed({dtype, to_shape(shape)}, draw);
}

template <class Sample>
Variable sampled(Site& site, DType dtype, const Extents& shape, Sample sample) {
  return drawn(site, dtype, shape, [=] {
    Tensor reals(DType::F64, shape), result(dtype, shape);
    const uint64_t key = next_key();
    const std::span<double> elements = reals.elements<double>();
    parallel_for(reals.size(), 1 << 14, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) elements[i] = sample(key, static_cast<uint64_t>(i));
    });
    copy(reals.view(), result.view());
    return result;
  });
}

}  // namespace

RandomState random_state() {
  const std::scoped_lock lock(random_mutex);
  return random_now;
}

void set_random_state(RandomState state) {
  const std::scoped_lock lock(random_mutex);
  random_now = state;
}

Variable uniform(Site& site, DType dtype, const Extents& shape, double low, double high) {
  if (!std::isfinite(high - low) || high < low || (!is_float(dtype) && high - low < 1))
    fail(ErrorCode::InvalidArgument, "cannot draw {} from {} to {}", dtype, low, high);
  return sampled(site, dtype, shape, [=](uint64_t key, uint64_t place) {
    const double value = low + (high - low) * fraction(split_mix(key, place), dtype);
    return is_float(dtype) ? value : std::floor(value);
  });
}

Variable normal(Site& site, DType dtype, const Extents& shape, double mean, double deviation) {
  if (!is_float(dtype) || !std::isfinite(mean) || !std::isfinite(deviation) || deviation < 0)
    fail(ErrorCode::InvalidArgument, "cannot draw {} with a mean of {} and a deviation of {}", dtype, mean,
         deviation);
  return sampled(site, dtype, shape, [=](uint64_t key, uint64_t place) {
    const double radius = std::sqrt(-2 * std::log(1 - fraction(split_mix(key, 2 * place), DType::F64)));
    return mean + deviation * radius *
                      std::cos(2 * std::numbers::pi * fraction(split_mix(key, 2 * place + 1), DType::F64));
  });
}

Variable random_key(Site& site) {
  return drawn(site, DType::I64, {},
               [] { return Tensor::from_integers(DType::I64, {}, {static_cast<int64_t>(next_key())}); });
}

}  // namespace kiln::train
