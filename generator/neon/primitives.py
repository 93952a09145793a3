"""The primitives that are one instruction. Any other, or one on a type that its instruction lacks, is built
from simpler ones by lower/expansions.py.
"""

from .instructions import arithmetic

INSTRUCTIONS = {
    "add": arithmetic.ADD,
    "sub": arithmetic.SUBTRACT,
    "mul": arithmetic.MULTIPLY,
    "div": arithmetic.DIVIDE,
    "neg": arithmetic.NEGATE,
    "abs": arithmetic.ABSOLUTE,
    "min": arithmetic.MINIMUM,
    "max": arithmetic.MAXIMUM,
    "sqrt": arithmetic.SQUARE_ROOT,
    "rsqrt_estimate": arithmetic.RSQRT_ESTIMATE,
    "floor": arithmetic.FLOOR,
    "ceil": arithmetic.CEILING,
    "trunc": arithmetic.TRUNCATE,
    "rint": arithmetic.ROUND_TO_EVEN,
    "round_away": arithmetic.ROUND_AWAY,
    "and": arithmetic.AND,
    "or": arithmetic.OR,
    "xor": arithmetic.XOR,
    "not": arithmetic.NOT,
    "add_sat": arithmetic.SATURATING_ADD,
    "sub_sat": arithmetic.SATURATING_SUBTRACT,
    "doubling_high": arithmetic.DOUBLING_HIGH,
    "absolute_difference": arithmetic.ABSOLUTE_DIFFERENCE,
    "halving_add": arithmetic.HALVING_ADD,
    "rounding_halving_add": arithmetic.ROUNDING_HALVING_ADD,
    "clz": arithmetic.LEADING_ZEROS,
}
SHIFTS_BY_CONSTANT = {
    "shl": arithmetic.SHIFT_LEFT,
    "shr": arithmetic.SHIFT_RIGHT,
    "shr_round": arithmetic.ROUNDING_SHIFT_RIGHT,
}
# These go left, so a right shift is by the negated count.
SHIFTS_BY_REGISTER = {
    "shl": arithmetic.SHIFT,
    "shr": arithmetic.SHIFT,
    "shr_round": arithmetic.ROUNDING_SHIFT,
}
