#!/bin/sh
# Installs what building and testing need; `setup.sh bench` adds the benchmark's environment,
# `setup.sh tensorflow` adds tf2onnx's, and `setup.sh compiler` installs only the system's packages
# that the compiler is built with.
# Does nothing, quickly, when all is in place.
set -eu
cd "$(dirname "$0")/.."

packages="libmlir-22-dev mlir-22-tools llvm-22-dev llvm-22-tools clang-22 lld-22 liblld-22-dev
  libzstd-dev zlib1g-dev libprotobuf-dev protobuf-compiler build-essential cmake ninja-build"
if [ "${1:-}" != compiler ]; then
  packages="$packages clang-tidy-22 clang-format-22 ccache python3-venv pkg-config
    tcc nodejs node-typescript chromium graphviz qemu-user qemu-system-arm"
  # For firmware: the usual compiler, its arithmetic helpers and the C library's headers.
  packages="$packages gcc-arm-none-eabi libnewlib-dev"
  # Enough of a C library for Clang to link the tests of other targets.
  for architecture in arm64 armhf riscv64; do
    packages="$packages libc6-dev-$architecture-cross libgcc-12-dev-$architecture-cross"
  done
  command -v cargo >/dev/null || packages="$packages cargo"
  if [ "$(uname -m)" = x86_64 ]; then
    packages="$packages gcc-mingw-w64-x86-64-win32 wine64"
  fi
fi
python=${PYTHON:-python3}

fail() {
  printf '%s\n' "$@" >&2
  exit 1
}

as_root() {
  if [ "$(id -u)" = 0 ]; then "$@"; else command -v sudo >/dev/null && sudo "$@"; fi
}

install_with_apt() {
  # shellcheck disable=SC2086
  installed=$(dpkg-query -W -f '${db:Status-Status} ${Package}\n' $packages 2>/dev/null || true)
  missing=
  for package in $packages; do
    echo "$installed" | grep -qx "installed $package" || missing="$missing $package"
  done
  [ -n "$missing" ] || return 0

  echo "Installing$missing"
  as_root apt-get update -q || echo "The package lists could not be updated." >&2
  # shellcheck disable=SC2086
  as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qy --no-install-recommends $missing ||
    fail "The packages could not be installed. Run this as root, then try again:" \
      "  apt-get update && apt-get install$missing" \
      "If this release of the system lacks LLVM 22, add the repository of https://apt.llvm.org first."
}

check_without_apt() {
  missing=
  for program in cmake ninja protoc "$python"; do
    command -v "$program" >/dev/null || missing="$missing $program"
  done
  command -v clang++ >/dev/null || command -v clang++-22 >/dev/null || missing="$missing clang++"
  command -v mlir-tblgen >/dev/null || [ -n "${MLIR_DIR:-}" ] || missing="$missing mlir-tblgen"
  [ -z "$missing" ] || fail "Not found:$missing" \
    "Install these with the system's package manager, then try again:" \
    "  LLVM, MLIR, Clang and LLD 22, with their development files and FileCheck" \
    "  protobuf with protoc, and the development files of zlib and zstd" \
    "  CMake 3.20, Ninja and Python 3.11, or later ones" \
    "If MLIR is not on the PATH, set MLIR_DIR to its lib/cmake/mlir folder."
}

# make_venv FOLDER REQUIREMENTS [PIP'S FLAGS]: a copy of the requirements marks them as installed.
make_venv() {
  cmp -s "$2" "$1/${2##*/}" && return 0
  "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' ||
    fail "Python 3.11 or later is needed. Name one with PYTHON=..."
  echo "Setting up $1"
  [ -x "$1/bin/pip" ] || "$python" -m venv "$1"
  # shellcheck disable=SC2086
  "$1/bin/python" -m pip install --quiet --disable-pip-version-check ${3:-} -r "$2"
  cp "$2" "$1/${2##*/}"
}

# Makes `import onnxc` find this checkout, unless the environment is borrowed from another.
link_package() {
  [ ! -L "$1" ] || return 0
  for site in "$1"/lib/python*/site-packages; do
    echo "$PWD/tools/python" >"$site/onnxc.pth"
  done
}

# Whoever sets MLIR_DIR has an LLVM of their own.
if [ -z "${MLIR_DIR:-}" ] && command -v apt-get >/dev/null; then
  install_with_apt
else
  check_without_apt
fi
[ "${1:-}" != compiler ] || exit 0
make_venv .venv tools/requirements.txt
make_venv .venv tools/requirements-headers.txt "--no-deps --upgrade --target .venv/headers"
link_package .venv
if [ "${1:-}" = bench ]; then
  make_venv .venv-bench tools/benchmarks/requirements.txt
elif [ "${1:-}" = tensorflow ]; then
  make_venv .venv-tensorflow tools/exporters/requirements.txt
fi
