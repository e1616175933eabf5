"""A slow, plain evaluator of the rule model, against which the compiled engine is tested.

It imports nothing from Rejoinder. An application is a dictionary shaped like its YAML, with `Expression` objects in
place of source text. There is one queue, sessions keep all their events, and every aggregate is worked out afresh.
"""
