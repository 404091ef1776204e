# Keeps what `cargo test` prints, and has nextest write a JUnit file.

words= manifest= previous= goes_on=
for word; do
    case $previous in --manifest-path) manifest=$word ;; --color | --config | -Z | -C) previous= && continue ;; esac
    case $word in
    --no-run | --list | -h | --help | --message-format*) return 0 ;;
    --manifest-path=*) manifest=${word#*=} ;;
    --no-fail-fast) goes_on=yes ;;
    [-+]*) ;;
    *) words="$words$word " ;;
    esac
    previous=$word
done

case $words in
"nextest run "* | "nextest r "*)
    hide_hooks
    printf "[profile.default.junit]\npath = '''%s'''\n" "$own/reports/junit.$$" >"$own/nextest.$$.toml"
    added=
    for word; do
        shift && set -- "$@" "$word"
        [ "$word" = nextest ] && [ ! "$added" ] && added=yes && set -- "$@" --tool-config-file "olympus:$own/nextest.$$.toml"
    done
    "$real" "$@"
    status=$?
    # An empty report says that the run stopped early. Status 100 means that tests failed.
    case $status$goes_on in 0* | 100yes) ;; *) : >"$own/reports/events.$$" ;; esac
    exit "$status"
    ;;
"test "* | "t "*) hide_hooks ;;
*) return 0 ;;
esac

# A quiet run names no test, so the lines that it would not have are taken out afterwards.
hidden='^$.' added=
for word; do
    shift
    case $word in
    -q | --quiet) hidden='^test .* \.\.\. (ok|ignored.*)$|^ +(Compiling|Finished|Running|Doc-tests) ' ;;
    test | t)
        set -- "$@" "$word"
        [ -f "$own/only.json" ] && [ ! "$goes_on" ] && goes_on=yes && set -- "$@" --no-fail-fast
        ;;
    *) set -- "$@" "$word" ;;
    esac
done

log=$own/cargo.$$
{ CARGO_TERM_QUIET=false "$real" "$@" 2>&1; echo $? >"$own/status.$$"; } | tee "$log" |
    HIDDEN=$hidden awk '$0 !~ ENVIRON["HIDDEN"] { print; fflush() }'
read -r status <"$own/status.$$"
{
    [ "$status" = 0 ] || [ "$goes_on" ] && echo all || echo some
    "$real" locate-project --workspace --message-format plain ${manifest:+--manifest-path "$manifest"} 2>/dev/null || echo
    # Two packages can each have a tests/it.rs. The list of a program's sources says which one it is.
    sed -nE 's/.*Running.*[(`]([^(`]*-[0-9a-f]{16})([)` ].*)?$/\1/p' "$log" | while IFS= read -r binary; do
        sed -n 1p "$binary.d" 2>/dev/null
    done
    echo
    cat "$log"
} >"$(mktemp "$own/reports/cargo.XXXXXX")"
exit "$status"
