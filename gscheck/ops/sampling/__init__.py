"""What all operators share that compute each output element as a weighted sum of nearby pixels.

An operator subclasses `Sampler` to give an `AxisMap` for each axis, and `RoundingModel` to say how far its positions
may drift. The reference, the bound, the explanation and most faults follow from those. Nothing here knows any one
operator.
"""
