# The valve of zone a shuts, so its fan starts. That of zone b never answers, so the crew is called.
ACTION close-valve:
  given: |
    0s Leak {zone: a}
    5s CloseValveFeedback {zone: a, ok: true}
    1m Leak {zone: b}
  options: [--until, +1h]
  only: Requested
  responses: |
    0s ClearZoneRequested {zone: a}
    0s CloseValveRequested {zone: a}
    0s SoundHornRequested {zone: a}
    21s StartFanRequested {zone: a}
    1m ClearZoneRequested {zone: b}
    1m CloseValveRequested {zone: b}
    1m SoundHornRequested {zone: b}
    90s CallCrewRequested {zone: b}

DETECT danger:
  given: |
    0s Gas {zone: a, ppm: 500}
    0s Gas {zone: b, ppm: 500}
    0s Gas {zone: c, ppm: 400}
    1m Spark {zone: a}
    1m Spark {zone: c}
    2m Vented {zone: a}
    3m Spark {zone: b}
  options: [--until, +1h]
  responses: |
    1m Danger {zone: a, level: 500}
    5m LeftUnvented {zone: b}

ACTION open-vent:
  application: |
    rules:
      vent: {event: Spark, then: [{do: open-vent, with: {zone: =zone}}]}
    sinks:
      vents: {types: [OpenVentRequested, OpenVentSucceeded, OpenVentFailed], topic: vents}
      others: {types: [CloseValveRequested, SoundHornRequested, StartFanRequested, CallCrewRequested], topic: others}
  given: |
    0s Spark {zone: a}
    3s Vented {zone: a}
    10s Spark {zone: b}
  options: [--until, +1h]
  responses: |
    0s OpenVentRequested {zone: a}
    3s OpenVentSucceeded {zone: a}
    10s OpenVentRequested {zone: b}
    70s OpenVentFailed {zone: b}

FOR make-safe:
  application: |
    rules:
      secure: {event: Spark, then: [{do: make-safe, with: {zone: =zone}}]}
      answer: {event: AskRequested, then: [{emit: Confirmed, with: {question: =instance, operator: ann}}]}
  given: |
    0s Spark {zone: a}
    5m Gas {zone: a, ppm: 10}
  options: [--until, +1h]
  only: AskRequested|EvacuateRequested|MakeSafe(Succeeded|Failed)
  responses: |
    0s AskRequested {zone: a}
    0s EvacuateRequested {zone: a, by: ann}
    5m MakeSafeSucceeded {zone: a}
