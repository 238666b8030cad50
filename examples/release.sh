#!/usr/bin/env bash
# Makes the files to ship from one model, or fails and leaves the last release as it was.
# Usage: release.sh MODEL.tflite DIST_DIR
set -euo pipefail
model=$1 dist=$2
name=$(basename "$model" .tflite)
staging=$(mktemp -d)
trap 'rm -r "$staging"' EXIT

# For any runtime: checked everywhere, within the download budget, and with no layout waste.
tflopt "$model" "$staging/$name.tflite" --strict --max-size 5MB --expect 'TRANSPOSE<=1' \
    --report "$staging/$name.json" --report "$staging/$name.html"

# For desktops and servers.
tflopt "$model" "$staging/$name.cpu.tflite" --strict -O3 --target cpu

# For phones, if the whole model fits the GPU. Status 5 says that it does not.
tflopt "$model" "$staging/$name.gpu.tflite" --strict -O2 --target gpu --pass freeze_shapes ||
    [[ $? == 5 ]]

mkdir -p "$dist"
rm -f "$dist/$name.gpu.tflite"
cp "$staging"/* "$dist"
