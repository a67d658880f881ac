#!/usr/bin/env bash
# Makes .venv with what pycaffe, its build, its tests and its linters need, and puts the checkout's
# package on its path. Run it before CMake, which builds pycaffe when it finds .venv.
# PYTHON names the interpreter (default: python3).
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

[[ -x .venv/bin/pip ]] || "${PYTHON:-python3}" -m venv .venv
if ! cmp -s pyproject.toml .venv/installed.toml; then
  .venv/bin/python - > .venv/requirements.txt <<'END'
import pathlib, tomllib
project = tomllib.loads(pathlib.Path("pyproject.toml").read_text())
groups = project["project"]["optional-dependencies"] | project["dependency-groups"]
del groups["all"]  # It names the other extras.
print(*sum(groups.values(), project["project"]["dependencies"]), sep="\n")
END
  .venv/bin/python -m pip install --quiet --no-compile --disable-pip-version-check \
    -r .venv/requirements.txt
  cp pyproject.toml .venv/installed.toml
fi
packages=$(.venv/bin/python -c 'import sysconfig; print(sysconfig.get_path("purelib"))')
echo "$PWD/python" > "$packages/doppio_caffe.pth"
