"""Two people edit the same declaration or file. Neither's change, nor a comment, is lost in silence."""

import copy
import re
from random import Random

import pytest

from rejoinder.console.clashes import Overlay
from rejoinder.console.edits import SetText, SetValue, SetYaml, Subject
from rejoinder.console.splicing import declaration_text, find_declaration, set_declaration
from tests.console.running import LATE, SHOP, api_of, write_app
from tests.console.test_files import declared, outline, save

RULE = """\
rules:
  r: # the first line
    # above the event
    event: E
    with: {delay: 20, limit: 3} # beside
    then:
      - {do: Notify, with: {to: ann, text: the order is late}}
      - {emit: Escalated, with: {level: 1}} # the second step
"""


@pytest.fixture
def app(tmp_path):
    return write_app(tmp_path / "shop", app_yaml=SHOP, late_yaml=LATE, more_sql="-- a\n-- b\n-- c\n")


def edit_of(api, name, change):
    found = declared(outline(api), name)
    change(found["value"])
    return {"section": found["section"], "name": name, "value": found["value"], "base": found["saved"]}


def replace_in(file, old, new):
    file.write_text(file.read_text().replace(old, new))


def test_changes_to_other_fields_and_a_new_step_outlast_a_save(app):
    api = api_of(app)
    mine = edit_of(api, "late-orders", lambda rule: rule["then"]["late"][0]["with"].update(to="me@example.com"))
    theirs = LATE.replace("10m", "25m").replace(" is late", " is overdue") + "        - {emit: Email} # theirs\n"
    (app / "late.yaml").write_text(theirs)
    assert save(api, mine).status_code == 200
    assert (app / "late.yaml").read_text() == theirs.replace("shop@", "me@")


@pytest.mark.parametrize(("keep", "limit"), [("mine", "5m"), ("theirs", "25m")])
def test_a_clash_is_saved_only_after_a_choice(app, keep, limit):
    api = api_of(app)
    mine = edit_of(api, "late-orders", lambda rule: rule["with"].update(limit="5m", amount="7"))
    replace_in(app / "late.yaml", "10m", "25m")
    [clash] = outline(api, mine)["clashes"]
    assert (clash["name"], clash["path"], clash["mine"], clash["theirs"]) == (
        "late-orders",
        ["with", "limit"],
        "5m",
        "25m",
    )
    assert save(api, mine).status_code == 409
    assert save(api, mine, {"clash": clash["id"], "keep": keep}).status_code == 200
    assert f"with: {{limit: {limit}, amount: 7}}" in (app / "late.yaml").read_text()


def test_a_choice_does_not_cover_a_later_change(app):
    api = api_of(app)
    mine = edit_of(api, "late-orders", lambda rule: rule["with"].update(limit="5m"))
    replace_in(app / "late.yaml", "10m", "25m")
    choice = {"clash": outline(api, mine)["clashes"][0]["id"], "keep": "mine"}
    replace_in(app / "late.yaml", "25m", "1h")
    assert [clash["theirs"] for clash in outline(api, mine, choice)["clashes"]] == ["1h"]


def test_a_rule_that_was_renamed_or_made_twice_is_a_clash(app):
    api = api_of(app)
    mine = edit_of(api, "late-orders", lambda rule: rule["with"].update(limit="5m"))
    new = {"section": "rules", "name": "overdue", "value": {"event": "Shipped", "then": []}, "base": ""}
    replace_in(app / "late.yaml", "late-orders", "overdue")
    clashes = outline(api, mine, new)["clashes"]
    assert [(clash["name"], clash["path"], clash["theirs"] is None) for clash in clashes] == [
        ("late-orders", [], True),
        ("overdue", [], False),
    ]
    choices = [{"clash": clash["id"], "keep": "theirs"} for clash in clashes]
    assert not outline(api, mine, new, *choices)["differences"]


