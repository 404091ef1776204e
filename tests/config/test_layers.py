import re
from pathlib import Path

import pytest

from olympus.api.effective_config import effective_config
from olympus.config.files import project_folder
from olympus.core.config import Config
from olympus.core.errors import UsageError

DOCS = Path(__file__).parents[2] / "docs"
EXAMPLES = [
    (page, block)
    for page in ("configuration.md", "models.md")
    for block in re.findall(r"^```toml\n(.*?)^```", (DOCS / page).read_text(), re.M | re.S)
]


def test_each_layer_beats_the_one_before_and_is_remembered(config_files, monkeypatch):
    def jobs(**layers):
        layered = config_files.load(**layers)
        return layered.config.limits.jobs, layered.source(("limits", "jobs"))

    assert jobs() == (4, "built-in")
    assert jobs(user="[limits]\njobs = 5") == (5, str(config_files.user))
    assert jobs(project="[limits]\njobs = 6") == (6, str(config_files.project))
    assert jobs(local="[limits]\njobs = 7") == (7, str(config_files.local))
    monkeypatch.setenv("OLYMPUS_JOBS", "8")
    assert jobs() == (8, "OLYMPUS_JOBS")
    assert jobs(jobs="9") == (9, "--jobs")


def test_tables_merge_and_lists_replace(config_files):
    config = config_files.load(
        'checks = ["a", "b"]\n[roles.kovan]\nmodel = "mine"\neffort = "low"',
        project='checks = ["c"]\n[roles.kovan]\neffort = "high"',
    ).config
    assert (config.checks, config.roles["kovan"].model, config.roles["kovan"].effort) == (("c",), "mine", "high")


@pytest.mark.parametrize(
    "saved",
    [
        b'\xef\xbb\xbf[roles.kovan]\neffort = "high"\n',
        b'[roles.kovan]\r\neffort = "high"\r\n',
        b"[roles.kovan]\n\teffort = 'High'  # mine",
        b'roles.kovan.effort = " HIGH "',
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(config_files, saved):
    assert config_files.load(project=saved).config.roles["kovan"].effort == "high"


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('preset = "auto"'.encode("utf-16"), "not UTF-8"),
        ("preset = auto", "line 1"),
        ("[limits]\ntokns = 5", "unknown key `limits.tokns`. The nearest valid one is `tokens`"),
        ("[limits]\njobs = 0", "bad value for `limits.jobs`"),
        ("[limits]\ncost_usd = nan", "bad value for `limits.cost_usd`"),
        ('checks = "pytest"', "a list"),
        ('effort = "hihg"', "'high'"),
        ('model = "--yolo"', "does not start with a dash"),
        ('harness = "codx"', "`codex`"),
        ('preset = "mixd"', "`mixed`"),
        ('preset = "free"', "needs a gateway"),
        ('roles = "kovan"\nmodel = "x"', "bad value for `roles`"),
        ('[roles.kovn]\nmodel = "x"', "`kovan`"),
        ('[roles.kovan]\ncategory = "quik"', "`quick`"),
        ("[chains]\nquick = []", "at least one entry"),
        ('[chains]\nquick = [{effort = "low"}]', "needs a `model` or a `harness`"),
        ('[chains]\nquick = [{modl = "x"}]', "`chains.quick.0.modl`. The nearest valid one is `model`"),
        ('[chains]\nquick = [{harness = "codx"}]', "`chains.quick.0.harness`"),
        ('[presets.team]\nextends = "mixd"', "`mixed`"),
        ('[presets.a]\nextends = "b"\n[presets.b]\nextends = "a"', "extends itself"),
        ('[presets.mixed]\nmodel = "x"', "is built in"),
        ('[presets.team.roles.kovan]\nmodel = "x"', "has no route for aegis, argus"),
        ('[presets.team]\nextends = "auto"\nroles.kovn.model = "x"', "`kovan`"),
        ('[models."me/one"]', "at least one of"),
        ('[models."me/one"]\nprices = {input = 1}', "prices.output`"),
        ('[models."me/one"]\nprices = {input = 1, outptu = 2}', "The nearest valid one is `output`"),
        ('[models."me/one"]\nharness = "codx"', "`codex`"),
        ('[models.gpt-5.5]\nid = "x"', "needs quotes"),
    ],
)
def test_a_mistake_names_its_file_and_its_cause(config_files, text, said):
    with pytest.raises(UsageError) as refused:
        config_files.load(project=text)
    assert str(config_files.project) in str(refused.value) and said in str(refused.value)


def test_a_bad_flag_or_variable_is_named(config_files, monkeypatch):
    with pytest.raises(UsageError, match=r"^--max-cost: bad value"):
        config_files.load(max_cost="lots")
    monkeypatch.setenv("OLYMPUS_PRESET", "nope")
    with pytest.raises(UsageError, match=r"^OLYMPUS_PRESET: unknown preset"):
        config_files.load()


@pytest.mark.parametrize(
    "text",
    [
        '[gateway]\nmodel = "x"',
        '[harnesses.codex]\ncommand = ["x"]',
        "[hosts.box]",
        "[telemetry]\ncontent = true",
        'workspace.writable = ["~"]',
    ],
)
def test_personal_keys_are_refused_where_a_clone_could_bring_them(config_files, text):
    assert (
        config_files.load(text).config == config_files.load("", local=text).config != config_files.load(local="").config
    )
    for layers in ({"local": text, "tracked": True}, {"local": "", "project": text}):
        with pytest.raises(UsageError, match="shared or tracked"):
            config_files.load(**layers)


def test_git_decides_whether_the_local_file_is_personal(machine, config_files, monkeypatch):
    monkeypatch.setenv("OLYMPUS_HOME", str(machine.state))
    machine.write({".olympus/config.local.toml": '[gateway]\nmodel = "x"'})
    assert effective_config(machine.project).layered.config.gateway.model == "x"
    machine.commit({})
    with pytest.raises(UsageError, match="tracked by git"):
        effective_config(machine.project)


def test_the_nearest_folder_within_the_project_counts(tmp_path):
    root, inner = tmp_path / "project", tmp_path / "project/a/b"
    inner.mkdir(parents=True)
    for found in (tmp_path, root, root / "a"):
        (found / ".olympus").mkdir()
        assert project_folder(inner, root) == (None if found == tmp_path else found / ".olympus")


@pytest.mark.parametrize(("page", "example"), EXAMPLES)
def test_the_examples_in_the_docs_load(config_files, page, example):
    assert config_files.load("").config != config_files.load(example).config


def test_the_reference_names_every_key():
    text, schema = (DOCS / "configuration.md").read_text(), Config.model_json_schema()
    keys = {key for table in (schema, *schema["$defs"].values()) for key in table.get("properties", ())}
    assert [key for key in sorted(keys) if not re.search(rf"[`\[.]{key}[`\].]", text)] == []
