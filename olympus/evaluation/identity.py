"""Names an evaluation by its settings. The name must outlast upgrades, or results that were paid for would be lost."""

import hashlib

from pydantic import BaseModel

# These are part of every name. Any later setting counts only where it differs from its default.
_FIRST_FIELDS = {
    *("name", "bare", "config", "harness", "model", "effort", "preset", "calibration", "checks", "roles", "chains"),
    *("presets", "models", "limits", "authority", "workspace", "gateway", "telemetry", "harnesses", "hosts"),
    *("checking", "tokens", "cost_usd", "spawns", "timeout", "jobs", "task_timeout", "idle_timeout", "check_timeout"),
    *("per_provider", "deny", "ask", "include", "setup", "writable", "base_url", "api_key_env", "command", "protocol"),
    *("host", "category", "description", "extends", "id", "prices", "efforts", "input", "output", "cached", "long"),
    *("above", "content"),
}


def name_of(*settings: object) -> str:
    """Returns the name of the folder for an evaluation with these settings."""
    return hashlib.sha256(_spelt(settings).encode()).hexdigest()[:12]


def _spelt(value: object, field: str = "") -> str:
    if field == "checks" and not value:
        return "()" if value is None else "[]"
    if isinstance(value, BaseModel):
        usual = {name: each.get_default(call_default_factory=True) for name, each in type(value).model_fields.items()}
        kept = (f"{name}={_spelt(item, name)}" for name, item in value if name in _FIRST_FIELDS or item != usual[name])
        return f"{type(value).__name__}({', '.join(kept)})"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key!r}: {_spelt(item)}" for key, item in value.items()) + "}"
    if isinstance(value, tuple):
        return f"({', '.join(map(_spelt, value))}{',' * (len(value) == 1)})"
    return repr(value)
