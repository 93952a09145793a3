"""Makes a language model give the logits of its last token only: python last_logits.py model.onnx chat.onnx

acl-gen then computes only those. Keep both files in one folder, as they share the file of weights.
"""

import argparse

import numpy as np
import onnx

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("source")
parser.add_argument("result")
options = parser.parse_args()

model = onnx.load(options.source, load_external_data=False)
logits = model.graph.output[0]
model.graph.initializer.append(onnx.numpy_helper.from_array(np.array(-1), "last_position"))
model.graph.node.append(
    onnx.helper.make_node("Gather", [logits.name, "last_position"], ["last_logits"], axis=1)
)
logits.name = "last_logits"
del logits.type.tensor_type.shape.dim[1]
onnx.save(model, options.result)