def test_an_edit_that_is_taken_back_leaves_comments_and_the_changes_of_others(app):
    api = api_of(app)
    cleared = edit_of(api, "spending", lambda rule: rule.update(then=[]))
    typed_again = edit_of(api, "spending", lambda rule: None)
    assert not outline(api, cleared, typed_again)["differences"]
    replace_in(app / "app.yaml", "add: =total", "add: 1")
    assert not outline(api, cleared, typed_again)["differences"]


@pytest.mark.parametrize("theirs", [RULE, RULE.replace("level: 1", "level: 2")], ids=["alone", "merged"])
def test_a_field_that_a_form_has_put_last_stays_below_its_comment(theirs):
    value, base = rule_in(RULE)
    retyped = {"with": value["with"], "then": value["then"], "event": "F"}
    edit = SetValue(section="rules", name="r", value=retyped, base=base)
    assert Overlay(Subject("rules", "r"), {}).declaration(theirs, [edit]) == theirs.replace("event: E", "event: F")


def test_a_text_file_is_merged_line_by_line(app):
    api, mine = api_of(app), {"file": "more.sql", "text": "-- A\n-- b\n-- c\n", "base": "-- a\n-- b\n-- c\n"}
    (app / "more.sql").write_text("-- a\n-- B\n-- c\n-- d\n")
    assert outline(api, mine)["texts"][0]["text"] == "-- A\n-- B\n-- c\n-- d\n"
    (app / "more.sql").write_text("-- z\n-- b\n-- c\n")
    assert [(c["path"], c["mine"], c["theirs"]) for c in outline(api, mine)["clashes"]] == [
        (["line 1"], "-- A", "-- z")
    ]


def rule_in(file):
    found = find_declaration(file, "rules", "r")
    return found.content.value, declaration_text(file, found)


def changed(random, who, file, comments):
    """Each change leaves a word of its own."""
    for number in range(random.randint(1, 3)):
        word, value = f"{who}{number}", copy.deepcopy(rule_in(file)[0])
        step = random.choice(value["then"])
        match random.randrange(7 if comments else 5):
            case 0:
                value["with"][random.choice(["delay", "limit", "other"])] = word
            case 1:
                step["with"][random.choice([*step["with"], "more"])] = word
            case 2:
                value["then"].insert(random.randint(0, len(value["then"])), {"do": word, "with": {"n": "1"}})
            case 3:
                value[random.choice(["event", "when"])] = word
            case 4:
                value.pop("when", None)
            case _:
                lines = file.split("\n")
                at = random.randrange(2, len(lines) - 1)
                lines[at] = f"{lines[at]} # {word}" if random.random() < 0.5 else f"    # {word}\n{lines[at]}"
                file = "\n".join(lines)
        file = set_declaration(file, "rules", "r", value)
    return file


def words_in(text):
    return set(re.findall(r"\b(?:mine|theirs)\d\b|the first line|above the event|beside|the second step", text))


@pytest.mark.parametrize("seed", range(60))
def test_random_edits_from_two_sides_lose_nothing_in_silence(seed):
    random, as_text = Random(seed), seed % 3
    mine, theirs = changed(random, "mine", RULE, comments=as_text), changed(random, "theirs", RULE, comments=True)
    value, yaml = rule_in(mine)
    overlay, about = Overlay(Subject("rules", "r"), {}), {"section": "rules", "name": "r", "base": rule_in(RULE)[1]}
    if as_text == 2:
        merged = overlay.file(theirs, SetText(file="f", text=mine, base=RULE))
    else:
        merged = overlay.declaration(
            theirs, [SetYaml(yaml=yaml, **about) if as_text else SetValue(value=value, **about)]
        )
    shown = merged + " ".join(f" {clash.mine} {clash.theirs} " for clash in overlay.clashes)
    new = (words_in(mine) | words_in(theirs)) - words_in(RULE)
    assert new | (words_in(mine) & words_in(theirs)) <= words_in(shown), (mine, theirs, merged)
