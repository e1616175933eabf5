a short warm spell does no harm:
  given:
    - {at: 0m, type: Reading, data: {container_id: C-1, celsius: 8.1}}
    - {at: 10m, type: Reading, data: {container_id: C-1, celsius: 8}}
  until: 1h
  expect: []

a container that stays warm is reported:
  given:
    - {at: 0m, type: Reading, data: {container_id: C-1, celsius: 8.1}}
    - {at: 5m, type: Reading, data: {container_id: C-2, celsius: 4}}
  until: 1h
  expect:
    - {at: 15m, type: TooWarm, data: {container_id: C-1, celsius: 8.1, lasted: 15m}}

a door that stays open is reported:
  given:
    - {at: 0m, type: Reading, data: {container_id: C-1, celsius: 4, door: OPEN}}
  until: 1h
  expect:
    - {at: 10m, type: DoorLeftOpen, data: {container_id: C-1}}
