"""Examples of pooling and resizing."""

import dataclasses
from typing import Any

from acl_gen import dsl

from ..grid_sampling import grid_sample
from ..pooling import average_pool, max_pool
from ..resizing import resize
from .sampling import Rng, example_of, integers, layer_info, normal, random_data, random_window


@max_pool.example
def _pool_example(dtype: dsl.DType, width: int, rng: Rng, *, spatial: int = 2, **options: Any) -> dsl.Example:
    size = options.pop("size", integers(rng, 1, 3 if spatial == 3 else 4, spatial))
    extents, window = random_window(rng, size, **options)
    src = layer_info((*integers(rng, 1, 2), *extents, width), dtype, rng)
    return dsl.Example([src], window | {"size": size}, {0: random_data(src, rng)})


@average_pool.example
def _average_example(
    dtype: dsl.DType, width: int, rng: Rng, *, spatial: int = 2, **options: Any
) -> dsl.Example:
    dense = (1,) * (len(options["size"]) if "size" in options else spatial)
    example = _pool_example(dtype, width, rng, spatial=spatial, dilation=dense, **options)
    arguments = {name: value for name, value in example.arguments.items() if name != "dilation"}
    tolerance = dsl.Tolerance(ulps=1, absolute=2.0**-22) if dtype.is_float else dsl.Tolerance()
    return dataclasses.replace(example, arguments=arguments, tolerance=tolerance)


@resize.example
def _resize_example(dtype: dsl.DType, width: int, rng: Rng, **options: Any) -> dsl.Example:
    src = layer_info((*integers(rng, 1, 2), *integers(rng, 1, 9, 2), width), dtype, rng)
    tolerance = dsl.Tolerance()
    in_fixed_point = dtype == dsl.qasymm8_signed and not options.keys() & {"scales", "coordinates", "exact"}
    if options.get("mode") != "nearest" and not in_fixed_point:
        tolerance = dsl.Tolerance(ulps=1, absolute=2.0**-22)
    arguments = {"size": integers(rng, 1, 14, 2), **options}
    return dsl.Example([src], arguments, {0: random_data(src, rng)}, tolerance=tolerance)


@grid_sample.example
def _grid_example(dtype: dsl.DType, width: int, rng: Rng, **options: Any) -> dsl.Example:
    """Some points lie outside."""
    (batch,), extents, points = integers(rng, 1, 2), integers(rng, 1, 7, 2), integers(rng, 1, 5, 2)
    grid = (rng.integers(-96, 96, (batch, *points, 2)) / 64).astype(dtype.numpy)
    return example_of([normal(rng, dtype, batch, *extents, width), grid], options)
