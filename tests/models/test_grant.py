from olympus.core.grant import Grant
from olympus.core.library import Specialist


def test_a_wider_policy_adds_nothing_and_a_stricter_one_takes_away(desk, library):
    config = desk.load('authority.ask = ["db/**"]').config
    strict = Grant.of(config, library)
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
    assert Grant.of(wide.over_config(config), wide.over_library(library)).access["veyra"] == "write"
    widened = wide.over_library(library).model_copy(update={"templates": {}})
    assert Grant.of(strict.over_config(wide.over_config(config)), strict.over_library(widened)).digest == strict.digest
