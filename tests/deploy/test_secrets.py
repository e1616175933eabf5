"""A version holds no secret, however it is written. Every secret here has `hush` in it."""

import json
import zlib

import msgspec
import pytest

from rejoinder.cluster.versions.stored_files import pack, unpack
from rejoinder.compiler.build import compile_files
from rejoinder.compiler.changes import describe
from rejoinder.compiler.own_parts import storable
from rejoinder.compiler.withholding import without_secrets
from rejoinder.model import document
from rejoinder.model.files import Files
from rejoinder.model.problems import InvalidApplication, Mistake, Problems
from rejoinder.planner.printing import as_text
from rejoinder_agents.respond import couriers_of

RULES = """
events: {A: {fields: {host: string}}, B: {fields: {host: string}}}
rules:
  # Every A is worth a B.
  r: {event: A, then: [{emit: B}]}
"""
SPELLINGS = {
    "short": "sinks: {s: {types: [B], webhook: https://hush.test/hush}}",
    "escaped": r'sinks: {s: {types: [B], "w\x65bhook": {url: "https://\x68ush.test/\u0068ush"}}}',
    "every key": """
sinks:
  s:
    types: [B]
    webhook:
      url: 'https://hush:it''s-hush@hush.test'
      path: [hush, =host]
      query: {key: hush}
      headers: {X-Api-Key: !!str hush, X-Other: '="hush" + host'}
      body: {routing_key: hush, more: [hush, 1, null], host: =host}
      secret: hush
""",
    "folded": """
sinks:
  s:
    types: [B]
    webhook:
      url: >- # hush
        https://hush.test/hush

      secret: |
        hush
      headers:
        A: hush
          and hush
        B: "hush \\
          hush"
    retry: 1h
""",
    "comments": """
# was https://hush.test/old
sinks: # hush
  s:
    types: [B]
    # url: https://hush.test/older
    webhook: "${env:URL}" # hush
# hush
""",
    "a distant comment": """
time:
  lateness: 1s # as hush.example.test wants
  idle: 1s
sinks: {s: {types: [B], webhook: https://hush.example.test/a}}
""",
    "a sink in a comment": "sinks:\n  s: {types: [B], topic: b}\n  # t: {types: [B], webhook: https://hush.test}",
    "variables": """
sinks:
  s: {types: [B], webhook: {url: "https://${env:HOST}/hush", secret: "${env:KEY:-hush}"}}
""",
    "anchors": """
sinks:
  s: &all {types: [B], webhook: &hook {url: &url https://hush.test, headers: &headers {A: hush}}}
  t: *all
  u: {<<: *all, retry: 1h}
  v: {types: [B], webhook: {<<: *hook, url: *url, query: *headers}}
""",
    "anchors in other sections": """
params:
  address: {type: string, default: &url https://hush.test, description: &key hush}
actions:
  nothing: {description: &other hush, steps: []}
sinks:
  s: {types: [B], webhook: {url: *url, secret: *key, headers: {A: *other}}}
""",
    "parameters": """
params:
  key: {type: string, default: hush} # hush
  keys:
    type: list<string>
    default:
    - hush
    - hush
  none:
    type: optional<string>
    default:
sinks:
  s: {types: [B], webhook: {url: "${env:URL}", query: {a: =$key, b: "=$keys[0]", c: =$none}}}
""",
    "mail": """
sinks:
  s:
    types: [B]
    email: {host: "hush.test:587", username: hush, password: hush, from: hush@hush.test, to: ann@example.com}
""",
    "command": "sinks: {s: {types: [B], command: [curl, -u, 'me:hush', =host]}}",
    "source": "sources: {a: {topic: a, format: json, type: A, http: {path: /a, token: hush}}}",
}


def files_of(text, params=None):
    return Files({"app.yaml": RULES + "include: [../common.yaml]\n", "../common.yaml": text}, params, origin="/a/b")


