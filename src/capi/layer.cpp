#include "capi/sized.h"
#include "capi/variable.h"

using namespace kiln;
using namespace kiln::capi;

namespace {

constexpr StructName kLayerOptionsName{"kiln_layer_options", "kiln_layer_options_init"};

kiln_layer_options default_layer_options() {
  const train::LayerOptions own;
  return {.struct_size = sizeof(kiln_layer_options),
          .bias = 1,
          .window = {1, 1},
          .stride = {1, 1},
          .dilation = {1, 1},
          .groups = 1,
          .epsilon = own.epsilon,
          .momentum = own.momentum,
          .rate = own.rate};
}

train::Layer& layer_of(const kiln_layer* handle) { return *required(handle, "layer").layer; }

}  // namespace

kiln_status kiln_layer_options_init(kiln_layer_options* options, size_t size) {
  return guarded([&] { initialize(options, size, default_layer_options(), kLayerOptionsName); });
}

kiln_status kiln_layer_create(const kiln_layer_options* options, kiln_layer** layer) {
  return guarded([&] {
    kiln_layer*& result = cleared(layer, "layer");
    const kiln_layer_options given =
        widened(&required(options, "options"), kLayerOptionsName, default_layer_options());
    result = new kiln_layer{train::make_layer(
        {static_cast<train::LayerOptions::Kind>(given.kind), given.inputs, given.outputs, given.bias != 0,
         std::to_array(given.window), std::to_array(given.stride), std::to_array(given.padding),
         std::to_array(given.dilation), std::to_array(given.output_padding), given.groups, given.epsilon,
         given.momentum, given.rate})};
  });
}

void kiln_layer_release(kiln_layer* layer) { delete layer; }

kiln_status kiln_layer_set_training(kiln_layer* layer, int32_t training) {
  return guarded([&] { layer_of(layer).set_training(training != 0); });
}

kiln_status kiln_layer_forward(const kiln_layer* layer, const kiln_variable* const* inputs, size_t input_count,
                               kiln_variable** outputs, size_t output_count) {
  return guarded([&] {
    variables_to_c(outputs, output_count,
                   [&] { return layer_of(layer).forward(variables_from_c(inputs, input_count, "inputs")); });
  });
}

kiln_status kiln_layer_tensor_count(const kiln_layer* layer, size_t* count) {
  return guarded([&] { required(count, "count") = layer_of(layer).tensors().size(); });
}

kiln_status kiln_layer_get_tensor(const kiln_layer* layer, size_t index, kiln_string* name,
                                  int32_t* is_parameter, kiln_variable** variable) {
  return guarded([&] {
    variables_to_c(variable, 1, [&] {
      const std::vector<train::LayerTensor>& tensors = layer_of(layer).tensors();
      if (index >= tensors.size())
        fail(ErrorCode::InvalidArgument, "the layer has {} tensors, and so no number {}", tensors.size(),
             index);
      required(name, "name") = to_c(tensors[index].name);
      required(is_parameter, "is_parameter") = tensors[index].is_parameter ? 1 : 0;
      return train::Variables{tensors[index].variable};
    });
  });
}
