"""ONNX Runtime's definitions of its own operators, which the onnx package does not hold."""

from __future__ import annotations

from onnx import AttributeProto

from .formals import Formal, FormalAttribute, NodeSchema


def _extension(inputs: str, outputs: str = "Y", **attributes: FormalAttribute) -> NodeSchema:
    """The name of an input ends in ? if it is optional, and in * if it repeats."""
    formals = [Formal(name.rstrip("?*"), name[-1] not in "?*", name[-1] == "*") for name in inputs.split()]
    return NodeSchema(attributes, formals, [*map(Formal, outputs.split())])


_UNARY = "X X_scale X_zero_point? Y_scale Y_zero_point?"
_BINARY = "A A_scale A_zero_point? B B_scale B_zero_point? C_scale C_zero_point?"
_FLAG = FormalAttribute(AttributeProto.INT, 0)
_INT, _FLOAT = FormalAttribute(AttributeProto.INT), FormalAttribute(AttributeProto.FLOAT)
_COUNT = FormalAttribute(AttributeProto.INT, required=True)
_UNQUANTIZED = FormalAttribute(AttributeProto.STRING, b"NONE")
_OF_ATTENTION = {"mask_filter_value": _FLOAT, "num_heads": _COUNT, "scale": _FLOAT, "unidirectional": _FLAG}
_SKIP_OUTPUTS = "output mean inv_std_var input_skip_bias_sum"
RUNTIME_SCHEMAS = {
    "Attention": _extension(
        "input weights bias? mask_index? past? attention_bias? past_sequence_length?",
        "output present",
        **_OF_ATTENTION,
        do_rotary=_FLAG,
        past_present_share_buffer=_FLAG,
        qkv_hidden_sizes=FormalAttribute(AttributeProto.INTS),
        rotary_embedding_dim=_FLAG,
    ),
    "BiasGelu": _extension("A B", "C"),
    "DynamicQuantizeMatMul": _extension("A B b_scale b_zero_point? bias?"),
    "EmbedLayerNormalization": _extension(
        "input_ids segment_ids? word_embedding position_embedding segment_embedding? gamma beta mask? "
        "position_ids?",
        "output mask_index embedding_sum",
        epsilon=_FLOAT,
        mask_index_type=_INT,
    ),
    "FastGelu": _extension("X bias?"),
    "FusedMatMul": _extension(
        "A B", alpha=_FLOAT, transA=_FLAG, transB=_FLAG, transBatchA=_FLAG, transBatchB=_FLAG
    ),
    "GatherBlockQuantized": _extension(
        "data indices scales zero_points?",
        "output",
        bits=_INT,
        block_size=_INT,
        gather_axis=_INT,
        quantize_axis=_INT,
    ),
    "Gelu": _extension("X"),
    "GroupQueryAttention": _extension(
        "query key? value? past_key? past_value? seqlens_k total_sequence_length cos_cache? sin_cache? "
        "position_ids? attention_bias? head_sink? k_scale? v_scale? q_norm_weight? k_norm_weight? "
        "query_seqlens?",
        "output present_key present_value output_qk",
        **dict.fromkeys(
            ("causal", "do_rotary", "local_window_size", "rotary_interleaved", "smooth_softmax"), _INT
        ),
        **dict.fromkeys(("k_norm_epsilon", "q_norm_epsilon", "qk_norm_epsilon", "scale", "softcap"), _FLOAT),
        **dict.fromkeys(("kv_cache_bit_width", "qk_output", "sliding_window_cache"), _FLAG),
        k_quant_type=_UNQUANTIZED,
        v_quant_type=_UNQUANTIZED,
        kv_num_heads=_COUNT,
        num_heads=_COUNT,
    ),
    "MatMulIntegerToFloat": _extension("A B a_scale b_scale a_zero_point? b_zero_point? bias?"),
    "MatMulNBits": _extension(
        "A B scales zero_points? g_idx? bias?",
        K=_COUNT,
        N=_COUNT,
        block_size=_COUNT,
        accuracy_level=_INT,
        bits=_INT,
        weight_prepacked=_FLAG,
    ),
    "MultiHeadAttention": _extension(
        "query key? value? bias? key_padding_mask? attention_bias? past_key? past_value? "
        "past_sequence_length? "
        "cache_indirection?",
        "output present_key present_value qk",
        **_OF_ATTENTION,
    ),
    "QuickGelu": _extension("X", alpha=_FLOAT),
    "RotaryEmbedding": _extension(
        "input position_ids cos_cache sin_cache",
        "output",
        interleaved=_FLAG,
        is_packed_batching=_FLAG,
        num_heads=_FLAG,
        rotary_embedding_dim=_FLAG,
        scale=FormalAttribute(AttributeProto.FLOAT, 1.0),
    ),
    "SimplifiedLayerNormalization": _extension(
        "X scale", "Y inv_std_var", axis=_INT, epsilon=_FLOAT, stash_type=_INT
    ),
    "SkipLayerNormalization": _extension("input skip gamma beta? bias?", _SKIP_OUTPUTS, epsilon=_FLOAT),
    "SkipSimplifiedLayerNormalization": _extension("input skip gamma bias?", _SKIP_OUTPUTS, epsilon=_FLOAT),
    "DequantizeLinear": _extension("x x_scale x_zero_point?", axis=FormalAttribute(AttributeProto.INT)),
    "QGemm": _extension(
        "A a_scale a_zero_point? B b_scale b_zero_point? C? y_scale? y_zero_point?",
        alpha=FormalAttribute(AttributeProto.FLOAT, 1.0),
        transA=_FLAG,
        transB=_FLAG,
    ),
    "QLinearAdd": _extension(_BINARY),
    "QLinearAveragePool": _extension(
        _UNARY,
        auto_pad=FormalAttribute(AttributeProto.STRING, b"NOTSET"),
        ceil_mode=_FLAG,
        channels_last=_FLAG,
        count_include_pad=_FLAG,
        kernel_shape=FormalAttribute(AttributeProto.INTS, required=True),
        pads=FormalAttribute(AttributeProto.INTS),
        strides=FormalAttribute(AttributeProto.INTS),
    ),
    "QLinearConcat": _extension(
        "Y_scale Y_zero_point? inputs*", axis=FormalAttribute(AttributeProto.INT, required=True)
    ),
    "QLinearGlobalAveragePool": _extension(_UNARY, channels_last=_FLAG),
    "QLinearLeakyRelu": _extension(_UNARY, alpha=FormalAttribute(AttributeProto.FLOAT, 0.01)),
    "QLinearMul": _extension(_BINARY),
    "QLinearSigmoid": _extension(_UNARY),
    "QLinearSoftmax": _extension(
        _UNARY,
        axis=FormalAttribute(AttributeProto.INT, -1),
        opset=FormalAttribute(AttributeProto.INT, required=True),
    ),
    "QuantizeLinear": _extension("x y_scale y_zero_point?", axis=FormalAttribute(AttributeProto.INT)),
}
