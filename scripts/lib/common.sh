# shellcheck shell=bash
# Locations and package installation, shared by the scripts and by CI.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
cache=${TALWEG_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/talweg}
jobs=${TALWEG_JOBS:-$(getconf _NPROCESSORS_ONLN)}
export root cache jobs

say() { printf '==> %s\n' "$*" >&2; }

die() {
  printf 'error: %s\n' "$*" >&2
  exit 1
}

has_apt() { command -v apt-get >/dev/null && command -v dpkg-query >/dev/null; }

as_root() {
  if [ "$(id -u)" -eq 0 ]; then
    "$@"
  elif command -v sudo >/dev/null; then
    sudo "$@"
  else
    die "this needs root, and sudo is not installed: $*"
  fi
}

# quietly LOG COMMAND...: shows the command's output only if it fails.
quietly() {
  local log=$1
  shift
  mkdir -p "$(dirname "$log")"
  "$@" >"$log" 2>&1 || {
    tail -n 60 "$log" >&2
    die "$1 failed; the whole log is $log"
  }
}

# Prints those of the named Debian packages that are missing, one on a line.
missing_packages() {
  has_apt || return 0
  local package
  for package in "$@"; do
    dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null | grep -qx installed ||
      echo "$package"
  done
}

install_packages() {
  local missing
  mapfile -t missing < <(missing_packages "$@")
  [ ${#missing[@]} -gt 0 ] || return 0
  say "installing ${missing[*]}"
  # One unreachable third-party source must not stop the installation.
  as_root apt-get update -qq || true
  quietly "$cache/logs/apt.log" as_root env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y --no-install-recommends "${missing[@]}"
}

# conda_environment PREFIX PACKAGE...: makes one from conda-forge, unless it has those packages.
conda_environment() {
  local prefix=$1 conda
  shift
  [ "$(cat "$prefix/complete" 2>/dev/null)" != "$*" ] || return 0
  conda=$(command -v micromamba || command -v mamba || command -v conda) ||
    die "installing $1 needs micromamba, mamba or conda"
  say "installing $* into $prefix"
  rm -rf "$prefix"
  quietly "$cache/logs/${prefix##*/}.log" "$conda" create -y -p "$prefix" --override-channels \
    -c conda-forge "$@"
  echo "$*" >"$prefix/complete"
}

# private_apt FOLDER ARGUMENT...: apt-get with the sources, lists and cache in that folder.
private_apt() {
  apt-get -o "Dir::Etc::SourceList=$1/sources.list" -o "Dir::Etc::SourceParts=$1/parts" \
    -o "Dir::State::Lists=$1/lists" -o "Dir::Cache=$1/cache" "${@:2}"
}

# Lets Open MPI start as root, as in a container, and with more ranks than free cores.
allow_local_mpi() {
  export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
  export OMPI_MCA_rmaps_base_oversubscribe=1 OMPI_MCA_mpi_yield_when_idle=1
  export PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe
}
