"""Finds commands among a Makefile's targets and the scripts of a package.json."""

import json
import re

from olympus.runners.folder import Folder

_OTHERS = ("lint", "typecheck", "type-check", "check-types", "check:types", "test:types", "types", "mypy")
_ONCE = ("test", "test:ci", "test:run", "test:once", "test:unit")
_MANAGERS = {"pnpm-lock.yaml": "pnpm", "yarn.lock": "yarn", "bun.lock": "bun", "bun.lockb": "bun"}
_NEVER_ENDS = re.compile(
    r"""--watch(All)?(?![\w-]|[=\ ]false)|--(ui|pdb|looponfail|inspect-brk)\b(?!\ (bdd|tdd|qunit|exports))
    |\b(nodemon|watchexec|ptw|pytest-watch(er)?|entr|chokidar|onchange|cargo[\ -]watch|cypress\ open)(?![\w./-])
    |\bvitest\ (watch|dev)\b|\b(mocha|vitest|ava|tsc)\b[^&|;\n]*\ -w\b
    |\bng\ test\b(?!.*--(no-watch|watch[=\ ]false))|\bkarma\ start\b(?!.*--single-run)""",
    re.X,
)
_REWRITES = re.compile(r"--(fix|write)\b|\b(black|isort|ruff format|cargo fmt)\b(?!.*--(check|diff))|\bgofmt\b.* -w\b")
# For a script that is one command which may watch, the option that makes it run once.
_RUN_ONCE = {
    r"jest\b.*--watchAll\b.*|(react-scripts|craco|react-app-rewired) test\b.*": "--watchAll=false",
    r"jest\b.*--watch\b.*|ng test\b.*": "--watch=false",
    r"karma start\b.*": "--single-run",
}


def make_test(folder: Folder) -> str | None:
    recipe = _recipe(_makefile(folder), "test")
    # A container sees the user's checkout, or asks for a terminal. Plain tox builds every environment that it lists.
    unfit = recipe is None or _NEVER_ENDS.search(recipe) or re.search(r"\bdocker\b|\A\s*@?tox\s*\Z", recipe)
    return None if unfit else "make test"


def make_others(folder: Folder) -> list[str]:
    makefile = _makefile(folder)
    return [f"make {name}" for name in _OTHERS if (recipe := _recipe(makefile, name)) and _only_checks(recipe)]


def package_test(folder: Folder) -> str | None:
    scripts = _scripts(folder)
    for name in _ONCE:
        if name not in scripts or "no test specified" in scripts[name]:
            continue
        script = re.sub(r"^(cross-env )?(\w+=\S* )*", "", scripts[name])
        option = next((option for pattern, option in _RUN_ONCE.items() if re.fullmatch(pattern, script)), None)
        if option and not re.search(r"[&|;]", script):
            return _run(folder, name, option)
        whole = _with_called(scripts, name)
        if not _NEVER_ENDS.search(whole):
            return "CI=true " * ("react-scripts test" in whole) + _run(folder, name)
    return None


def package_others(folder: Folder) -> list[str]:
    scripts = _scripts(folder)
    return [_run(folder, name) for name in _OTHERS if name in scripts and _only_checks(_with_called(scripts, name))]


def _only_checks(script: str) -> bool:
    return not _NEVER_ENDS.search(script) and not _REWRITES.search(script)


def _makefile(folder: Folder) -> str:
    return folder.text("GNUmakefile", "makefile", "Makefile").replace("\\\n", " ")


def _recipe(makefile: str, target: str) -> str | None:
    """Returns a target's lines with those of all that it depends on, or None if there is no such target."""
    rules: dict[str, str] = {}
    for names, body in re.findall(r"^([\w.-][\w./ -]*):(?!:?=)(.*(?:\n(?:\t.*|#.*|$))*)", makefile, re.M):
        for name in names.split():
            rules[name] = rules.get(name, "") + re.sub(r"(^|\s)#.*", "", body) + "\n"
    if target not in rules:
        return None
    needed = [target]
    for name in needed:
        needed += [each for each in rules[name].partition("\n")[0].split() if each in rules and each not in needed]
    return "".join(rules[name] for name in needed)


def _scripts(folder: Folder) -> dict[str, str]:
    try:
        scripts = json.loads(folder.text("package.json"))["scripts"].items()
    except (ValueError, LookupError, TypeError, AttributeError):
        return {}
    return {name: script for name, script in scripts if isinstance(script, str) and script.strip()}


def _with_called(scripts: dict[str, str], name: str) -> str:
    """Returns a script's text with that of the scripts that it calls."""
    called = [name]
    for each in called:
        calls = re.findall(r"\b(?:npm|pnpm|yarn|bun|run-[sp]|npm-run-all) ([^&|;]*)", scripts[each])
        words = [f"pre{each}", f"post{each}", *" ".join(calls).split()]
        called += [word for word in dict.fromkeys(words) if word in scripts and word not in called]
    return "\n".join(scripts[each] for each in called)


def _run(folder: Folder, name: str, option: str = "") -> str:
    locked = (tool for each in folder.outwards() for lock, tool in _MANAGERS.items() if each.has(lock))
    manager = next(locked, "npm")
    command = f"{manager} test" if name == "test" and manager != "bun" else f"{manager} run {name}"
    return f"{command}{' --' * (manager == 'npm')} {option}" if option else command
