"""JSON: plain objects, envelopes and CloudEvents."""
