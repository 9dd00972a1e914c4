"""Runs faulty samplers on chosen elements of one call."""

from abc import abstractmethod
from typing import Any

import numpy as np

from gscheck.model.dtypes import Array
from gscheck.ops.fault import Fault, FaultSimulator, Simulate, SimulatedOutput
from gscheck.ops.sampling.faults.base import CorrectExceptGarbage, Faulty
from gscheck.ops.sampling.faults.registry import SamplerFault
from gscheck.ops.sampling.sampler import Sampler

# What stands in a simulated output where a real kernel would return whatever was in memory.
_UNWRITTEN_PLACEHOLDER = 0
_STRAY_READ_PLACEHOLDER = 1


class SamplerSimulator(FaultSimulator):
    def __init__(self, correct: Sampler, reference: Array) -> None:
        self.correct = correct
        self.reference = reference

    @abstractmethod
    def faulty_sampler(self, sampler_class: type[Faulty], variant: Any) -> Faulty:
        """Set up one of the operator's faulty samplers for the same call as `correct`."""

    def at(self, elements: Array) -> Simulate:
        expected = self.reference.flat[elements]
        if self.correct.x.size == 0 or elements.size == 0:
            return lambda fault, variant: SimulatedOutput(expected, np.zeros(len(elements), bool))
        # A sampler computes all channels of a point at once, so each element is one cell of (points, channels).
        element_points, images = self.correct.split(elements)
        points, rows = np.unique(element_points, return_inverse=True)
        cells = (rows, images % self.correct.channels)

        def simulate(fault: Fault, variant: int) -> SimulatedOutput:
            assert isinstance(fault, SamplerFault)
            faulty = self.faulty_sampler(fault.sampler, fault.variants[variant])
            faulty.table = self.correct.table  # The table is costly to build for a large image, so all share one.
            point_garbage = np.empty((len(points), faulty.channels), bool)
            with np.errstate(all="ignore"):
                point_garbage[...] = faulty.garbage(points)
                garbage = point_garbage[cells]
                if isinstance(faulty, CorrectExceptGarbage):
                    values = expected.copy()
                    values[garbage] = _UNWRITTEN_PLACEHOLDER
                else:
                    values = faulty.sample(points)[cells]
                    values[garbage] = _STRAY_READ_PLACEHOLDER
            return SimulatedOutput(values, garbage)

        return simulate
