"""How the keys of tuning files spell acl-gen's own functions that were rewritten after the first release.

A call of `dsl.tanh` is the same call whatever formula stands behind it, so its kernel must keep its key. But
the first release put the formula in the digest. So that text is kept here, and is never run. Before you
change another such function, add what `spelled_function` in tuning.py gives for it.
"""

from acl_gen.dsl.dtypes import f32, u32

# Each node as (operation, type, attribute, its arguments' places); then the parameter's and result's places.
FIRST_SPELLINGS: dict[str, list[object]] = {
    "tanh": [
        ("scalar", f32, "x", []),
        ("abs", f32, None, [0]),
        ("const", f32, b"\x00\x00 A", []),
        ("min", f32, None, [1, 2]),
        ("const", f32, b"\x00\x00\x00@", []),
        ("mul", f32, None, [3, 4]),
        ("const", f32, b";\xaa\xb8?", []),
        ("const", f32, b"\x7f\x00@K", []),
        ("fma", f32, None, [5, 6, 7]),
        ("bitcast", u32, None, [8]),
        ("const", u32, b"\x17\x00\x00\x00", []),
        ("shl", u32, None, [9, 10]),
        ("bitcast", f32, None, [11]),
        ("sub", f32, None, [8, 7]),
        ("const", f32, b"\x8e\xbe\xbf\xb5", []),
        ("const", f32, b"\x00r1\xbf", []),
        ("fma", f32, None, [13, 15, 5]),
        ("fma", f32, None, [13, 14, 16]),
        ("mul", f32, None, [17, 17]),
        ("const", f32, b"1\xce\xb5:", []),
        ("const", f32, b"\xa3\x12\t<", []),
        ("mul", f32, None, [17, 20]),
        ("fma", f32, None, [18, 19, 21]),
        ("const", f32, b"y\xab*=", []),
        ("const", f32, b"Z\xaa*>", []),
        ("mul", f32, None, [17, 24]),
        ("fma", f32, None, [18, 23, 25]),
        ("fma", f32, None, [18, 22, 26]),
        ("const", f32, b"\xff\xff\xff>", []),
        ("fma", f32, None, [18, 28, 17]),
        ("fma", f32, None, [18, 27, 29]),
        ("const", f32, b"\x00\x00\x80?", []),
        ("sub", f32, None, [12, 31]),
        ("fma", f32, None, [12, 30, 32]),
        ("add", f32, None, [33, 4]),
        ("div", f32, None, [33, 34]),
        ("bitcast", u32, None, [35]),
        ("bitcast", u32, None, [0]),
        ("const", u32, b"\x00\x00\x00\x80", []),
        ("and", u32, None, [37, 38]),
        ("or", u32, None, [36, 39]),
        ("bitcast", f32, None, [40]),
        [0, 41],
    ],
}
