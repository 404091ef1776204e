"""The routes that a role may take, in the order in which they are tried, and the settings that decided them."""

from dataclasses import dataclass
from typing import NamedTuple

from olympus.core.catalog import Dialect
from olympus.core.config import Assignment, Config, Key, Preset, RouteConfig
from olympus.core.decision import TaskSpec
from olympus.core.definitions import Definitions, Role
from olympus.core.records import Route, Settings
from olympus.models.effort import fitted
from olympus.models.identity import GENERIC, family_of
from olympus.models.presets import lineage, preset_says, run_harness

BY_TASK: Key = ("task",)
BY_TEMPLATE: Key = ("template",)


class Choice(NamedTuple):
    """A setting's value, and its key."""

    value: str
    key: Key
    """The setting that made it. Empty where nothing did."""


@dataclass(frozen=True)
class Option:
    """A route, and the settings that decided it."""

    route: Route
    decided_by: dict[str, Key]
    """For `harness`, `model` and `effort`. One that is left out is the harness's own."""
    served: bool


def routes_for(
    settings: Settings, definitions: Definitions, harness: str, role: Role, task: TaskSpec | None = None
) -> list[Route]:
    """Returns the routes to try for a role, in order. `harness` is the run's own, for roles that name none."""
    template = definitions.templates.get(settings.goal.template or "")
    planner = Planner(settings.config, definitions, harness, role)
    return [option.route for option in planner.options(task, template.category if template else None)]


