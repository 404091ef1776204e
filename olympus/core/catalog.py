"""What is known about models: `adapters/catalog/`, and the tuning in `agents/`."""

from datetime import date
from typing import Literal

from pydantic import Field

from olympus.core.config import Chain, Effort, Preset, Prices
from olympus.core.schema import Schema


class Family(Schema):
    """Models that share a design, known by the start of their ids."""

    prefixes: tuple[str, ...]
    except_prefixes: tuple[str, ...] = ()
    """Ids that share the prefix but are another design."""
    vendor: str | None = None
    """The maker's name as a provider."""
    sees: bool = False
    """Whether its models take pictures."""


class Alias(Schema):
    """Another id for a model, with its mode and tier."""

    mode: str = "standard"
    tier: str = "standard"


class Contract(Schema):
    """What a vendor documents about one exact id."""

    released: date
    context: int
    max_input: int | None = None
    max_output: int
    efforts: tuple[Effort, ...]
    default_effort: Effort | None = None
    served_as: dict[Effort, Effort] = Field(default_factory=dict)
    """Efforts off the ladder that the vendor accepts, and what it makes of them."""
    tool_apis: tuple[str, ...]
    unsupported_parameters: tuple[str, ...] = ()
    aliases: dict[str, Alias] = Field(default_factory=dict)
    tier_factors: dict[str, float] = Field(default_factory=dict)
    notes: tuple[str, ...] = ()
    source: str
    read: date


class Dialect(Schema):
    """Which models a harness serves without a gateway, and how it names them and their efforts."""

    family: str | None = None
    """None where it serves many."""
    reads_hints: bool = False
    efforts: tuple[Effort, ...] | None = None


class Calibration(Schema):
    """Advice that suits one family of models."""

    worker: str
    composer: str
    reason: str
    source: str


class Overlay(Schema):
    """Advice for one family of models on one harness."""

    family: str
    suffix: str = ""
    harness: str
    modifier: str | None = None
    text: str
    source: str


class Catalog(Schema):
    """All that is known about models."""

    families: dict[str, Family]
    hints: dict[str, str]
    contracts: dict[str, Contract]
    ladders: dict[str, tuple[Effort, ...]]
    prices: dict[str, Prices]
    dialects: dict[str, Dialect]
    chains: dict[str, Chain]
    presets: dict[str, Preset]
    calibrations: dict[str, Calibration]
    overlays: dict[str, Overlay]


class Ruling(Schema):
    """A reviewed decision about where a model may be placed."""

    disposition: Literal[
        "eligible",
        "unmeasured",
        "excluded_quality_dominated",
        "excluded_efficiency_dominated",
        "excluded_tool_unreliable",
        "excluded_runtime_incompatible",
        "excluded_superseded",
    ]
    categories: tuple[str, ...] = ()
    evidence: Literal["editorial_not_measured", "observed_role_evaluation"] = "editorial_not_measured"
    successor: str | None = None
    reason: str


class Portfolio(Schema):
    """The rulings on models. Only the audit reads it."""

    rulings: dict[str, Ruling]
