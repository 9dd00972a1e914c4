"""The parts of the findings page. `scripts/make_findings.py` puts them together."""
