#!/usr/bin/env bash
# Builds the named targets (default: all) in build/. A new folder is set up for the shortest first
# build; one that exists keeps its settings.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

settings=()
[[ -f build/CMakeCache.txt ]] || settings=(-DCMAKE_UNITY_BUILD=ON)
cmake -S . -B build --log-level=WARNING "${settings[@]}"
cmake --build build --parallel "$(nproc)" --target "${@:-all}"
