"""Writes a small sentence encoder with random weights: python make_encoder.py encoder.onnx"""

import argparse

import numpy as np
import onnx

TEXT = """
<ir_version: 10, opset_import: ["": 17]>
encoder (int32[length] tokens) => (float[1, 32] embedding) {
    words = Gather (vocabulary, tokens)
    queries = MatMul (words, query_weights)
    keys = Transpose (words)
    scores = MatMul (queries, keys)
    shares = Softmax (scores)
    mixed = MatMul (shares, words)
    embedding = ReduceMean <axes = [0]> (mixed)
}
"""
SHAPES = {"vocabulary": (256, 32), "query_weights": (32, 32)}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("file")
file = parser.parse_args().file

model, rng = onnx.parser.parse_model(TEXT), np.random.default_rng(0)
for name, shape in SHAPES.items():
    weights = rng.standard_normal(shape, np.float32) / 4
    model.graph.initializer.append(onnx.numpy_helper.from_array(weights, name))
onnx.save(model, file)
