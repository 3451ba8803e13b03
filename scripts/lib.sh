# What the scripts share. Source it.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
# Programs from conda-forge, a folder for each set.
tools=${JOUST_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/joust-dev}

# The same flags everywhere, so that every build shares one cache.
export CGO_ENABLED=0 GOFLAGS="-buildvcs=false -trimpath"

platforms=(linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64)

die() { echo "$(basename "$0"): $*" >&2; exit 1; }

# roomy CMD...: run a compiler or linter with less collecting of garbage, which saves a fifth of its time.
roomy() { GOGC=400 GOMEMLIMIT=8GiB "$@"; }

failed=()
skipped=()

# stage NAME CMD...: run CMD, and go on if it fails.
stage() {
  local name=$1 start=$SECONDS; shift
  echo "== $name"
  "$@" || failed+=("$name")
  echo "== $name took $((SECONDS - start)) s"
}

# have SET WHAT: install a set of tools, or note that WHAT is skipped and why.
have() {
  local why
  why=$("$root/scripts/install" "$1" 2>&1) && return
  skipped+=("$2: $(tail -n 5 <<<"$why")")
  return 1
}

# Reports on the stages and exits. Under CI=true a skip fails.
conclude() {
  local one
  for one in ${skipped[@]+"${skipped[@]}"}; do echo "SKIPPED $one"; done
  for one in ${failed[@]+"${failed[@]}"}; do echo "FAILED $one"; done
  [[ ${#failed[@]} == 0 ]] || exit 1
  [[ ${#skipped[@]} == 0 || ${CI:-} != true ]] || die "CI allows no skip"
  echo "$(basename "$0"): all that ran has passed"
}
