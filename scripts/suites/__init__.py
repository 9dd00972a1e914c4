"""The designs of the bundled suites."""
