"""Adds noise to speech, and prints how far the C program and ONNX Runtime raise the signal-to-noise ratio.

python examples/denoise/measure.py GTCRN.onnx SPEECH.wav... --program 'qemu-aarch64 build/denoise'
"""

import argparse
import shlex
import subprocess
import tempfile
import wave
from pathlib import Path

import numpy as np
import onnxruntime

RATE, FRAME, HOP, FULL_SCALE = 16000, 512, 256, 32768
WINDOW = np.sin(np.pi * np.arange(FRAME) / FRAME)


def read(path: Path) -> np.ndarray:
    with wave.open(str(path)) as file:
        return np.frombuffer(file.readframes(file.getnframes()), "<i2") / FULL_SCALE


def as_stored(samples: np.ndarray) -> np.ndarray:
    return np.clip(np.rint(samples * FULL_SCALE), -FULL_SCALE, FULL_SCALE - 1).astype("<i2")


def by_program(command: list[str], samples: np.ndarray) -> np.ndarray:
    with tempfile.TemporaryDirectory() as folder:
        noisy, clean = Path(folder, "noisy.wav"), Path(folder, "clean.wav")
        with wave.open(str(noisy), "w") as file:
            file.setparams((1, 2, RATE, 0, "NONE", ""))
            file.writeframes(as_stored(samples).tobytes())
        subprocess.run([*command, noisy, clean], check=True)
        return read(clean)


def by_onnx_runtime(model: Path, samples: np.ndarray) -> np.ndarray:
    session = onnxruntime.InferenceSession(model)
    state = {port.name: np.zeros(port.shape, np.float32) for port in session.get_inputs()[1:]}
    padded = np.pad(as_stored(samples) / FULL_SCALE, (HOP, FRAME))
    result = np.zeros_like(padded)
    for start in range(0, len(padded) - FRAME + 1, HOP):
        spectrum = np.fft.rfft(padded[start : start + FRAME] * WINDOW).astype(np.complex64)
        enhanced, *kept = session.run(None, {"mix": spectrum.view(np.float32).reshape(1, -1, 1, 2), **state})
        state = dict(zip(state, kept, strict=True))
        result[start : start + FRAME] += np.fft.irfft(enhanced.ravel().view(np.complex64)) * WINDOW
    return as_stored(result[HOP : HOP + len(samples)]) / FULL_SCALE


def decibels(speech: np.ndarray, heard: np.ndarray) -> float:
    return float(10 * np.log10(np.sum(speech**2) / np.sum((heard - speech) ** 2)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("model", type=Path)
    parser.add_argument("speech", type=Path, nargs="+")
    parser.add_argument("--program", type=shlex.split, required=True, help="the command that runs denoise")
    options = parser.parse_args()
    speech = np.concatenate([*map(read, options.speech)])
    noise = np.random.default_rng(0).standard_normal(len(speech)) * speech.std()
    for level in (0, 5, 10):
        noisy = speech + noise * 10 ** (-level / 20)
        ours, theirs = (
            decibels(speech, heard) - decibels(speech, noisy)
            for heard in (by_program(options.program, noisy), by_onnx_runtime(options.model, noisy))
        )
        print(f"white noise at {level} dB: the C program gains {ours:.2f} dB, ONNX Runtime {theirs:.2f} dB")


if __name__ == "__main__":
    main()
