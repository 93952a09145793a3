"""Writes a language model of two layers, with SmolLM2's operators and random weights: make_model.py
model.onnx
"""

import argparse

import numpy as np
import onnx

WIDTH, HIDDEN, VOCABULARY, BLOCK = 64, 96, 200, 32
HEADS, KEY_HEADS, HEAD_SIZE, POSITIONS = 4, 2, 16, 512
rng, weights = np.random.default_rng(0), {}


def product(result: str, source: str, name: str, inputs: int, outputs: int) -> str:
    """Draws the weights of this name, unless they are there already."""
    weights.setdefault(name, rng.integers(0, 256, (outputs, inputs // BLOCK, BLOCK // 2), np.uint8))
    weights.setdefault(
        f"{name}_scales", rng.uniform(-0.06, 0.06, (outputs, inputs // BLOCK)).astype(np.float32)
    )
    settings = f"K = {inputs}, N = {outputs}, block_size = {BLOCK}, accuracy_level = 4"
    return f"{result} = com.microsoft.MatMulNBits <{settings}> ({source}, {name}, {name}_scales)"


def add_and_normalize(name: str, residual: str, source: str) -> str:
    weights[f"{name}_gain"] = rng.uniform(0.5, 1.5, WIDTH).astype(np.float32)
    operator = "com.microsoft.SkipSimplifiedLayerNormalization <epsilon = 1e-5>"
    return f'{name}_normal, "", "", {name} = {operator} ({residual}, {source}, {name}_gain)'


def layer(n: int) -> str:
    return f"""
    {product(f"qkv{n}", f"x{n}_normal", f"w_qkv{n}", WIDTH, (HEADS + 2 * KEY_HEADS) * HEAD_SIZE)}
    mixed{n}, "present.{n}.key", "present.{n}.value" = com.microsoft.GroupQueryAttention
        <num_heads = {HEADS}, kv_num_heads = {KEY_HEADS}, do_rotary = 1>
        (qkv{n}, "", "", "past_key_values.{n}.key", "past_key_values.{n}.value", last_key, total, cos, sin)
    {product(f"attended{n}", f"mixed{n}", f"w_out{n}", WIDTH, WIDTH)}
    {add_and_normalize(f"y{n}", f"x{n}", f"attended{n}")}
    {product(f"gate{n}", f"y{n}_normal", f"w_gate{n}", WIDTH, HIDDEN)}
    {product(f"up{n}", f"y{n}_normal", f"w_up{n}", WIDTH, HIDDEN)}
    open{n} = Sigmoid (gate{n})  swish{n} = Mul (gate{n}, open{n})  gated{n} = Mul (swish{n}, up{n})
    {product(f"down{n}", f"gated{n}", f"w_down{n}", HIDDEN, WIDTH)}
    {add_and_normalize(f"x{n + 1}", f"y{n}", f"down{n}")}"""


def caches(prefix: str, length: str) -> str:
    shape = f"float[batch_size, {KEY_HEADS}, {length}, kv_cache_dim]"
    return ", ".join(f'{shape} "{prefix}.{n}.{part}"' for n in range(2) for part in ("key", "value"))


TEXT = f"""
<ir_version: 10, opset_import: ["": 21, "com.microsoft": 1]>
decoder (int64[batch_size, sequence_length] input_ids, int64[batch_size, total_sequence_length]
attention_mask,
         {caches("past_key_values", "past_sequence_length")})
    => (float[batch_size, sequence_length, {VOCABULARY}] logits, {caches("present", "total_sequence_length")})
    <int64[1] axis = {{1}}, int64 one = {{1}}, int64[2] rows = {{{VOCABULARY}, {WIDTH // 2}}}> {{
    count = ReduceSum <keepdims = 0> (attention_mask, axis)  last = Sub (count, one)  last_key = Cast <to = 6>
    (last) shape = Shape (attention_mask)  length = Gather (shape, one)  total = Cast <to = 6> (length) table
    = Reshape (words, rows) x0 = com.microsoft.GatherBlockQuantized <block_size = {BLOCK}> (table, input_ids,
    words_scales) x0_normal = SimplifiedLayerNormalization (x0, x1_gain) {layer(0)} {layer(1)}
    {product("logits", "x2_normal", "words", WIDTH, VOCABULARY)}
}}
"""

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("file")
file = parser.parse_args().file

angles = np.outer(np.arange(POSITIONS), 1e-4 ** np.linspace(0, 1, HEAD_SIZE // 2, endpoint=False))
weights |= {"cos": np.cos(angles, dtype=np.float32), "sin": np.sin(angles, dtype=np.float32)}
model = onnx.parser.parse_model(TEXT)
model.graph.initializer.extend(onnx.numpy_helper.from_array(array, name) for name, array in weights.items())
onnx.save(model, file)
