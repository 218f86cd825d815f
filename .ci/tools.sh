# shellcheck shell=bash
# What the scripts of this folder share.

step() {
  printf '\n==> %s (at %s s)\n' "$*" "$SECONDS"
  "$@"
}

# as_root COMMAND...: sudo would otherwise replace PATH, on which the command looks for its installer.
as_root() {
  if [[ $EUID == 0 ]]; then
    "$@"
  else
    sudo env "PATH=$PATH" "$@"
  fi
}

# install_tools FOLDER "PROGRAM..." PACKAGE...: installs once into a cache, and puts that on PATH.
install_tools() {
  local prefix=${XDG_CACHE_HOME:-$HOME/.cache}/nodemaint-ci/$1 programs=$2 installer
  shift 2
  PATH=$prefix/bin:$PATH
  # The receipt is written last, so that an interrupted or outdated install is done again.
  [[ $(cat "$prefix/receipt" 2>/dev/null) != "$*" ]] || return 0
  for installer in micromamba mamba conda; do
    command -v "$installer" >/dev/null || continue
    rm -rf "$prefix"
    step "$installer" create --yes --quiet --override-channels --channel conda-forge --prefix "$prefix" "$@"
    echo "$*" >"$prefix/receipt"
    return
  done
  # shellcheck disable=SC2086 # One word for each program.
  hash $programs || {
    echo "error: install micromamba, mamba or conda, or put these on PATH: $programs" >&2
    exit 1
  }
}

# conda-forge's prometheus has no promtool, so this unpacks the distribution's into the cache. It needs no root.
install_promtool() {
  local prefix=${XDG_CACHE_HOME:-$HOME/.cache}/nodemaint-ci/promtool
  PATH=$PATH:$prefix/usr/bin
  ! command -v promtool >/dev/null || return 0
  command -v apt-get >/dev/null || {
    echo "error: put promtool on PATH; it comes with Prometheus" >&2
    exit 1
  }
  rm -rf "$prefix"
  mkdir -p "$prefix/lists/partial"
  local apt=(apt-get --quiet=2 -o "Dir::State::Lists=$prefix/lists" -o "Dir::Cache=$prefix")
  step "${apt[@]}" update
  # Newer distributions have it in a package of its own.
  (cd "$prefix" && { "${apt[@]}" download promtool 2>/dev/null || "${apt[@]}" download prometheus; } && dpkg -x ./*.deb .)
}

# ignored_test NAME: runs one of the end-to-end tests that need more than `cargo test` installs.
ignored_test() {
  local output status=0
  output=$(cargo test --locked --test e2e -- --ignored --exact "$1") || status=$?
  echo "$output"
  # A filter that matches no test would succeed too.
  [[ $status == 0 && $output == *' 1 passed'* ]]
}