def values_in(text):
    return [document.plain(root) for root in document.parse(text, "", Problems())]


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize("spelling", SPELLINGS)
def test_the_stored_files_hold_no_secret_and_give_the_same_plan(spelling, line_end):
    own = compile_files(files_of(SPELLINGS[spelling].replace("\n", line_end)))
    files = unpack(pack(storable(own)))
    text = files.texts["../common.yaml"]
    assert "hush" not in text + json.dumps(values_in(text))
    assert files == storable(own)
    assert files.texts["app.yaml"] == own.files.texts["app.yaml"]
    assert as_text(compile_files(files).plan) == as_text(own.plan)


def test_the_file_of_parameters_loses_only_those_that_no_rule_reads():
    text = """
params: {key: string, site: string, limit: long}
sinks: {s: {types: [B], webhook: {url: "${env:URL}", query: {a: =$key, b: =$site}}}}
rules: {other: {event: A, when: host == $site and $limit > 1, then: []}}
"""
    files = without_secrets(files_of(text, "key: hush # hush\nsite: north\nlimit: 3\n"))
    assert "hush" not in files.params
    params = compile_files(files).context.params
    assert (params["site"].value, params["limit"].value) == ("north", 3)


def test_a_parameter_may_be_given_no_value():
    text = """
params: {key: optional<string>, limit: long}
sinks: {s: {types: [B], webhook: {url: "${env:URL}", query: {a: =$key}}}}
"""
    assert compile_files(without_secrets(files_of(text, "key:\nlimit: 3\n"))).context.params["limit"].value == 3


def test_a_rule_keeps_what_it_shares_with_a_sink():
    text = """
sinks: {s: {types: [B], webhook: {url: https://hush.test, body: &values {host: north}}}}
rules: {other: {event: A, then: [{emit: B, with: *values}]}}
"""
    (stored,) = values_in(without_secrets(files_of(text)).texts["../common.yaml"])
    assert stored["rules"]["other"]["then"][0]["with"] == {"host": "north"}
    assert "north" not in json.dumps(stored["sinks"])


def test_what_comes_from_the_environment_or_the_event_is_stored_as_it_is_and_a_change_needs_a_restart():
    text = """
sinks: {s: {types: [B], webhook: {url: "${env:URL}", path: [=host], headers: {Authorization: "Bearer ${env:KEY}"}}}}
"""
    assert without_secrets(files_of(text)) == files_of(text)
    old, new = (compile_files(without_secrets(files_of(t))) for t in (text, text.replace("KEY", "OTHER")))
    assert describe(old, new).restart == ["the sink s"]


def test_what_format_1_stored_is_withheld_and_does_not_read_as_changed():
    text = """
sinks:
  s: {types: [B], webhook: {url: https://hush.test/hush, secret: FIRST, headers: {Authorization: 'SECOND'}}}
"""
    stored = files_of(text.replace("FIRST", '"${env:WITHHELD}"').replace("SECOND", "${env:WITHHELD}"))
    files = unpack(zlib.compress(msgspec.json.encode(stored)))
    assert "hush" not in files.texts["../common.yaml"]
    assert files == storable(compile_files(files_of(text.replace("FIRST", "hush").replace("SECOND", "Bearer hush"))))


def test_errors_quote_no_secret_from_the_same_line():
    text = "sinks: {s: {types: [B], retyr: 1h, webhook: {url: https://hush.test, secret: hush}}} # hush"
    with pytest.raises(InvalidApplication, match="retyr: 1h") as raised:
        compile_files(files_of(text))
    assert "hush" not in str(raised.value)
    unset = compile_files(files_of(text.replace("retyr", "retry").replace("secret: hush", 'secret: "${env:UNSET}"')))
    with pytest.raises(Mistake, match="UNSET is not set") as raised:
        couriers_of(unset, allow_commands=False)
    assert "hush" not in str(raised.value.problem)


def test_a_worker_does_not_deliver_with_exported_files_whose_secrets_are_missing():
    with pytest.raises(Mistake, match="this value was withheld"):
        couriers_of(compile_files(without_secrets(files_of(SPELLINGS["short"]))), allow_commands=False)
