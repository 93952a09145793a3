#!/bin/sh
# build.sh GTCRN.onnx FOLDER [CMAKE_OPTION...] leaves the program as FOLDER/denoise.
set -eu
model=$1 folder=$2
shift 2

# One generated folder holds the transform, the model and the inverse.
acl-gen emit rfft --specialize --input f32:512 --name analysis -o "$folder/generated"
acl-gen compile "$model" --state '*_out=*' --fast-math --name gtcrn -o "$folder/generated"
acl-gen emit irfft --specialize --input f32:257x2 --name synthesis -o "$folder/generated"

cmake -S "$(dirname "$0")" -B "$folder" "$@"
cmake --build "$folder"
