"""Measure what a kernel does, where no catalogue says so. Findings, `explain` and `identify` all use this.

A sampling operator is linear in its image. So its outputs for a few dozen images of `noise` show its `taps`: the pixels
that an element reads, and their weights. `axes` finds the positions, the filter and the edge rule that give those taps.
For a finding, `failures` chooses what to measure, and the `wrong_` modules say what differs.
"""
