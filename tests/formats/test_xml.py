"""XML on a topic and in files."""

import pytest

from rejoinder.formats.files import opening
from rejoinder.model.problems import InvalidApplication, Mistake
from tests.formats.topics import NEW_YEAR, SKIPPED, Topic

EVENTS = """
events:
  Line: {fields: {sku: string, count: {type: int, default: 1}}}
  Order: {fields: {ref: string, tags: list<string>, lines: list<Line>, total: optional<double>}}
"""
ORDER = {"ref": "a", "tags": [], "lines": [], "total": None}


def orders(settings="type: Order"):
    return Topic(EVENTS + f"sources: {{s: {{topic: s, format: xml, {settings}}}}}")


@pytest.mark.parametrize(
    ("xml", "differences"),
    [
        ('<o ref="a"/>', {}),
        ("<o><ref>\n  a\n</ref><total> 2.5 </total><!-- why --></o>", {"total": 2.5}),
        ("<o><ref><![CDATA[<a>]]> &amp; &#233;</ref><total/></o>", {"ref": "<a> & é"}),
        ('<s:o xmlns:s="urn:s" xmlns="urn:d" s:total="1"><ref>a</ref></s:o>', {"total": 1}),
        ('<o ref="a"><tags>x</tags><tags>y</tags></o>', {"tags": ["x", "y"]}),
        ('<o ref="a"><tags><tag>x</tag></tags><lines>\n</lines></o>', {"tags": ["x"]}),
        ('<o ref="a"><lines sku="p"/></o>', {"lines": [{"sku": "p", "count": 1}]}),
        ('<o ref="a"><lines><l sku="p"><count>2</count></l></lines></o>', {"lines": [{"sku": "p", "count": 2}]}),
        ('<s:o xmlns:s="urn:s"><s:ref>a</s:ref></s:o>'.encode("utf-16"), {}),
        ('<?xml version="1.0" encoding="ISO-8859-1"?><o ref="é"/>'.encode("latin-1"), {"ref": "é"}),
    ],
)
def test_attributes_are_found_by_name(xml, differences):
    assert orders().data(xml) == ORDER | differences


def test_xpaths():
    fields = """{ref: "p[@key='Id']", tags: .//n:tag/@v, total: 'sum(price)'}"""
    topic = orders(f"type_from: name(), types: {{placed: Order}}, time: '@at', fields: {fields}")
    body = '<p key="No">b</p><p key="Id">a</p><x><tag v="x"/></x><tag v="y"/><price>1</price><price>1.5</price>'
    event = topic.read(f'<placed at="2026-03-01 10:00">{body}</placed>')
    assert (event["time"], event["data"]) == ("2026-03-01T10:00:00Z", ORDER | {"tags": ["x", "y"], "total": 2.5})
    assert topic.read("<viewed/>") == SKIPPED


def test_without_a_type_the_element_is_an_envelope():
    event = orders("").read(f'<Order time="{NEW_YEAR}" id="e7"><ref>a</ref></Order>')
    assert event == {"type": "Order", "time": NEW_YEAR, "id": "e7", "data": ORDER}


@pytest.mark.parametrize(
    ("xml", "cause"),
    [
        ("<o><ref>a</o>", "not XML: Opening and ending tag mismatch"),
        ("<o><ref>a</ref><ref>b</ref></o>", "`ref`: expected one value, found 2"),
        ('<o ref="a" total="much"/>', "`total`: expected a number, found 'much'"),
        ("<o>" * 70 + "</o>" * 70, "the record is nested more than 64 deep"),
        ("<o>" * 7000 + "</o>" * 7000, "the record is nested more than 64 deep"),
        ('<!DOCTYPE o [<!ENTITY e "a">]><o ref="&e;"/>', "the XML declares entities, which are not read"),
    ],
    ids=lambda text: text[:20],
)
def test_bad_records(xml, cause):
    assert orders().data(xml).startswith(cause)


def test_neither_an_entity_nor_a_dtd_reads_a_file(tmp_path):
    (tmp_path / "text").write_text("private")
    (tmp_path / "dtd").write_text('<!ENTITY e "private">')
    for head in (f'[<!ENTITY e SYSTEM "{tmp_path}/text">]', f'SYSTEM "{tmp_path}/dtd"'):
        assert orders().data(f"<!DOCTYPE o {head}><o><ref>&e;</ref></o>").endswith("entities, which are not read")
    with pytest.raises(Mistake, match="declares entities"):
        orders().read_file(tmp_path / "a", f'<!DOCTYPE r [<!ENTITY e SYSTEM "{tmp_path}/text">]><r><o>&e;</o></r>')


def test_each_child_of_a_files_root_is_a_record_with_its_line(tmp_path):
    good = f'<o ref="a" at="{NEW_YEAR}"/>\n'
    text = "\n<?xml version='1.0'?>\n<r>\n" + good + "\n" * 70_000 + "<o/>\n" + good + "<o>&</o>\n" + good + "</r>"
    events, problems = orders("type: Order, time: '@at'").read_file(tmp_path / "a", text)
    assert len(events) == 3
    assert problems[0] == "70005: `ref`: missing, and Order requires it"
    assert problems[1].startswith("70007: not XML")


@pytest.mark.parametrize("chunk", [1, 7, 10_000])
def test_records_are_cut_apart_whatever_they_hold_and_wherever_a_read_ends(tmp_path, monkeypatch, chunk):
    monkeypatch.setattr(opening, "CHUNK", chunk)
    monkeypatch.setattr(opening, "_HEAD", 20)
    text = """<?xml version="1.0"?><!DOCTYPE r [<!ELEMENT r ANY>]><!-- <r> -->
    <s:r xmlns:s="urn:s" note='>'><!-- <o> --><?pi <o>?>
      <s:o at="2026-01-01" x="/>"><s:o/><s:o><!-- </s:o> --></s:o><s:other/><ref><![CDATA[</s:o>é]]></ref></s:o >
      <o xmlns:s="urn:own" at="2026-01-01" s:ref="b"/>
    </s:r>
    """
    events, problems = orders("type: Order, time: '@at'").read_file(tmp_path / "a", text * 2)
    assert ([event["data"]["ref"] for event in events], problems) == (["</s:o>é", "b"] * 2, [])


@pytest.mark.parametrize(("end", "cause"), [("", "`<r>` is not closed"), ("<o><ref>b</r>", "this `<o>` is not closed")])
def test_a_file_that_is_cut_short_says_so(tmp_path, end, cause):
    events, problems = orders("type: Order, time: '@at'").read_file(
        tmp_path / "a", f'<r><o ref="a" at="{NEW_YEAR}"/>{end}'
    )
    assert len(events) == 1
    assert problems[0].startswith(f"1: cannot read the rest of the file: {cause}")


@pytest.mark.parametrize(
    ("settings", "error"),
    [
        ("fields: {ref: 'p[@key='}", "is not an XPath 1.0 expression"),
        ("fields: {ref: 'p[lower(.)]'}", "there is no function `lower`"),
        ("fields: {ref: 'header:'}", "needs a name after it"),
        ("time: {field: at, format: dd.MM.yyyy}", "has no `%` directive"),
        ("time: {field: at, format: '%Y %Q'}", "is not a directive"),
    ],
)
def test_paths_and_time_formats_are_checked_before_anything_runs(settings, error):
    with pytest.raises(InvalidApplication, match=error):
        orders("type: Order, " + settings)
