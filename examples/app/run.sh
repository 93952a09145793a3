#!/bin/sh
# Builds the application for AArch64 and runs it under qemu. Run it from the folder that holds examples/.
set -e
mkdir -p build
python examples/model/make_model.py build/net.onnx
python examples/model/make_encoder.py build/encoder.onnx
cmake -S examples/app -B build/app -DMODEL=build/net.onnx -DCMAKE_TOOLCHAIN_FILE=aarch64.cmake -DENCODER=build/encoder.onnx
cmake --build build/app
qemu-aarch64 build/app/classify
qemu-aarch64 build/app/encode
