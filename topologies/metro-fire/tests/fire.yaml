smoke without heat starts nothing:
  given:
    - {at: 0s, type: Smoke, data: {area: kiosk, amount: 0.3}}
    - {at: 30s, type: Temp, data: {area: kiosk, value: 24}}
  until: 10m
  expect:
    - {at: 2m, type: SmokeWithoutHeat, data: {area: kiosk}}

the fans wait for the warning, and the smoke clears:
  given:
    - {at: 0s, type: Smoke, data: {area: p1, amount: 0.4}}
    - {at: 0s, type: Temp, data: {area: p1, value: 85}}
    - {at: 2s, type: StopArrivalsFeedback, data: {area: p1, ok: true}}
    - {at: 4s, type: OpenDampersFeedback, data: {area: p1, ok: true}}
    - {at: 30s, type: Airflow, data: {area: p1, speed: 4.5}}
    - {at: 3m, type: Smoke, data: {area: p1, amount: 0.02}}
  until: 10m
  expect:
    - {at: 0s, type: Fire}
    - {at: 0s, type: FightFireRequested}
    - {at: 0s, type: FightFireInitiated}
    - {at: 0s, type: ExtractSmokeRequested}
    - {at: 0s, type: ExtractSmokeInitiated}
    - {at: 0s, type: OpenDampersRequested}
    - {at: 0s, type: OpenDampersInitiated}
    - {at: 0s, type: WarnOutletRequested}
    - {at: 0s, type: WarnOutletInitiated}
    - {at: 0s, type: StopArrivalsRequested}
    - {at: 0s, type: StopArrivalsInitiated}
    - {at: 0s, type: AskToEvacuateRequested}
    - {at: 0s, type: AskToEvacuateInitiated}
    - {at: 0s, type: AskToEvacuateSucceeded}
    - {at: 1s, type: WarnOutletSucceeded}
    - {at: 2s, type: StopArrivalsSucceeded}
    - {at: 4s, type: OpenDampersSucceeded}
    - {at: 21s, type: StartFansRequested, data: {area: p1}}
    - {at: 21s, type: StartFansInitiated}
    - {at: 30s, type: StartFansSucceeded}
    - {at: 3m, type: ExtractSmokeSucceeded}
    - {at: 3m, type: FightFireSucceeded}

dampers that stay shut keep the fans off, and bring the crew:
  given:
    - {at: 0s, type: Smoke, data: {area: p1, amount: 0.4}}
    - {at: 0s, type: Temp, data: {area: p1, value: 85}}
    - {at: 2s, type: StopArrivalsFeedback, data: {area: p1, ok: true}}
    - {at: 40s, type: CallCrewFeedback, data: {area: p1, ok: true}}
  until: 10m
  expect:
    - {at: 0s, type: Fire}
    - {at: 0s, type: FightFireRequested}
    - {at: 0s, type: FightFireInitiated}
    - {at: 0s, type: ExtractSmokeRequested}
    - {at: 0s, type: ExtractSmokeInitiated}
    - {at: 0s, type: OpenDampersRequested}
    - {at: 0s, type: OpenDampersInitiated}
    - {at: 0s, type: WarnOutletRequested}
    - {at: 0s, type: WarnOutletInitiated}
    - {at: 0s, type: StopArrivalsRequested}
    - {at: 0s, type: StopArrivalsInitiated}
    - {at: 0s, type: AskToEvacuateRequested}
    - {at: 0s, type: AskToEvacuateInitiated}
    - {at: 0s, type: AskToEvacuateSucceeded}
    - {at: 1s, type: WarnOutletSucceeded}
    - {at: 2s, type: StopArrivalsSucceeded}
    - {at: 30s, type: OpenDampersFailed, data: {reason: it timed out}}
    - {at: 30s, type: ExtractSmokeFailed}
    - {at: 30s, type: CallCrewRequested, data: {area: p1}}
    - {at: 30s, type: CallCrewInitiated}
    - {at: 40s, type: CallCrewSucceeded}
    - {at: 2m, type: FightFireSucceeded}