class Planner:
    """Works out one role's routes."""

    def __init__(self, config: Config, definitions: Definitions, harness: str, role: Role) -> None:
        self._config, self._catalog, self._harness = config, definitions.catalog, harness
        self._own, self._own_key = config.roles.get(role.id, Assignment()), ("roles", role.id)
        self._preset = list(preset_says(config, self._catalog, role))
        routed = self._own.names_a_route or any(not isinstance(table.wishes, Preset) for table in self._preset)
        if "review" in role.duties and not routed:
            # A reviewer who is weaker than the rest of the team does harm, so she takes the lead's route.
            lead = definitions.role_for("lead")
            leads = config.roles.get(lead.id, Assignment())
            self._own = leads.model_copy(update={"effort": self._own.effort or leads.effort})
            self._own_key, self._preset = ("roles", lead.id), list(preset_says(config, self._catalog, lead))

    def options(self, task: TaskSpec | None = None, template_category: str | None = None) -> list[Option]:
        """Returns the role's routes. Those that the user can serve come first, and none is left out."""
        model, category = self._wish(task, template_category)
        if not category:
            return self._options_for(model, RouteConfig(), ())
        config, name = self._config, category.value
        own = name in config.chains
        options = []
        for index, entry in enumerate(chain := config.chains[name] if own else self._catalog.chains[name]):
            key = ("chains", name, index) if own else category.key
            options += self._options_for(_choice(entry.model, key), entry, key)
        if not own:
            # The user has not said that they have any of the built-in chain's models.
            options += self._options_for(self._gateway_model, RouteConfig(effort=chain[0].effort), category.key)
        return sorted(options, key=lambda option: not option.served)

    def _wish(self, task: TaskSpec | None, template_category: str | None) -> tuple[Choice | None, Choice | None]:
        """Returns a model or a category. A model that was named outright wins over any category."""
        config, own = self._config, self._own
        if "free" in lineage(config.preset, config, self._catalog):
            return self._gateway_model or _choice(config.model, ("model",)) or Choice("auto", ("preset",)), None
        wishes = [
            (_choice(task.model if task else None, BY_TASK), None),
            (_choice(own.model, (*self._own_key, "model")), None),
            # The loader has already dropped a role's category where this model came from a later layer.
            (_choice(None if own.category else config.model, ("model",)), None),
            (None, _choice(task.category if task else None, BY_TASK)),
            (None, _choice(own.category, (*self._own_key, "category"))),
        ]
        for said, key in self._preset:
            wishes += [(_choice(said.model, (*key, "model")), None), (None, _choice(said.category, (*key, "category")))]
        wishes += [(self._gateway_model, None)]
        # A template alone must not send the project to a provider that the user did not pick.
        one_provider = config.gateway.base_url or self._dialect(own.harness or self._harness).family
        if one_provider or template_category in config.chains:
            wishes += [(None, _choice(template_category, BY_TEMPLATE))]
        return next(filter(any, wishes), (None, None))

    @property
    def _gateway_model(self) -> Choice | None:
        return _choice(self._config.gateway.model, ("gateway", "model"))

    def _options_for(self, model: Choice | None, entry: RouteConfig, key: Key) -> list[Option]:
        config, name = self._config, model.value if model else None
        inline = config.models.get(name or "")
        named = (
            _choice(entry.harness, key)
            or _choice(inline.harness if inline else None, ("models", name or "", "harness"))
            or _choice(self._own.harness, (*self._own_key, "harness"))
            or self._preset_harness(name)
        )
        harnesses = [named or Choice(self._harness, self._run_harness_key)]
        outright = model and not key and model.value.lower() in self._catalog.hints
        if outright and not (named or run_harness(config, self._catalog) or self._serves(self._harness, name)):
            # Nobody chose the run's harness, so a hint may have the one that it belongs to.
            homes = (home for home, dialect in self._catalog.dialects.items() if dialect.reads_hints)
            harnesses[:0] = [Choice(home, model.key) for home in homes if model and self._serves(home, name)]
        effort = (
            _choice(self._own.effort, (*self._own_key, "effort"))
            or _choice(config.effort, ("effort",))
            or _choice(entry.effort, key)
            or next((Choice(said.effort, (*at, "effort")) for said, at in self._preset if said.effort), None)
        )
        options = []
        for harness in harnesses:
            served = bool(entry.harness or (inline and inline.harness)) or self._serves(harness.value, name)
            sent = self._spelt_for(harness.value, model) if model else None
            route = Route(
                harness=harness.value,
                model=sent,
                effort=effort.value if effort else None,
                requested_model=name if name != sent else None,
            )
            chosen = {"harness": harness, "model": model, "effort": effort}
            keys = {field: choice.key for field, choice in chosen.items() if choice and choice.key}
            known_as = name if inline and inline.efforts is not None else sent
            options.append(Option(fitted(route, known_as, config, self._catalog), keys, served))
        return options

    def _preset_harness(self, model: str | None) -> Choice | None:
        said, key = next((say for say in self._preset if say.wishes.harness), (Preset(), ()))
        if isinstance(said, Preset) or not said.harness:
            return None  # That is the run's harness.
        # A built-in preset names a harness only as the way to reach its model.
        named = self._config.harness
        if key == ("preset",) and (not self._serves(said.harness, model) or (named and self._serves(named, model))):
            return None
        return Choice(said.harness, (*key, "harness"))

    @property
    def _run_harness_key(self) -> Key:
        return ("harness",) if self._config.harness else ("preset",) if run_harness(self._config, self._catalog) else ()

    def _serves(self, harness: str, model: str | None) -> bool:
        if self._config.gateway.base_url:
            return True
        only = self._dialect(harness).family
        return only is None or family_of(model, self._catalog) in (only, GENERIC)

    def _spelt_for(self, harness: str, model: Choice) -> str:
        name, hint = model.value, model.value.lower()
        if (inline := self._config.models.get(name)) and inline.id:
            return inline.id
        if hint not in self._catalog.hints or model == self._gateway_model:
            return name
        direct = self._dialect(harness).reads_hints and not self._config.gateway.base_url
        return hint if direct else self._catalog.hints[hint]

    def _dialect(self, harness: str) -> Dialect:
        return self._catalog.dialects.get(harness, Dialect())


def _choice(value: str | None, key: Key) -> Choice | None:
    return Choice(value, key) if value else None
