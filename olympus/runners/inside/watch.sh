# Runs "$@" with Olympus's hooks within reach of its test runners, then writes their reports to standard error.
# watch.py puts `boundary` and `unpack` before this text.

exists() { for file; do [ -e "$file" ] && return; done; return 1; }

# Gradle passes over tests whose reports are as it left them.
if exists gradlew ./*.gradle ./*.gradle.kts ./*/gradlew ./*/*.gradle ./*/*.gradle.kts; then
    find . -name node_modules -prune -o -path '*/build/test-results/*/TEST-*.xml' -type f \
        -exec sh -c 'for file; do echo >>"$file"; done' sh {} + 2>/dev/null
fi

case $TMPDIR in /*[:\"\\]* | [!/]* | '') own=/tmp ;; *) own=${TMPDIR%/} ;; esac
own=$(mktemp -d "$own/olympus-tests.XXXXXX" 2>/dev/null) || exec "$@"
trap 'rm -rf "$own"' EXIT
trap 'exit 143' HUP INT TERM
# Half a hook, as on a full disk, would break the command.
{
    touch "$own/before" && mkdir "$own/bin" "$own/node" "$own/python" "$own/reports" "$own/shims" &&
        unpack && pwd -P >"$own/root"
} 2>/dev/null || { rm -rf "$own"; exec "$@"; }

# These build systems store where they found a program, and a shim is gone by the next run.
exists CMakeLists.txt meson.build configure.ac && named=" $OLYMPUS_COMMAND " || named=
for program in cargo go node pdm pipenv poetry pytest python python3 uv; do
    case $named in '' | *" $program "*) ;; *) continue ;; esac
    command -v "$program" >/dev/null && printf '#!/bin/sh\n. "${0%%/bin/*}/shims/shim.sh"\n' >"$own/bin/$program"
done
chmod +x "$own"/bin/* 2>/dev/null

# Once the clock has ticked, whatever the command writes is newer than `before`.
while touch "$own/after" && newer=$(find "$own/after" -newer "$own/before") && [ ! "$newer" ]; do :; done

(
    export PATH="$own/bin:$PATH"
    . "$own/shims/variables.sh"
    exec "$@"
)
status=$?
touch "$own/after"

section() { printf '\n%s %s\n' "$boundary" "$1"; }
{
    section "$status"
    cat "$own/root"
    for report in "$own"/reports/*; do
        [ -f "$report" ] && section "${report##*/}" && cat "$report"
    done
    # Maven and Gradle copy test data, which may be JUnit files, to test-classes and resources.
    find . \( -name .git -o -name node_modules -o -name site-packages -o -name test-classes -o -name resources \) \
        -prune -o \( -name '*.xml' -o -path '*/Testing/Temporary/LastTest*.log' \) -type f \
        -newer "$own/before" ! -newer "$own/after" -exec grep -lE '<testsuite|^Start testing: |^[0-9]+:' {} + |
        while IFS= read -r file; do
            case $file in *.xml) section "junit.$file" ;; *) section "ctest.$file" ;; esac
            cat "$file"
        done
    section end
} >&2 2>/dev/null
exit "$status"
