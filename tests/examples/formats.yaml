ER Triage:
  records:
    hospital: |
      {"activity": "ER Triage", "case": {"id": "A"}, "at": 1772323201000}
      {"activity": "Release", "case": {"id": "A"}, "at": 1772323202000}
  # A record in a file has no headers, so the event with a ward comes as an envelope.
  given: |
    3s Triage {caseId: B, ward: north}
  responses: |
    3s Admitted {caseId: B, ward: north}
