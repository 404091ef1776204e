# Has `go test` report in JSON, and shows the user the text that they asked for.

[ "$1" = -C ] && [ "$3" = test ] && cd "$2" && shift 2
[ "$1" = test ] || return 0
hide_hooks
style=plain selects=yes stops=
for word in $GOFLAGS "$@"; do
    case $word in --*) word=${word#-} ;; esac
    case $word in
    -c | -n | -h | -help | -C | -list | -list=* | -json=false) return 0 ;;
    -json | -json=true) style=json ;;
    -v | -v=true | -test.v) [ $style = json ] || style=verbose ;;
    -run | -run=* | -test.run*) selects= ;;
    -failfast | -failfast=true) stops=yes ;;
    esac
done
shift
# With -v as well, go would take lines that a test prints for results.
for word; do shift && case $word in -v | --v | -v=true) ;; *) set -- "$@" "$word" ;; esac; done

if [ "$selects" ] && [ -f "$own/only.go" ]; then
    IFS= read -r root <"$own/root"
    { IFS= read -r names && while IFS= read -r file; do
        [ -f "$root/$file" ] || continue
        # Tests that are methods or blocks are run by a function that may be in another file.
        grep -qE '^func \(.*\) Test|Describe\(' "$root/$file" && selects=
        names="$names$(sed -nE 's/^func +((Test|Example|Fuzz)[^( ]*).*/|\1/p' "$root/$file" | tr -d '\n')"
    done; } <"$own/only.go"
    [ "$selects" ] && [ ${#names} -lt 60000 ] && set -- -run "^($names)\$" "$@"
fi

report=$(mktemp "$own/reports/go.XXXXXX")
{ "$real" test -json "$@"; echo $? >"$own/status.$$"; } | REPORT=$report awk -v style=$style -f "$own/shims/go.awk"
read -r status <"$own/status.$$"
[ "$stops" ] && [ "$status" != 0 ] && : >"$own/reports/events.$$"
exit "$status"
