// One layer through XNNPACK's operator API, on one thread.
#include <xnnpack.h>

#include <cmath>
#include <stdexcept>

#include "layer.h"

static void need(xnn_status status) {
  if (status != xnn_status_success) throw std::runtime_error("XNNPACK's status is " + std::to_string(status));
}

static size_t pixels(const Operand &operand) { return operand.bytes / sizeof(float) / operand.shape.back(); }

static xnn_operator_t unary(const Layer &layer) {
  xnn_operator_t made;
  xnn_unary_params limits;
  limits.clamp = {0, 6};
  const size_t channels = layer.result().shape.back();
  const auto kind = layer.kind == "relu6" ? xnn_unary_clamp : xnn_unary_sigmoid;
  need(xnn_create_unary_elementwise_nc(kind, xnn_datatype_fp32, xnn_datatype_fp32, &limits, nullptr, nullptr, 0, &made));
  need(xnn_reshape_unary_elementwise_nc(made, pixels(layer.result()), channels, channels, channels, nullptr));
  need(xnn_setup_unary_elementwise_nc(made, layer.operands[0].data, layer.result().data));
  return made;
}

static xnn_operator_t binary(const Layer &layer) {
  xnn_operator_t made;
  const Operand &a = layer.operands[0], &b = layer.operands[1];
  const auto quantization = [](const Operand &operand) {
    return operand.scales.empty() ? nullptr : new xnn_quantization_params{operand.zero_point, operand.scales[0]};
  };
  need(xnn_create_binary_elementwise_nd(layer.kind == "add" ? xnn_binary_add : xnn_binary_multiply,
                                        layer.is_quantized() ? xnn_datatype_qint8 : xnn_datatype_fp32,
                                        quantization(a), quantization(b), quantization(layer.result()), 0, &made));
  need(xnn_reshape_binary_elementwise_nd(made, a.shape.size(), a.shape.data(), b.shape.size(), b.shape.data(), nullptr));
  need(xnn_setup_binary_elementwise_nd(made, a.data, b.data, layer.result().data));
  return made;
}

// XNNPACK concatenates with one strided copy for each piece.
static xnn_operator_t copy(const Operand &piece, const Operand &whole, size_t start) {
  xnn_operator_t made;
  const size_t width = piece.shape.back();
  need(xnn_create_copy_nc_x32(0, &made));
  need(xnn_reshape_copy_nc_x32(made, pixels(piece), width, width, whole.shape.back(), nullptr));
  need(xnn_setup_copy_nc_x32(made, piece.data, whole.as<float>() + start));
  return made;
}

static xnn_operator_t convolution(const Layer &layer) {
  xnn_operator_t made;
  const Operand &image = layer.operands[0], &weights = layer.operands[1], &bias = layer.operands[2];
  const Operand &result = layer.result();
  const size_t inputs = image.shape[3], outputs = result.shape[3], groups = layer.kind == "depthwise" ? inputs : 1;
  const uint32_t flags = groups > 1 ? XNN_FLAG_DEPTHWISE_CONVOLUTION : 0;
  const auto create = [&](auto function, auto... numbers) {
    need(function(layer.before(1), layer.after(2), layer.after(1), layer.before(2), layer.size, layer.size,
                  layer.stride, layer.stride, 1, 1, groups, inputs / groups, outputs / groups, inputs, outputs,
                  numbers..., flags, nullptr, nullptr, &made));
  };
  const auto workspace = [&](auto reshape) {
    size_t bytes, alignment;
    need(reshape(made, image.shape[0], image.shape[1], image.shape[2], &bytes, &alignment, nullptr, nullptr, nullptr));
    return allocate(bytes);
  };
  if (layer.is_quantized()) {
    create(xnn_create_convolution2d_nhwc_qs8_qc8w, image.zero_point, image.scales[0], weights.scales.data(),
           weights.as<int8_t>(), bias.as<int32_t>(), result.zero_point, result.scales[0], INT8_MIN, INT8_MAX);
    char *scratch = workspace(xnn_reshape_convolution2d_nhwc_qs8_qc8w);
    need(xnn_setup_convolution2d_nhwc_qs8_qc8w(made, scratch, image.as<int8_t>(), result.as<int8_t>()));
  } else {
    create(xnn_create_convolution2d_nhwc_f32, weights.as<float>(), bias.as<float>(), -INFINITY, INFINITY);
    char *scratch = workspace(xnn_reshape_convolution2d_nhwc_f32);
    need(xnn_setup_convolution2d_nhwc_f32(made, scratch, image.as<float>(), result.as<float>()));
  }
  return made;
}

int main(int, char **argv) {
  const Layer layer(argv[1]);
  need(xnn_initialize(nullptr));
  std::vector<xnn_operator_t> operators;
  if (layer.kind == "concatenate") {
    const Operand &a = layer.operands[0], &b = layer.operands[1];
    operators = {copy(a, layer.result(), 0), copy(b, layer.result(), a.shape.back())};
  } else {
    operators = {layer.size ? convolution(layer) : layer.operands.size() == 2 ? unary(layer) : binary(layer)};
  }
  layer.measure([&] {
    for (xnn_operator_t each : operators) xnn_run_operator(each, nullptr);
  });
}
