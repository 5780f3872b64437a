# shellcheck shell=bash
# Installs other versions of Rust from conda-forge, once for each machine. Other scripts source it.

# Tools are kept outside the checkout, so that a fresh clone does not install them again.
tools=${XDG_CACHE_HOME:-$HOME/.cache}/tracing-timetree

# `use_rust VERSION [TARGET...]` makes `cargo`, `rustc` and `rustdoc` those of that version, with
# the standard library of each target.
use_rust() {
  local version=$1 target
  local toolchain=$tools/rust-$version packages=("rust=$version")
  for target in "${@:2}"; do packages+=("rust-std-$target=$version"); done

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
