"""How far acl-gen and ONNX Runtime are from f32 arithmetic on the same quantized weights.

    ACL_GEN_TRANSFORMERS=FOLDER python benchmarks/quantized_accuracy.py

Both round activations to bytes. Each figure is the root mean square of the error, over that of the result.
"""

import numpy as np
import onnx
import onnxruntime
from neon_networks import MINILM, SMOLLM2, transformer

from acl_gen import generator

SENTENCES, TOKENS = 4, 24


def without_rounding(model: onnx.ModelProto) -> onnx.ModelProto:
    """The same weights, with the activations left as floats."""
    stored = {each.name: each for each in model.graph.initializer}
    nodes, make_node = [], onnx.helper.make_node
    for node in model.graph.node:
        if node.op_type == "DynamicQuantizeLinear":
            nodes.append(make_node("Identity", node.input, node.output[:1]))
            nodes.append(make_node("Constant", [], node.output[1:2], value_float=1.0))
        elif node.op_type == "MatMulInteger":
            steps, zero = (
                onnx.numpy_helper.to_array(stored[name]).astype(np.float32) for name in node.input[1::2]
            )
            model.graph.initializer.append(onnx.numpy_helper.from_array(steps - zero, f"{node.name}_reals"))
            nodes.append(make_node("MatMul", [node.input[0], f"{node.name}_reals"], node.output))
        else:
            for attribute in node.attribute:
                if attribute.name == "accuracy_level":
                    attribute.i = 0
            nodes.append(node)
    model.graph.ClearField("node")
    model.graph.ClearField("value_info")
    model.graph.node.extend(nodes)
    return model


def report(name: str, options: dict) -> None:
    path, settings = transformer(name), onnxruntime.SessionOptions()
    settings.log_severity_level = 3
    theirs = onnxruntime.InferenceSession(path, settings)
    exact = onnxruntime.InferenceSession(without_rounding(onnx.load(path)).SerializeToString(), settings)
    ours, neon = generator.load_model(path, fast_math=True, **options), generator.backend("neon")
    results = []
    for ids in np.random.default_rng(0).integers(1000, 20000, (SENTENCES, 1, TOKENS)):
        given = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        empty = np.zeros((1, 3, 0, 64), np.float32)
        feeds = {port.name: given.get(port.name, empty) for port in theirs.get_inputs()}
        found = neon.run(ours, *(given[port] for port, _ in ours.inputs))[0]
        results.append([exact.run(None, feeds)[0], found, theirs.run(None, feeds)[0]])
    right, *others = np.swapaxes(results, 0, 1)
    errors = [np.linalg.norm(each - right) / np.linalg.norm(right) for each in others]
    print(f"{name}: acl-gen {errors[0]:.2%}, ONNX Runtime {errors[1]:.2%}")


if __name__ == "__main__":
    report("minilm_quantized", MINILM)
    report("smollm2/model", SMOLLM2)
