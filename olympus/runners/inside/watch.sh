# Runs "$@" with Olympus's hooks within reach of its test runners, then writes their reports to standard error.
# watch.py puts `boundary` and `unpack` before this text.

own=$(mktemp -d "${TMPDIR:-/tmp}/olympus-tests.XXXXXX" 2>/dev/null) || exec "$@"
trap 'rm -rf "$own"' EXIT
trap 'exit 143' HUP INT TERM
mkdir "$own/bin" "$own/python" "$own/reports"
unpack
pwd -P >"$own/root"

(
    export PYTHONPATH="$own/python${PYTHONPATH:+:$PYTHONPATH}"
    exec "$@"
)
status=$?

section() { printf '\n%s %s\n' "$boundary" "$1"; }
{
    section root
    cat "$own/root"
    for report in "$own"/reports/*; do
        [ -f "$report" ] && section "${report##*/}" && cat "$report"
    done
    section end
} >&2
exit "$status"
