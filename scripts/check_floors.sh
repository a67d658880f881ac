#!/usr/bin/env bash
# Holds the architecture: prints each line that breaks one of its rules, and fails if there is any.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

floors=(base runtime core tuning ops graph io layers onnx net model solver verify compat)  # Lowest first.
status=0

# forbid RULE PATTERN GREP_ARGUMENTS...
forbid() {
  if grep --recursive --line-number --extended-regexp "${@:2}"; then
    echo "^ $1"
    status=1
  fi
}

# The pattern for an #include from any of these floors, or of its public header.
include_of() {
  local IFS='|'
  echo "^#include [\"<]caffe/($*)(/|\.hpp)"
}

for ((i = 0; i + 1 < ${#floors[@]}; ++i)); do
  forbid "${floors[i]} may include only the floors below it" \
    "$(include_of "${floors[@]:i+1}")" "src/caffe/${floors[i]}"
done

for folder in src/caffe/*/; do
  if [[ " ${floors[*]} " != *" $(basename "$folder") "* ]]; then
    echo "$folder is not among the floors in $0"
    status=1
  fi
done

# The vector loops of ops/simd serve several families, and take their problems' types.
if ! grep --recursive --only-matching --extended-regexp --exclude-dir=simd \
  '^#include "(caffe/)?ops/[a-z0-9_]+/' src/caffe/ops |
  sed --regexp-extended 's#^src/caffe/ops/([^/]+)/.*/([^/]+)/$#\1 \2#' | tsort >/dev/null; then
  echo "^ families of ops include each other in no circle"
  status=1
fi

forbid "layers hold no conditional compilation" '^\s*#\s*(if|ifdef|ifndef|elif)\b' src/caffe/layers
forbid "layers hold no OpenCL: they call ops" \
  '<CL/|\bcl::|\bcl_(mem|int|event)\b|\bcl[A-Z]\w+\(|\bKernel<|\.Launch\(' src/caffe/layers

while read -r header; do
  [[ -f src/$header ]] && forbid "public headers include no private ones" "\"$header\"" include
done < <(grep --recursive --no-filename --only-matching --perl-regexp '^#include "\K[^"]+' include | sort -u)

exit "$status"
