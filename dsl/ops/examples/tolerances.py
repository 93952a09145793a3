"""How far results may be from the references."""

from acl_gen import dsl

from ..common.activation import ActivationLike, as_activation

EXACT = dsl.Tolerance()
ONE_STEP = dsl.Tolerance(ulps=1)
ROUNDED_ONCE = dsl.Tolerance(ulps=1, only_at_ties=True)
OF_SUMS = dsl.Tolerance(ulps=1, absolute=1e-6, of_largest=4e-6)
FOURIER_ERROR = dsl.Tolerance(of_largest=1e-6)
WINOGRAD_ERROR = 3e-5  # of the largest output


def within(ulps: float, dtype: dsl.DType, absolute: float = 2.0**-126) -> dsl.Tolerance:
    """The tolerance for a function that is good to `ulps` in f32, where tiny results may be zero."""
    if dtype != dsl.f32:
        return dsl.Tolerance(ulps=1, absolute=absolute * dtype.is_float)
    return dsl.Tolerance(ulps=ulps, absolute=absolute)


def activation_tolerance(activation: ActivationLike, dtype: dsl.DType) -> dsl.Tolerance:
    function = as_activation(activation).function
    if function == "gelu":  # 1 + erf(x) cancels below zero
        return within(4, dtype, absolute=4e-7)
    if function == "swish":  # the logistic is zero below -87.7, before x multiplies it
        return within(5, dtype, absolute=1e-35)
    ulps = {"soft_relu": 5, "elu": 4, "logistic": 4, "tanh": 5, "hard_swish": 3}.get(function)
    return within(ulps, dtype) if ulps else EXACT
