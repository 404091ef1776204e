"""A throwaway home in which the bundled Codex can reach nothing but the scripted model."""

import os
import sys
import tempfile
from pathlib import Path

from olympus.core.errors import UsageError
from olympus.demo.sample import FILES
from olympus.hosts.local import bundled

QUIET_CODEX = (
    "check_for_update_on_startup = false\n[analytics]\nenabled = false\n[features]\nplugins = false\napps = false\n"
)
CHECK = f"{os.path.basename(sys.executable)} -m unittest -q"


def prepare_demo() -> Path:
    """Returns the sample project. From here on, this process has none of the user's settings, logins or keys."""
    if not (codex := bundled("codex")):
        raise UsageError('The demo runs on the bundled Codex. Install Olympus with its extra: pip install ".[codex]"')
    root = Path(tempfile.mkdtemp(prefix="olympus-demo-")).resolve()
    files = {f"cart/{name}": text for name, text in FILES.items()} | {"home/.codex/config.toml": QUIET_CODEX}
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    kept = {
        name: os.environ[name] for name in ("TERM", "COLORTERM", "NO_COLOR", "LANG", "COLUMNS") if name in os.environ
    }
    path = os.pathsep.join(
        [os.path.dirname(codex), os.path.dirname(sys.executable), os.environ.get("PATH", os.defpath)]
    )
    os.environ.clear()
    os.environ.update(kept, PATH=path, HOME=str(root / "home"), OLYMPUS_HOME=str(root / "state"))
    return root / "cart"
