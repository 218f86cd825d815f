#!/usr/bin/env bash
# Builds the krew archives, and the manifest with their checksums.
set -euo pipefail

usage() {
  cat <<'END'
Usage: krew/package.sh [--url URL] [--out FOLDER] [TARGET[=BINARY]]...

Writes an archive for each target, and a nodemaint.yaml that lists exactly those.

  TARGET    a Rust target, such as x86_64-unknown-linux-musl; default: this machine's
  BINARY    a binary already built for that target; default: build it with cargo
  --url     the repository whose releases will hold the archives; default: the
            one that the GitHub workflow runs in
  --out     default: target/krew
END
}

fail() {
  echo "error: $1" >&2
  exit 2
}

# Prints a Rust target as krew names it: OS-ARCH.
platform_of() {
  local os arch
  case $1 in
    *-linux-gnu | *-linux-musl) os=linux ;;
    *-apple-darwin) os=darwin ;;
    *-windows-*) os=windows ;;
    *) fail "target $1 is not for Linux, macOS or Windows" ;;
  esac
  case $1 in
    x86_64-*) arch=amd64 ;;
    aarch64-*) arch=arm64 ;;
    *) fail "target $1 is not for x86_64 or aarch64" ;;
  esac
  echo "$os-$arch"
}

host_target() {
  rustc -vV | sed -n 's/^host: //p'
}

# Builds a target, and prints the folder of its binary.
build() {
  local folder=${CARGO_TARGET_DIR:-$root/target}
  local flags=(--release --locked --manifest-path "$root/Cargo.toml" --target-dir "$folder")
  # Naming the host as a target would keep cargo from reusing its ordinary release build.
  if [[ $1 != "$(host_target)" ]]; then
    flags+=(--target "$1")
    folder+=/$1
  fi
  cargo build "${flags[@]}" >&2 && echo "$folder/release"
}

sha256() {
  if command -v sha256sum >/dev/null; then sha256sum; else shasum -a 256; fi | cut -d ' ' -f 1
}

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
template=$root/krew/nodemaint.yaml
version=v$(sed -n '/^version = /{s/.*"\(.*\)".*/\1/p;q;}' "$root/Cargo.toml")
url=${GITHUB_REPOSITORY:+${GITHUB_SERVER_URL:-}/$GITHUB_REPOSITORY}
out=$root/target/krew
requests=()

while (($#)); do
  case $1 in
    -h | --help) usage && exit ;;
    --url | --out)
      [[ -n ${2:-} ]] || fail "$1 needs a value"
      if [[ $1 == --url ]]; then url=${2%/}; else out=$2; fi
      shift
      ;;
    -*) fail "unknown option $1; see --help" ;;
    *) requests+=("$1") ;;
  esac
  shift
done
[[ -n $url ]] || fail "the manifest needs the repository's address; pass --url https://HOST/OWNER/NAME"
[[ $url =~ ^https?://[A-Za-z0-9._~:/%+-]+$ ]] || fail "--url must look like https://HOST/OWNER/NAME, not $url"
((${#requests[@]})) || requests=("$(host_target)")

# All checks come before the first slow build.
platforms=" "
for request in "${requests[@]}"; do
  platform=$(platform_of "${request%%=*}")
  [[ $platforms != *" $platform "* ]] || fail "two targets are for $platform, and krew takes one"
  platforms+="$platform "
  [[ $request != *=* || -f ${request#*=} ]] || fail "there is no binary at ${request#*=}"
done

stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
mkdir "$stage/out"
sed -e '/^#/d' -e '/^  platforms:/q' "$template" >"$stage/manifest"

for request in "${requests[@]}"; do
  platform=$(platform_of "${request%%=*}")
  bin="kubectl-nodemaint"
  [[ $platform != windows-* ]] || bin+=.exe
  if [[ $request == *=* ]]; then binary=${request#*=}; else binary=$(build "$request")/$bin; fi

  install -m 755 "$binary" "$stage/$bin"
  install -m 644 "$root/LICENSE" "$stage/LICENSE"
  archive=kubectl-nodemaint-$version-$platform.tar.gz
  # Without the variable, the tar of macOS adds files of its own.
  COPYFILE_DISABLE=1 tar -czf "$stage/out/$archive" -C "$stage" "$bin" LICENSE

  checksum=$(sha256 <"$stage/out/$archive")
  sed -e '1,/^  platforms:/d' -e "s|@OS@|${platform%-*}|; s|@ARCH@|${platform#*-}|; s|@BIN@|$bin|" \
    -e "s|@ARCHIVE@|$archive|; s|@SHA256@|$checksum|" "$template" >>"$stage/manifest"
done
sed "s|@VERSION@|$version|; s|@URL@|$url|" "$stage/manifest" >"$stage/out/nodemaint.yaml"

mkdir -p "$out"
for file in "$stage"/out/*; do
  mv -f "$file" "$out/"
  echo "$out/${file##*/}"
done
