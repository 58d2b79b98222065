# shellcheck shell=bash
# Sourced first by each check. It sets `top` to the top of the repository, QUOTA_ARBITER_BIN to the
# binary under test, and `work` to a scratch folder. At exit it stops the check's background jobs
# and removes that folder.
set -euo pipefail
top=$(realpath "$(dirname "${BASH_SOURCE[0]}")/..")
tested=$(realpath -m "${QUOTA_ARBITER_BIN:-$top/target/debug/quota-arbiter}")
# The developer's own settings must reach neither the servers nor the clients.
unset "${!QUOTA_@}" RUST_LOG
export QUOTA_ARBITER_BIN=$tested
export PIP_QUIET=1 PIP_DISABLE_PIP_VERSION_CHECK=1
export npm_config_audit=false npm_config_fund=false npm_config_prefer_offline=true
work=$(mktemp -d)
trap 'jobs -p | xargs -r kill 2>/dev/null || true; wait; rm -rf "$work"' EXIT

# Also shows the end of each log in the scratch folder.
fail() {
  echo "$0: $*" >&2
  find "$work" -name '*.log' -exec tail -v -n 20 {} + >&2
  exit 1
}

# start COMMAND...: runs a server in the background, and sets `pid` and `log` once it listens.
start() {
  local until=$((SECONDS + 60))
  log=$(mktemp -p "$work" --suffix .log)
  "$@" 2>"$log" &
  pid=$!
  until grep -qE 'listening("| grpc=)' "$log"; do
    { kill -0 $pid 2>/dev/null && ((SECONDS < until)); } || fail "the server did not start: $*"
    sleep 0.1
  done
}

# serve FLAG...: starts the binary on free loopback ports, and sets QUOTA_ADDR and `http_addr`.
serve() {
  start "$QUOTA_ARBITER_BIN" --listen 127.0.0.1:0 --http-listen 127.0.0.1:0 "$@"
  QUOTA_ADDR=$(sed -n 's/.*listening.* grpc=\([^ ]*\).*/\1/p' "$log")
  export QUOTA_ADDR
  # shellcheck disable=SC2034
  http_addr=$(sed -n 's/.*listening.* http=\([^ ]*\).*/\1/p' "$log")
}

stop() {
  kill "$pid"
  wait "$pid" || fail "the server did not stop cleanly"
}

# snippet FILE LANGUAGE: prints a Markdown file's first code block in that language.
snippet() { awk -v start="\`\`\`$2" 'on && /^```/ { exit } on; $0 == start { on = 1 }' "$1"; }
