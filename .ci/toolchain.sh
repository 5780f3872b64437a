# shellcheck shell=bash
# Installs what the other scripts need, once for each machine. They source it.

# Tools are kept outside the checkout, so that a fresh clone does not install them again.
tools=${XDG_CACHE_HOME:-$HOME/.cache}/tracing-timetree

# `install_debian PACKAGE...` installs those of Debian's packages, unless they are all there.
install_debian() {
  if [[ $(dpkg-query -W -f '${db:Status-Status}\n' "$@" 2>/dev/null | grep -cx installed) != "$#" ]]; then
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@"
  fi
}

# `use_program NAME` puts conda-forge's build of that program on the path.
use_program() {
  [[ -x $tools/$1/bin/$1 ]] || micromamba create --quiet --yes --prefix "$tools/$1" --channel conda-forge "$1"
  export PATH=$PATH:$tools/$1/bin
}

# `use_rust VERSION [PACKAGE...]` makes `cargo`, `rustc` and `rustdoc` those of that version, from
# conda-forge, with these further packages of the same version.
use_rust() {
  local version=$1 package
  local toolchain=$tools/rust-$version packages=("rust=$version")
  for package in "${@:2}"; do packages+=("$package=$version"); done

  if [[ $(cat "$toolchain/installed" 2>/dev/null) != "${packages[*]}" ]]; then
    command -v micromamba >/dev/null || { echo "$0 needs micromamba on PATH" >&2; exit 1; }
    rm -rf "$toolchain"
    micromamba create --quiet --yes --prefix "$toolchain" --channel conda-forge "${packages[@]}"
    echo "${packages[*]}" >"$toolchain/installed"
  fi
  export PATH=$toolchain/bin:$PATH
  # conda-forge's Rust would otherwise link with conda-forge's C compiler.
  export CARGO_TARGET_X86_64_UNKNOWN_LINUX_GNU_LINKER=cc
}

# Switches to the oldest Rust that Cargo.toml allows. The scripts that do so share one installation
# and one build directory, so that macros and build scripts are compiled once for all of them.
use_oldest_rust() {
  local version
  version=$(sed -n 's/^rust-version = "\([0-9]*\.[0-9]*\)"$/\1.0/p' Cargo.toml)
  [[ $version ]] || { echo "$0 found no rust-version of the form 1.88 in Cargo.toml" >&2; exit 1; }
  use_rust "$version" rust-src rust-std-aarch64-unknown-linux-gnu rust-std-wasm32-unknown-unknown

  CARGO_TARGET_DIR=$(realpath -m "${CARGO_TARGET_DIR:-target}")/oldest-rust
  export CARGO_TARGET_DIR CARGO_INCREMENTAL=0
  # The tests of sampling look for source lines, and nothing needs more than those.
  export CARGO_PROFILE_DEV_DEBUG=line-tables-only
  # The main run has tried 100 random programs for each test. Under an emulator that takes too long.
  export PROGRAMS=${PROGRAMS:-10}
}

# The tests that can tell one platform from another, and need no other program.
# shellcheck disable=SC2034 # The scripts that source this file use it.
portable_tests=(--lib --test allocator --test compatibility --test heap --test process --test scripted)
# These start over a thousand processes, to compare logs that no platform has a say in.
# shellcheck disable=SC2034
log_tests=timing_leaves_logs_alone
# These take most of a minute at full speed, and far too long under an emulator or the sanitizer.
# shellcheck disable=SC2034
longest_tests=(three_slow_requests_are_found_among_100_000 the_layer_finds_them_too)
