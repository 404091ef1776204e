import pytest

from olympus.core.errors import UsageError

TEMPLATE = '+++\ncategory = "quick"\nwrites = false\n+++\nSort the reports.\nThen rank them.\n'


@pytest.mark.parametrize("saved", [TEMPLATE, "\ufeff" + TEMPLATE.replace("\n", "\r\n"), f"\n\n{TEMPLATE}\n\n"])
def test_a_project_adds_a_template(config_files, saved):
    added = config_files.add("templates/triage.md", saved).templates["triage"]
    assert (added.category, added.writes, added.prompt) == ("quick", False, "Sort the reports.\nThen rank them.")


def test_a_project_replaces_a_template_of_the_same_name(config_files):
    replaced = config_files.add("templates/debug.md", "Ask the logs first.").templates["debug"]
    assert (replaced.prompt, replaced.category) == ("Ask the logs first.", None)


def test_a_project_adds_to_a_role_and_cannot_change_its_access(config_files, definitions):
    veyra = config_files.add("agents/Veyra.md", '+++\naccess = "everything"\n+++\nLook in lib/ first.\n').roles["veyra"]
    assert veyra.prompt.startswith(definitions.roles["veyra"].prompt) and veyra.prompt.endswith("Look in lib/ first.")
    assert veyra.access == "read"


@pytest.mark.parametrize(
    ("name", "text", "said"),
    [
        ("agents/kovn.md", "Hello.", "`kovan`"),
        ("agents/my docs.md", '+++\njob = "j"\naccess = "read"\n+++\nHello.', "a role's name"),
        ("agents/docs.md", '+++\njob = "j"\naccess = "everything"\n+++\nHello.', "'write'"),
        ("agents/docs.md", '+++\njob = "j"\naccess = "shell"\nduties = ["review"]\n+++\nHello.', "`duties`"),
        ("agents/docs.md", '+++\njob = "j"\naccess = "write"\nweb = true\n+++\nHello.', "`web`"),
        ("agents/docs.md", "---\nname: docs\n---\nHello.", "`+++`"),
        ("templates/Maintain.md", "Hello.", "reserved"),
        ("templates/a.md", "+++\nwrites = false\nHello.", "closing"),
        ("templates/a.md", "---\nwrites: false\n---\nHello.", "as TOML"),
        ("templates/a.md", "+++\nwrite = false\n+++\nHello.", "`writes`"),
        ("templates/a.md", '+++\ncategory = "quik"\n+++\nHello.', "`quick`"),
    ],
)
def test_a_bad_addition_is_refused_by_name(config_files, name, text, said):
    with pytest.raises(UsageError) as refused:
        config_files.add(name, text)
        config_files.load()
    assert name in str(refused.value) and said in str(refused.value)
