#!/usr/bin/env bash
# Runs the named linters (default: all) over the whole tree. Any finding is an error.
#
#   scripts/lint.sh [format] [floors] [mirrors] [links] [shell] [python] [tidy]
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

# The files that match the patterns and that git does not ignore, separated by NUL.
files() {
  git ls-files -z --cached --others --exclude-standard -- "$@"
}

lint_format() {
  files '*.cpp' '*.hpp' '*.h' '*.inc' '*.cl' '*.clh' | xargs -0 clang-format-14 --dry-run --Werror
}

lint_floors() {
  scripts/check_floors.sh
}

lint_mirrors() {
  scripts/check_mirrors.py
}

lint_links() {
  files '*.md' | xargs -0 scripts/check_links.py
}

lint_shell() {
  files '*.sh' .ci/run | xargs -0 shellcheck
}

lint_python() {
  scripts/build.sh pycaffe  # mypy reads the types of the generated schema.
  .venv/bin/ruff check
  .venv/bin/ruff format --check
  .venv/bin/mypy
}

# clang-tidy spends most of its time in headers, so it gets a few large translation units.
lint_tidy() {
  cmake -S . -B build/lint --log-level=WARNING -DUSE_VIENNACL=ON -DCMAKE_UNITY_BUILD=ON \
    -DCMAKE_UNITY_BUILD_BATCH_SIZE=0 -DCMAKE_DISABLE_PRECOMPILE_HEADERS=ON
  cmake --build build/lint --target caffe_schema learned_swish_layer_schema roll_layer_schema
  # Only what is generated lies in the build folder without being a unity file.
  sed -n 's/^ *"file": "\(.*\)",\?$/\1/p' build/lint/compile_commands.json |
    awk '/\/Unity\// || !/\/build\/lint\//' |
    xargs -d '\n' -n 1 -P "$(nproc)" clang-tidy-14 -p build/lint --quiet --config-file=.clang-tidy \
      --header-filter="^$PWD/(include|src|tools|tests|python|examples|benchmarks)/"
}

scripts/install_packages.sh build test lint
scripts/python_env.sh
(($#)) || set -- format floors mirrors links shell python tidy
for linter in "$@"; do
  echo "== lint: $linter"
  "lint_$linter"
done
