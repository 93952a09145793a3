from acl_gen import dsl


@dsl.kernel(
    operands={"y": dsl.Input("h w"), "uv": dsl.Input("half_h half_w 2"), "rgb": dsl.Output("h w 3")},
    dtypes=[dsl.u8],
)
def nv12_to_rgb(y: dsl.Tensor, uv: dsl.Tensor, rgb: dsl.Tensor) -> None:
    """A camera's frame, in which 2 x 2 pixels share their colour, as RGB by BT.601."""
    h, w = y.axes
    colours = uv.border("checked")
    u, v = (colours[h // 2, w // 2, field].astype(dsl.s16) - 128 for field in (0, 1))
    # In 64ths, so that 16 bits hold them.
    luma = (dsl.saturating_subtract(y[h, w], 16).astype(dsl.u16) * 149 >> 1).astype(dsl.s16)
    for field, colour in enumerate([102 * v, -25 * u - 52 * v, 129 * u]):
        level = dsl.rounding_shift(dsl.saturating_add(luma, colour), 6)
        rgb[h, w, field] = level.astype(dsl.u8, saturate=True)
