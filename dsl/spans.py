"""The range of values that an integer expression can take."""

from .dtypes import DType
from .graph import Node, walk


def span(node: Node) -> tuple[int, int]:
    """Inclusive bounds of an integer node."""
    if node.span is None:
        for inner in walk([node], lambda inner: inner.span is None and not inner.dtype.is_float):
            low, high = _exact_span(inner) or (inner.dtype.min, inner.dtype.max)
            wraps = low < inner.dtype.min or high > inner.dtype.max
            inner.span = (inner.dtype.min, inner.dtype.max) if wraps else (low, high)
    assert node.span
    return node.span


def fits(node: Node, dtype: DType) -> bool:
    low, high = span(node)
    return dtype.min <= low and high <= dtype.max


def _exact_span(node: Node) -> tuple[int, int] | None:
    """Bounds of the result before it wraps."""
    if node.op == "const":
        return int(node.value), int(node.value)
    if node.op == "load":
        return None
    if node.op == "entry" and not node.attr.guards:
        entries = node.attr.array(node.dtype)
        return int(entries.min()), int(entries.max())
    spans = [arg.span for arg in node.args if arg.span]
    if len(spans) != len(node.args):
        return None

    def clamped(low: int, high: int) -> tuple[int, int]:
        bottom, top = node.dtype.min, node.dtype.max
        return min(max(low, bottom), top), max(min(high, top), bottom)

    match node.op, spans:
        case "cast" | "splat" | "stored", [only]:
            return only
        case "within", _:
            return node.attr  # type: ignore[no-any-return]
        case "cast_sat", [only]:
            return clamped(*only)
        case "add" | "add_sat", [(a, b), (c, d)]:
            return (a + c, b + d) if node.op == "add" else clamped(a + c, b + d)
        case "sub" | "sub_sat", [(a, b), (c, d)]:
            return (a - d, b - c) if node.op == "sub" else clamped(a - d, b - c)
        case "mul" | "doubling_high", [(a, b), (c, d)]:
            corners = (a * c, a * d, b * c, b * d)
            shift = 0 if node.op == "mul" else node.dtype.bits - 1
            return min(corners) >> shift, -(-max(corners) >> shift)
        case "neg", [(a, b)]:
            return -b, -a
        case "abs", [(a, b)]:
            return max(a, -b, 0), max(-a, b)
        case "absolute_difference", [(a, b), (c, d)]:
            return 0, max(b - c, d - a)
        case "halving_add" | "rounding_halving_add", [(a, b), (c, d)]:
            return a + c >> 1, b + d + 1 >> 1
        case "min", [(a, b), (c, d)]:
            return min(a, c), min(b, d)
        case "max", [(a, b), (c, d)]:
            return max(a, c), max(b, d)
        case "select", [_, (a, b), (c, d)]:
            return min(a, c), max(b, d)
        case "and", [(a, b), (c, d)] if a >= 0 or c >= 0:
            return 0, min(high for low, high in ((a, b), (c, d)) if low >= 0)
        case "shl", [(a, b), (c, d)] if c >= 0 and d < node.dtype.bits:
            return min(a << c, a << d), max(b << c, b << d)
        case "shr" | "shr_round", [(a, b), (c, d)] if c >= 0 and d < node.dtype.bits:
            return min(a >> c, a >> d), max(b >> c, b >> d) + (node.op == "shr_round" and d > 0)
        case "clz" | "popcount", _:
            return 0, node.dtype.bits
        case ("table", [_, entries]) | ("stage", [entries, *_]):
            return entries
        case "reduce", [(a, b)] if node.attr.kind == "add" and node.attr.axis.extent.value is not None:
            count = node.attr.axis.extent.value
            return a * count, b * count
    return None


def wraps(node: Node) -> bool:
    """Whether the exact result of an integer operation might not fit its type."""
    span(node)
    exact = _exact_span(node)
    return exact is None or exact[0] < node.dtype.min or exact[1] > node.dtype.max
