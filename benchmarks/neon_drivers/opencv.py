"""OpenCV's way to each vision example.

As a script it runs on the AArch64 Python. Arguments: the library of marks, then cases. Each case is one
section. The first section is a call on one pixel, which shows what the marks and Python's bindings cost.
"""

import ctypes
import sys

import numpy as np

HEIGHT, WIDTH = 480, 640


def inputs_of(name):
    """As the example takes them. The two planes of a camera's frame are views of one array."""
    rng = np.random.default_rng(0)
    if name in ("nv12_to_rgb", "camera_input"):
        frame = rng.integers(0, 256, (HEIGHT * 3 // 2, WIDTH), np.uint8)
        if name == "camera_input":  # colours that RGB can hold, as a camera's are
            frame[:HEIGHT], frame[HEIGHT:] = 64 + frame[:HEIGHT] // 2, 112 + frame[HEIGHT:] // 8
        return [frame[:HEIGHT], frame[HEIGHT:].reshape(HEIGHT // 2, WIDTH // 2, 2)]
    if name == "rfft_512":
        return [rng.standard_normal((64, 512), np.float32)]
    return [rng.integers(0, 256, (HEIGHT, WIDTH, 3) if name == "resize_224" else (HEIGHT, WIDTH), np.uint8)]


def call_of(name):
    """A function of the array to write to, or of None for a new one."""
    import cv2

    cv2.setNumThreads(1)
    src, edge = inputs_of(name)[0], cv2.BORDER_REPLICATE
    turn, square = cv2.getRotationMatrix2D((WIDTH / 2, HEIGHT / 2), 10, 1), np.ones((7, 7), np.uint8)
    rgb, small, pixel = np.empty((HEIGHT, WIDTH, 3), np.uint8), np.empty((224, 224, 3), np.uint8), src[:1, :1]
    gain = 1 / (57 * 0.02)

    def camera_input(dst):
        cv2.cvtColor(src.base, cv2.COLOR_YUV2RGB_NV12, rgb)
        cv2.resize(rgb, (224, 224), small)
        return cv2.addWeighted(small, gain, small, 0, -114 * gain, dst, cv2.CV_8S)

    return {
        "one_pixel": lambda dst: cv2.transpose(pixel, dst),
        "nv12_to_rgb": lambda dst: cv2.cvtColor(src.base, cv2.COLOR_YUV2RGB_NV12, dst),
        "gaussian_5": lambda dst: cv2.GaussianBlur(src, (5, 5), 0, dst, borderType=edge),
        "box_15": lambda dst: cv2.blur(src, (15, 15), dst, borderType=edge),
        "sobel_dx": lambda dst: cv2.Sobel(src, cv2.CV_16S, 1, 0, dst, borderType=edge),
        "median_3": lambda dst: cv2.medianBlur(src, 3, dst),
        "dilate_7": lambda dst: cv2.dilate(src, square, dst, borderType=edge),
        "pyramid_down": lambda dst: cv2.pyrDown(src, dst),
        "resize_224": lambda dst: cv2.resize(src, (224, 224), dst),
        "warp_affine": lambda dst: cv2.warpAffine(src, turn, (WIDTH, HEIGHT), dst, borderMode=edge),
        "transpose": lambda dst: cv2.transpose(src, dst),
        "integral": lambda dst: cv2.integral(src, dst, cv2.CV_32S),
        "histogram": lambda dst: cv2.calcHist([src], [0], None, [256], [0, 256], dst),
        "harris": lambda dst: cv2.cornerHarris(src, 3, 3, 0.04, dst, edge),
        "rfft_512": lambda dst: cv2.dft(src, dst, cv2.DFT_ROWS),
        "camera_input": camera_input,
    }[name]


if __name__ == "__main__":
    marks = ctypes.CDLL(sys.argv[1])
    start, pause = marks.acl_gen_mark_section, marks.acl_gen_mark_pause
    pause()
    for call in map(call_of, ["one_pixel", *sys.argv[2:]]):
        dst = call(call(None))
        start()
        call(dst)
        pause()
