from olympus.core.definitions import Specialist
from olympus.core.permissions import Permissions


def test_a_wider_policy_adds_nothing_and_a_stricter_one_takes_away(config_files, definitions):
    config = config_files.load('authority.ask = ["db/**"]').config
    strict = Permissions.of(config, definitions)
    wide = strict.model_copy(
        update={
            "access": strict.access | {"veyra": "write"},
            "web": (*strict.web, "kovan"),
            "specialists": {"talos": Specialist(bases=("security_defect", "whim"), consultations=9)},
            "bounds": strict.bounds.model_copy(update={"idle_rounds": 99}),
            "unprotected": (*strict.unprotected, ".env"),
            "writable": ("~",),
        }
        | dict.fromkeys(("read_only_templates", "protected", "vendored", "ask"), ())
    )
    assert wide.digest != strict.digest == strict.narrowed(wide).digest == wide.narrowed(strict).digest
    assert Permissions.of(wide.over_config(config), wide.over_definitions(definitions)).access["veyra"] == "write"
    widened = wide.over_definitions(definitions).model_copy(update={"templates": {}})
    assert (
        Permissions.of(strict.over_config(wide.over_config(config)), strict.over_definitions(widened)).digest
        == strict.digest
    )
