"""The listings of sections 3 and 7 of "Towards Complex Actions for Complex Event Processing", completed."""

from tests.dura.harness import Run, compiled, errors, lines, run

TYPES = """
events:
  Smoke: {fields: {area: string, amount: double}}
  Temp: {fields: {area: string, value: double}}
  RequestConfirmed: {fields: {ref: string}}
"""
FIRE = """
DETECT
  fire{ var Area }
ON
  and{
    event e: smoke{ area{var Area}, amount{var C} },
    event f: temp{ area{var Area}, value{var T} }
} where { {e,f} within 2 min, C > 0.1, T > 50 }
END
ACTION open-fire-dampers{ area{string} } timeout 5 sec END
ACTION activate-ventilators{ area{string} } timeout 15 sec END
"""
SEQUENCE = """
compound{
  action a: open-fire-dampers{ var Area },
  action b: activate-ventilators{ var Area }
} where { succ(a) <= init(b) }
"""
BURNING = "0 Smoke area=n amount=0.5\n1 Temp area=n value=60\n"


def on_fire(action):
    return f"{FIRE} ON event e: fire{{ var Area }} DO {action} END"


def test_a_smoke_event_matches_twice():
    done = run(FIRE, TYPES, BURNING + "120 Temp area=n value=70\n121 Temp area=n value=70")
    assert done.shown() == ["1 Fire area=n", "120 Fire area=n"]


def test_a_compound_without_dependencies_runs_concurrently():
    done = run(on_fire(SEQUENCE.partition("where")[0]), TYPES, BURNING)
    assert done.shown("Requested") == ["1 OpenFireDampersRequested area=n", "1 ActivateVentilatorsRequested area=n"]


def test_a_complex_action_rule_succeeds_when_the_smoke_clears_within_a_minute():
    rule = f"""
    FOR adapt-ventilation{{ var Area }} DO {SEQUENCE}
      succeeds on {{
        event e: smoke{{ area{{var Area}}, amount{{var C}} }}
        where {{ C < 0.2, end(e)-init(a) < 60 sec }}
    }} END"""
    dura = on_fire("action a: adapt-ventilation{ var Area }") + rule
    given = BURNING + "3 OpenFireDampersFeedback area=n ok=true\n{} Smoke area=n amount=0.05"
    shown = "VentilatorsRequested", "VentilationSucceeded", "VentilationFailed"
    assert run(dura, TYPES, given.format(60)).shown(*shown) == lines("""
        3 ActivateVentilatorsRequested area=n
        60 AdaptVentilationSucceeded area=n""")
    assert run(dura, TYPES, given.format(61)).shown(*shown)[1:] == ["61 AdaptVentilationFailed area=n"]


def test_the_assertion_needs_a_third_disjunct():
    hence = "hence or{ succ(b)-init(a) <= 20 sec,\n fail(b)-init(a) <= 20 sec %s}"
    (problem,) = errors(on_fire(SEQUENCE + hence % ""), TYPES)
    assert "fail(a)" in problem.hint and "never  succ(b)" in problem.hint
    assert compiled(on_fire(SEQUENCE + hence % ", fail(a)-init(a) <= 20 sec"), TYPES).warnings == []


def test_a_step_waits_for_the_operator():
    app = compiled(
        on_fire("""compound{
          action a: request-operator-confirmation{ var Area }
          IF event e: request-confirmed{ ref{id(action a)} }
            where { end(e)-succ(a) <= 20 sec }
          THEN action b: activate-ventilators{ var Area }
        }""")
        + " ACTION request-operator-confirmation{ area{string} } succeeds after 1 sec END",
        TYPES,
    )
    given = BURNING + "1 Smoke area=s amount=0.5\n1 Temp area=s value=60\n"
    north, south = (request["instance"] for request in Run(app, given).of("RequestOperatorConfirmationRequested"))
    done = Run(app, f"{given} 22 RequestConfirmed ref={south}\n23 RequestConfirmed ref={north}").survives()
    assert done.shown("VentilatorsRequested") == ["22 ActivateVentilatorsRequested area=s"]


def test_a_join_starts_its_action_once():
    action = """compound{
      action a: open-fire-dampers{ var Area }, action b: open-fire-dampers{ area{"s"} },
      action c: activate-ventilators{ var Area }
    } where { or{succ(a) <= init(c), fail(b) <= init(c)} }"""
    done = run(on_fire(action), TYPES, BURNING + "2 OpenFireDampersFeedback area=n ok=true")
    assert done.shown("VentilatorsRequested", "DampersFailed") == lines("""
        2 ActivateVentilatorsRequested area=n
        6 OpenFireDampersFailed area=s""")
