"""`say` and `stop`."""

from argparse import Namespace

import olympus
from olympus.cli.review import print_outcome


async def say(arguments: Namespace) -> int:
    heard = await olympus.say(arguments.run, arguments.text, directory=arguments.directory)
    print("Kael will read it before his next decision." if heard else "Kael will read it once you resume the run.")
    return 0


async def stop(arguments: Namespace) -> int:
    print_outcome(await olympus.stop(arguments.run, directory=arguments.directory), as_json=arguments.json)
    return 0
