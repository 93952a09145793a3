// One layer through Arm Compute Library's public functions, on one thread, with fast math where it has it.
#include "arm_compute/runtime/FunctionDescriptors.h"
#include "arm_compute/runtime/NEON/functions/NEActivationLayer.h"
#include "arm_compute/runtime/NEON/functions/NEArithmeticAddition.h"
#include "arm_compute/runtime/NEON/functions/NEConcatenateLayer.h"
#include "arm_compute/runtime/NEON/functions/NEConv3D.h"
#include "arm_compute/runtime/NEON/functions/NEConvolutionLayer.h"
#include "arm_compute/runtime/NEON/functions/NEDepthwiseConvolutionLayer.h"
#include "arm_compute/runtime/NEON/functions/NEPixelWiseMultiplication.h"
#include "arm_compute/runtime/NEON/functions/NERange.h"
#include "arm_compute/runtime/Scheduler.h"
#include "arm_compute/runtime/Tensor.h"
#include "layer.h"

using namespace arm_compute;

static TensorInfo describe(const Operand &operand, DataLayout layout) {
  TensorShape shape;
  for (size_t axis = 0; axis < operand.shape.size(); ++axis) shape.set(axis, operand.shape.rbegin()[axis]);
  TensorInfo info(shape, 1, operand.type == "int32" ? DataType::S32 : DataType::F32);
  if (operand.type == "int8" && operand.scales.size() > 1) {
    info = TensorInfo(shape, 1, DataType::QSYMM8_PER_CHANNEL, QuantizationInfo(operand.scales));
  } else if (operand.type == "int8") {
    info = TensorInfo(shape, 1, DataType::QASYMM8_SIGNED, QuantizationInfo(operand.scales[0], operand.zero_point));
  }
  info.set_data_layout(layout);
  return info;
}

template <class Function, class... Arguments> static IFunction *configured(Arguments... arguments) {
  auto *function = new Function;
  function->configure(arguments...);
  return function;
}

static IFunction *function_for(const Layer &layer, const std::vector<Tensor *> &tensors) {
  using Activation = ActivationLayerInfo::ActivationFunction;
  const std::string &kind = layer.kind;
  Tensor *first = tensors[0], *result = tensors.back();
  if (kind == "range") return configured<NERange>(result, 0.f, float(layer.result().shape[0]), 1.f);
  if (kind == "relu6")
    return configured<NEActivationLayer>(first, result, ActivationLayerInfo(Activation::BOUNDED_RELU, 6));
  if (kind == "logistic")
    return configured<NEActivationLayer>(first, result, ActivationLayerInfo(Activation::LOGISTIC));
  Tensor *second = tensors[1], *bias = tensors[2];
  if (kind == "add") return configured<NEArithmeticAddition>(first, second, result, ConvertPolicy::SATURATE);
  if (kind == "mul")
    return configured<NEPixelWiseMultiplication>(
        first, second, result, 1.f, ConvertPolicy::SATURATE, RoundingPolicy::TO_ZERO);
  if (kind == "concatenate")
    return configured<NEConcatenateLayer>(std::vector<const ITensor *>{first, second}, result, size_t{0});
  if (kind == "conv3d") {
    Conv3dInfo info;
    info.padding = Padding3D(layer.before(3), layer.before(2), layer.before(1));
    return configured<NEConv3D>(first, second, bias, result, info);
  }
  const PadStrideInfo window(layer.stride, layer.stride, layer.before(2), layer.after(2), layer.before(1),
                             layer.after(1), DimensionRoundingType::FLOOR);
  if (kind == "depthwise") return configured<NEDepthwiseConvolutionLayer>(first, second, bias, result, window);
  return configured<NEConvolutionLayer>(
      first, second, bias, result, window, WeightsInfo(), Size2D(1, 1), ActivationLayerInfo(), true);
}

int main(int, char **argv) {
  const Layer layer(argv[1]);
  Scheduler::set(Scheduler::Type::ST);
  std::vector<Tensor *> tensors;
  for (const Operand &operand : layer.operands) {
    tensors.push_back(new Tensor);
    tensors.back()->allocator()->init(describe(operand, layer.kind == "conv3d" ? DataLayout::NDHWC : DataLayout::NHWC));
  }
  IFunction *function = function_for(layer, tensors);
  for (size_t at = 0; at < tensors.size(); ++at) {
    tensors[at]->allocator()->import_memory(layer.operands[at].data).throw_if_error();
  }
  layer.measure([&] { function->run(); });
}
