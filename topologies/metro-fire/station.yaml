# A fire in a metro station. fire.dura detects it and says how to respond; station.py stands in for the hardware.
include: [../../schemas/metro-fire]

params:
  warning_lead: {type: duration, default: 20s} # how long people at the outlet get before the smoke comes

entities:
  Platform: {key: {area: string}, attributes: {occupied: {type: boolean, initial: false}}}

rules:
  track-trains:
    event: TrainMoved
    then:
      - {update: Platform, key: {area: =area}, set: {occupied: =present}}

  # Each pair of readings is a Fire, but one fire needs one response.
  respond-once:
    event: Fire
    silence: 30m
    silence_per: [area]
    then:
      - {do: fight-fire, with: {area: =area}}
