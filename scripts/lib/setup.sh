# shellcheck shell=bash
# What scripts/run, scripts/test and .ci/run share: the packages, the CUDA Toolkit and the build.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
build=$root/build

core_packages=(g++ cmake ninja-build libfmt-dev libexpected-dev nlohmann-json3-dev libcli11-dev libsqlite3-dev)
window_packages=(qt6-base-dev qt6-svg-dev libqcustomplot-dev libqscintilla2-qt6-dev fonts-dejavu-core)
test_packages=(libgtest-dev libgmock-dev librapidcheck-dev)
toolkit_packages=(cuda-nvrtc-dev libcublas-dev cuda-cupti-dev cuda-cudart-dev cuda-driver-dev cuda-crt cuda-nvdisasm)

say() { printf 'tilewright: %s\n' "$*" >&2; }

has() { command -v "$1" >/dev/null; }

wants_window() { [[ ${TILEWRIGHT_GUI:-ON} != OFF ]]; }

is_installed() { [[ $(dpkg-query -W -f '${db:Status-Status}\n' "$1" 2>/dev/null) == installed* ]]; }

as_root() {
  if ((EUID == 0)); then env "$@"; else sudo env "$@"; fi
}

# One broken source of many makes the update fail, and need not stop an install.
update_package_lists() {
  [[ -n ${lists_updated:-} ]] || as_root apt-get update -qq >&2 || true
  lists_updated=yes
}

install_packages() {
  if ! has apt-get; then
    say "this is not Debian or Ubuntu, so nothing is installed. The build needs the likes of: $*"
    return
  fi
  local package missing=()
  for package in "$@"; do
    is_installed "$package" || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  if ((EUID != 0)) && ! has sudo; then
    say "as root, run: apt-get install ${missing[*]}"
    return 1
  fi
  say "installing ${missing[*]}"
  update_package_lists
  as_root DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >&2
}

is_offered() { [[ $(LC_ALL=C apt-cache policy "$1" 2>/dev/null) =~ Candidate:\ [0-9] ]]; }

# Ubuntu 22.04 has no QScintilla for Qt 6, and its Qt is too old.
drop_window_if_unavailable() {
  local package
  wants_window && has apt-get || return 0
  for package in "${window_packages[@]}"; do
    if is_installed "$package" || is_offered "$package"; then continue; fi
    if ((EUID == 0)) || has sudo; then update_package_lists; fi
    # With no lists at all, the install is left to say what is wrong.
    if is_offered "$package" || ! is_offered g++; then continue; fi
    say "this system offers no $package, so only the command line is built. The window needs Qt 6.4 or later"
    say "with QCustomPlot and QScintilla, as in Debian 12 and Ubuntu 24.04. It can use this machine's GPU from there: see docs/runners.md."
    export TILEWRIGHT_GUI=OFF
    return
  done
}

# Prints the folder of the CUDA Toolkit that the build will use, or nothing.
usable_toolkit() { cmake -DTILEWRIGHT_FETCHED_TOOLKIT="$root/build/cuda" -P "$root/cmake/Toolkit.cmake"; }

fetch_toolkit_if_needed() {
  local fetched=$root/build/cuda conda major=13
  [[ ${TILEWRIGHT_CUDA:-ON} != OFF && -z $(usable_toolkit 2>/dev/null) ]] || return 0
  # A driver runs the toolkits of its own major version, and older ones.
  [[ $(nvidia-smi 2>/dev/null) == *"CUDA Version: 12."* ]] && major=12
  for conda in micromamba mamba conda; do
    has "$conda" || continue
    say "no usable CUDA Toolkit found; $conda is fetching about 450 MB of one from conda-forge into $fetched"
    "$conda" create -y -p "$fetched" --override-channels -c conda-forge "cuda-version=$major" "${toolkit_packages[@]}" >&2 && return
    rm -rf "$fetched"
  done
  say "micromamba, mamba or conda could fetch a CUDA Toolkit, but none is installed or none succeeded"
}

# nproc overlooks a container's CPU quota.
usable_cores() {
  local cores quota=max period=1
  cores=$(nproc)
  [[ -r /sys/fs/cgroup/cpu.max ]] && read -r quota period </sys/fs/cgroup/cpu.max
  [[ $quota == max ]] || ((quota >= cores * period)) || cores=$(((quota + period - 1) / period))
  echo "$cores"
}

# A compiler takes up to 1.5 GiB here.
build_jobs() {
  local cores memory
  cores=$(usable_cores)
  memory=$(awk '/^MemAvailable/ { print int($2 / 1500000) }' /proc/meminfo)
  echo "${CMAKE_BUILD_PARALLEL_LEVEL:-$((memory < 1 ? 1 : memory < cores ? memory : cores))}"
}

# prepare ON|OFF [CMAKE_OPTION...]: installs what is missing and configures build/, with or without the tests.
prepare() {
  local tests=$1 packages=("${core_packages[@]}") options
  shift
  drop_window_if_unavailable
  wants_window && packages+=("${window_packages[@]}")
  [[ $tests == ON ]] && packages+=("${test_packages[@]}")
  install_packages "${packages[@]}"
  fetch_toolkit_if_needed

  options=(-DTILEWRIGHT_GUI="${TILEWRIGHT_GUI:-ON}" -DTILEWRIGHT_CUDA="${TILEWRIGHT_CUDA:-ON}")
  [[ ${TILEWRIGHT_CUDA:-ON} == OFF ]] || options+=(-DCUDAToolkit_ROOT="$(usable_toolkit)")
  # A folder that has been configured keeps its generator, and its tests.
  [[ -f $build/CMakeCache.txt ]] || options+=(-G Ninja -DTILEWRIGHT_TESTS="$tests")
  [[ $tests == ON ]] && options+=(-DTILEWRIGHT_TESTS=ON)
  cmake -S "$root" -B "$build" --log-level=NOTICE "${options[@]}" "$@" >&2
}

build_targets() { cmake --build "$build" --parallel "$(build_jobs)" --target "$@" >&2; }
