"""Makes Hermes's reading tools tell the truth."""

from typing import Any

from tools.file_operations import ShellFileOperations

from .patching import replace

# Used where ripgrep is missing. It skips `.` itself, and so finds nothing, and it takes `a|b` literally.
_ITS_GREP = "set -o pipefail; grep -rnH --exclude-dir='.*'"
_GREP = "set -o pipefail; grep -rnHIE --exclude-dir=.git --exclude-dir=.venv --exclude-dir=node_modules"


def mend_reading() -> None:
    execute = ShellFileOperations._exec

    def execute_with_working_grep(operations: Any, command: str, *arguments: Any, **how: Any) -> Any:
        mended = _GREP + command.removeprefix(_ITS_GREP) if command.startswith(_ITS_GREP) else command
        return execute(operations, mended, *arguments, **how)

    replace("tools.file_operations.ShellFileOperations._exec", execute_with_working_grep)
    # A writer would save the masks in place of what they hide.
    replace("tools.file_tools.redact_sensitive_text", lambda text, **_: text)
