# Vaccines travel in containers that must stay at 8 °C or less. The containers report in Protobuf.
# Try it on their own messages: rejoinder run topologies/cold-chain readings=topologies/cold-chain/readings.binpb
include: [../../schemas/cold-chain]

events:
  Reading: {time: taken_at}

sources:
  readings: {topic: container-readings, format: protobuf, type: Reading}

sinks:
  alarms: {types: [TooWarm, DoorLeftOpen], topic: container-alarms, format: protobuf, key: =container_id}

params:
  tolerance: {type: duration, default: 15m}

correlations:
  Container:
    match: {Reading: container_id}
    expire: 1d

rules:
  warmth:
    pattern:
      correlation: Container
      nodes:
        warm: {event: Reading, when: celsius > 8}
        cool: {event: Reading, when: celsius <= 8}
        warming: {timer: =$tolerance, start: warm, stop: cool}
        spoiling:
          after: warming
          signal: {container_id: =warm.container_id, celsius: =warm.celsius}
    then: [{emit: TooWarm, with: {lasted: =$tolerance}}]

  door:
    pattern:
      correlation: Container
      nodes:
        opened: {event: Reading, when: door == "OPEN"}
        closed: {event: Reading, when: door == "CLOSED"}
        waiting: {timer: 10m, start: opened, stop: closed}
        forgotten:
          after: waiting
          signal: {container_id: =opened.container_id}
    then: [{emit: DoorLeftOpen}]
