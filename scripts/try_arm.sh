#!/usr/bin/env bash
# Run the text and signal tests on emulated 64-bit Arm. Needs apt, micromamba, root and some minutes.
#     scripts/try_arm.sh DIRECTORY [PYTEST ARGUMENTS]
# DIRECTORY keeps the Arm Python and its packages between runs.
set -euo pipefail
root=$(realpath -m "$1")
shift
cd "$(dirname "$0")/.."
version=$(< .python-version)

if [[ ! -x $root/python ]]; then
    apt-get install -qy qemu-user
    micromamba create -qy -p "$root/system" --platform linux-aarch64 -c conda-forge "python=$version" \
        sysroot_linux-aarch64 libstdcxx
    python3 -m pip install -q --target "$root/packages" --only-binary :all: --python-version "$version" \
        --platform manylinux_2_28_aarch64 --platform manylinux_2_27_aarch64 --platform manylinux2014_aarch64 \
        click hypothesis jiwer kaldialign lazy-loader "mir_eval<0.9" "numba<0.69" pandas platformdirs polars pyarrow \
        pystoi pytest rapidfuzz rich scipy soundfile soxr whisper-normalizer
    # Tests start sys.executable, so that must be this script.
    cat > "$root/python" <<SCRIPT
#!/bin/sh
export PYTHONHOME=$root/system PYTHONPATH=$root/packages:\$PYTHONPATH
exec qemu-aarch64 -cpu neoverse-n1 -L $root/system/aarch64-conda-linux-gnu/sysroot -0 $root/python \
    $root/system/bin/python$version "\$@"
SCRIPT
    chmod +x "$root/python"
fi
# The pesq package would need a cross-compiler.
(($#)) || set -- tests/kernels tests/text tests/audio --ignore-glob="*pesq*" --ignore-glob="*dnsmos*" \
    -k "not pesq and not composite and not published_implementation and not llr_alone"
FFAS_CACHE_DIR=$root/kernels PYTHONPATH=$PWD "$root/python" -m pytest -q "$@"
