"""What every schema shares."""

from typing import Any, ClassVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, model_validator


class Schema(BaseModel):
    """The base of every stored or validated object: frozen, and strict about unknown keys."""

    # Deferred, so that a command pays only for the schemas that it uses.
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True, allow_inf_nan=False)


class Spoken(Schema):
    """An object that a model writes, where null means the same as leaving the field out."""

    telling_keys: ClassVar[frozenset[str]] = frozenset()
    """The keys by which such an object is told from others in a reply."""

    @model_validator(mode="before")
    @classmethod
    def _drop_nulls(cls, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: item for key, item in value.items() if item is not None}
        return value


AnyCase = BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value)


def explain(error: ValidationError, most: int = 5) -> str:
    problems = error.errors(include_url=False)[:most]
    return "; ".join(f"{'.'.join(map(str, p['loc'])) or 'object'}: {p['msg']}" for p in problems)
