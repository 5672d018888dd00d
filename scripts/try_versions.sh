#!/usr/bin/env bash
# Test the built wheel of the last commit, outside the checkout, on other versions than CI's. Needs uv.
#
#   scripts/try_versions.sh python3.15           the core tests, with the newest dependencies
#   scripts/try_versions.sh python3.14 lowest    every test, with the lowest that pyproject.toml declares
set -euo pipefail
python=${1:?name a Python interpreter}
cd "$(dirname "$0")/.."

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
export FFAS_CACHE_DIR=$scratch/kernels
"$python" -m venv "$scratch/venv"
git archive HEAD | tar -x -C "$scratch"
cd "$scratch"
source venv/bin/activate
uv build -q --wheel
find ffas_fast -name '*.py' -delete # only the wheel can then be imported; the manual's tests need the sample
wheel=$(echo dist/*.whl)

if [[ ${2:-} == lowest ]]; then
    # torch comes through pip, whose configuration chooses between its CPU and CUDA builds.
    torch=$(grep -o '"torch>=[0-9.]*' pyproject.toml)
    pip install -q "torch==${torch#*>=}"
    python - > floors.txt <<'PYTHON'
import pathlib, tomllib
project = tomllib.loads(pathlib.Path("pyproject.toml").read_text())["project"]
bundles = "all", "dev", "dev-torch", "bench", "docs"
extras = [needs for name, needs in project["optional-dependencies"].items() if name not in bundles]
print(*(need.replace(">=", "==", 1) for need in sum(extras, project["dependencies"]) if "ffas_fast" not in need), sep="\n")
PYTHON
    uv pip install "$wheel[dev]" -r floors.txt
    pytest -q tests
else
    uv pip install "$wheel[dev]"
    pytest -q tests/text tests/audio tests/stats tests/test_farfield.py tests/io tests/cli
fi
