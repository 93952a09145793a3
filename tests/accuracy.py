"""The largest error of each maths function on each backend, as a table: python -m tests.accuracy --help."""

import argparse
import functools
import itertools
import math
import multiprocessing

import numpy as np

from acl_gen import dsl, generator

# Each function's exact value, and its stated bound in ULP.
FUNCTIONS = {
    "exp": (np.exp, 2),
    "expm1": (np.expm1, 3),
    "log": (np.log, 2),
    "log1p": (np.log1p, 3),
    "logistic": (lambda x: 1 / (1 + np.exp(-x)), 4),
    "tanh": (np.tanh, 4),
    "erf": (np.vectorize(math.erf), 2),
    "sin": (np.sin, 2),
    "cos": (np.cos, 2),
    "sqrt": (np.sqrt, 0.5),
    "reciprocal": (np.reciprocal, 0.5),
    "rsqrt": (lambda x: 1 / np.sqrt(x), 2),
    "atan2": (np.arctan2, 3),
    "power": (np.power, 8),
}
OF_TWO = ("atan2", "power")
EVERY_F16 = np.arange(2**16, dtype=np.uint16).view(np.float16)
_CHUNK = 1 << 20


@dsl.kernel(
    operands={"x": dsl.Input("i"), "y": dsl.Input("i", optional=True), "dst": dsl.Output("i")},
    dtypes=[dsl.f32, dsl.f16, dsl.s32],
)
def mapped(x, y, dst, function: str):
    dst[...] = getattr(dsl, function)(*(tensor[...] for tensor in (x, y) if tensor))


@np.errstate(all="ignore")
def arguments(function, x):
    """`power` gets exponents that spread its results over their type's range, and `atan2` all angles."""
    if function == "atan2":
        return x, (x * np.random.default_rng(0).standard_cauchy(x.size)).astype(x.dtype)
    if function != "power":
        return (x,)
    reach = math.log(np.finfo(x.dtype).max) + 1
    return x, (np.random.default_rng(0).uniform(-reach, reach, x.size) / np.log(abs(x))).astype(x.dtype)


@np.errstate(all="ignore")
def exact_values(function, inputs):
    return FUNCTIONS[function][0](*(x.astype(np.float64) for x in inputs))


@np.errstate(all="ignore")
def largest_error(actual, exact):
    """In ULP of `actual`. A wrong sign or NaN is infinitely far off, and a subnormal f32 may be zero."""
    nearest, is_nan = exact.astype(actual.dtype), np.isnan(exact)
    error = abs(actual - exact) / np.spacing(np.minimum(abs(nearest), np.finfo(actual.dtype).max * 0.75))
    error[np.isinf(actual) & (actual == nearest)] = 0
    error[(abs(exact) < 2.0**-126) & (abs(actual) <= 2.0**-126)] = 0
    error[np.isnan(actual) | (np.signbit(actual) != np.signbit(exact))] = np.inf
    error[is_nan] = np.where(np.isnan(actual[is_nan]), 0, np.inf)
    return float(error.max())


_backend = functools.cache(generator.backend)


def _measure(job):
    function, backends, bits = job
    x = np.arange(bits.start, bits.stop, bits.step).astype(np.uint32).view(np.float32) if bits else EVERY_F16
    inputs = arguments(function, x)
    exact = exact_values(function, inputs)
    results = [_backend(name).run(mapped, *inputs, function=function) for name in backends]
    first = results[0]
    agree = all(np.all((each == first) | ((each != each) & (first != first))) for each in results)
    return [largest_error(each, exact) for each in results], agree


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.accuracy", description=__doc__.partition(":")[0])
    parser.add_argument("--backend", action="append", choices=generator.BACKENDS, help="by default all")
    parser.add_argument("--step", type=int, default=509, help="between the bit patterns of the f32 values")
    parser.add_argument("--jobs", type=int, default=1)
    given = parser.parse_args()
    backends, patterns = given.backend or generator.BACKENDS, range(0, 2**32, given.step)
    chunks = [patterns[at : at + _CHUNK] for at in range(0, len(patterns), _CHUNK)]
    for name in backends:
        print(f"{name}: {_backend(name).description}")
    print(f"{len(patterns):,} f32 values and every f16; each cell is f32 / f16\n")
    print(f"| Function | Bound | {' | '.join(backends)} | All equal |\n{'|---' * (len(backends) + 3)}|")
    with multiprocessing.get_context("spawn").Pool(given.jobs) as pool:
        for function, (_, bound) in FUNCTIONS.items():
            jobs = itertools.product([function], [backends], [None, *chunks])
            (halves, *singles), agree = zip(*pool.imap(_measure, jobs), strict=True)
            cells = [f"{a:.2f} / {b:.4f}" for a, b in zip(np.max(singles, axis=0), halves, strict=True)]
            print(
                f"| `{function}` | {bound} | {' | '.join(cells)} | {'yes' if all(agree) else 'no'} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
