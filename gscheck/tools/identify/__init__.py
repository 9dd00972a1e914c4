"""`gscheck identify`: find the Resize that a function is, or else say what it is.

A `subject` is a function or a saved input and output. Its `layout` turns each input and output into a `pair` of plain
images. The `search` tries all the `resizes` on those, allowing for `rounding` and for a change of the `channels`. If
none fits, it tries some `other_filters`, and then measures the `weights` along each axis. The answer is run as a
`model`, and ends in the `printout`.
"""
