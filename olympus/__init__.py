"""Give Olympus a goal. It returns a change that it has checked itself, or says truthfully why not."""

__version__ = "0.1.0"
__all__ = [
    "Adjustments",
    "Answered",
    "Applied",
    "Diff",
    "Entry",
    "Hooks",
    "OlympusError",
    "Options",
    "Outcome",
    "Question",
    "Reverted",
    "Running",
    "UsageError",
    "apply",
    "diff",
    "resume",
    "run",
    "say",
    "stop",
    "stream",
    "undo",
    "verify",
]

# Not the one from `typing`, whose import every command would pay for.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from olympus.api.public import Adjustments, Hooks, Options, Running, resume, run, stream, verify
    from olympus.api.run_actions import apply, diff, say, stop, undo
    from olympus.api.stored_run import Applied, Diff, Reverted
    from olympus.core.errors import OlympusError, UsageError
    from olympus.core.events import Answered, Entry
    from olympus.core.records import Question
    from olympus.views.outcome import Outcome
else:
    # Each name is loaded on first use, and the modules that load least are tried first.
    _MODULES = ("core.errors", "core.events", "api.run_actions", "api.public")

    def __getattr__(name: str) -> object:
        from importlib import import_module

        if name not in __all__:
            raise AttributeError(f"module 'olympus' has no attribute {name!r}")
        modules = (import_module(f"olympus.{module}") for module in _MODULES)
        return next(getattr(module, name) for module in modules if hasattr(module, name))
