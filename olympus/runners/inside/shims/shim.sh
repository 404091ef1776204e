# Stands on PATH before a program, and starts the real one.

own=${0%/bin/*} program=${0##*/}
without_shims=":$PATH:"
while case $without_shims in *":$own/bin:"*) ;; *) false ;; esac do
    without_shims="${without_shims%%":$own/bin:"*}:${without_shims#*":$own/bin:"}"
done
without_shims=${without_shims#:} without_shims=${without_shims%:}
real=$(PATH=$without_shims && command -v "$program") || { echo "$program: command not found" >&2 && exit 127; }

# A version manager such as pyenv may take this shim for the real program, and start it again.
case $OLYMPUS_SHIMS in *" $$.$program" | *.*.*.*.*.*.*.*.*) PATH=$without_shims ;; esac
export OLYMPUS_SHIMS="$OLYMPUS_SHIMS $$.$program"

# Leaves alone any runner that a test starts.
hide_hooks() {
    PATH=$without_shims
    PYTHONPATH=${PYTHONPATH#"$own/python"} PYTHONPATH=${PYTHONPATH#:}
    NODE_OPTIONS=${NODE_OPTIONS%"--require \"$own/node/preload.cjs\""} NODE_OPTIONS=${NODE_OPTIONS% }
    [ "$PYTHONPATH" ] || unset PYTHONPATH
    [ "$NODE_OPTIONS" ] || unset NODE_OPTIONS
    unset OLYMPUS_SHIMS
}

case $program in
go | cargo) . "$own/shims/$program.sh" ;;
# A script may have replaced the variables, as in `PYTHONPATH=src pytest`.
*) . "$own/shims/variables.sh" ;;
esac
exec "$real" "$@"
