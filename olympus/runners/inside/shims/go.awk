# Turns the events of `go test -json` back into text, and keeps those that say how a test or package ended.

function field(name) {
    if (!match($0, "[{,]\"" name "\":\"([^\"\\\\]|\\\\.)*\"")) return ""
    return substr($0, RSTART + length(name) + 5, RLENGTH - length(name) - 6)
}

function unescape(text,    done, code) {
    for (done = ""; match(text, /\\(u....|.)/); text = substr(text, RSTART + RLENGTH)) {
        code = substr(text, RSTART + 1, RLENGTH - 1)
        done = done substr(text, 1, RSTART - 1) (code in meaning ? meaning[code] : length(code) == 1 ? code : "?")
    }
    return done text
}

function release(key, shown,    n) {
    for (n = 1; n <= held[key]; n++) {
        if (shown) printf "%s", unescape(line[key, n])
        delete line[key, n]
    }
    delete held[key]
}

BEGIN {
    meaning["n"] = "\n"; meaning["t"] = "\t"; meaning["r"] = "\r"; meaning["u001b"] = "\033"
    meaning["u003c"] = "<"; meaning["u003e"] = ">"; meaning["u0026"] = "&"
    report = ENVIRON["REPORT"]
}

!/^\{.*"Action":"/ { print; if (/^FAIL\t/) print >report; next }

{
    action = field("Action"); package = field("Package"); test = field("Test"); output = field("Output")
    if (output == "" || output == "PASS\\n" || output == "FAIL\\n") print >report
    key = package " " test
    if (style == "json") print
    else if (style == "verbose") printf "%s", unescape(output)
    else if (output ~ /^=== [A-Z]+ / || (test == "" && output == "PASS\\n")) next
    else if (test == "" || test ~ /^Benchmark/) {
        # What is still held belongs to tests that never ended.
        if (output ~ /^FAIL/) for (key in held) if (index(key, package " ") == 1) release(key, 1)
        printf "%s", unescape(output)
        fflush()
    }
    else if (output != "") line[key, ++held[key]] = output
    else if (action ~ /^(pass|skip|fail)$/) release(key, action == "fail")
}
