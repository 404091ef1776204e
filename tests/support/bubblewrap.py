"""Stand-ins for machines on which bubblewrap can do less."""

import sys

from olympus.hosts.local import bundled


def without_overlays(folder):
    """Returns a bubblewrap that refuses overlays, as those before 0.11 do."""
    refuse = 'case " $* " in *" --overlay-src "*) echo "bwrap: Unknown option --overlay-src" >&2; exit 1;; esac'
    (program := folder / "old-bwrap").write_text(f'#!/bin/bash\n{refuse}\nexec "{bundled("bwrap")}" "$@"\n')
    program.chmod(0o755)
    return str(program)


def olympus_with(bubblewraps):
    """Returns the `olympus` command as an ordinary user runs it, on a machine that has these bubblewraps."""
    code = f"import olympus.hosts.local as h, olympus.cli as c; h.bubblewraps = lambda: {bubblewraps!r}; exit(c.main())"
    return ["/usr/bin/unshare", "--user", "--map-user=1000", "--map-group=1000", sys.executable, "-c", code]
