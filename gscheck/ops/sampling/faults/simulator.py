"""Runs faulty samplers on chosen elements of one call."""

from abc import abstractmethod
from collections.abc import Sequence

import numpy as np

from gscheck.core.dtypes import Array
from gscheck.core.node import Attrs, Call
from gscheck.ops.fault import FaultForm, FaultSimulator, Simulate, SimulatedOutput
from gscheck.ops.sampling.faults.base import CorrectExceptGarbage, Faulty
from gscheck.ops.sampling.faults.combining import class_with_all, sampler_and_value
from gscheck.ops.sampling.sampler import Sampler

# What stands in a simulated output where a real kernel would return whatever was in memory.
_UNWRITTEN_PLACEHOLDER = 0
_STRAY_READ_PLACEHOLDER = 1


class SamplerSimulator(FaultSimulator):
    def __init__(self, call: Call, correct: Sampler) -> None:
        self.call = call
        self.correct = correct

    @abstractmethod
    def new_sampler(self, sampler_class: type[Faulty], keywords: Attrs) -> Faulty:
        """Set up one of the operator's faulty samplers on the inputs of `correct`, with these attributes."""

    def at(self, elements: Array, reference: Array) -> Simulate:
        if self.correct.x.size == 0 or elements.size == 0:
            return lambda variants: SimulatedOutput(reference, np.zeros(len(elements), bool))
        # A sampler computes all channels of a point at once, so each element is one cell of (points, channels).
        element_points, images = self.correct.split(elements)
        points, rows = np.unique(element_points, return_inverse=True)
        cells = (rows, images % self.correct.channels)

        def simulate(variants: Sequence[FaultForm]) -> SimulatedOutput:
            keywords = self._keywords(variants)
            samplers = [self._sampler([variant], keywords) for variant in variants]
            point_garbage = np.zeros((len(points), self.correct.channels), bool)
            with np.errstate(all="ignore"):
                for sampler in samplers:
                    point_garbage |= sampler.garbage(points)
                garbage = point_garbage[cells]
                is_unwritten = all(isinstance(sampler, CorrectExceptGarbage) for sampler in samplers)
                if is_unwritten:
                    values = reference.copy()
                    values[garbage] = _UNWRITTEN_PLACEHOLDER
                else:
                    with_all = samplers[0] if len(samplers) == 1 else self._sampler(variants, keywords)
                    values = with_all.sample(points)[cells]
                    values[garbage] = _STRAY_READ_PLACEHOLDER
            return SimulatedOutput(values, garbage, is_unwritten)

        return simulate

    def _keywords(self, variants: Sequence[FaultForm]) -> Attrs:
        keywords = dict(self.call.keywords)
        for sampler_class, value in map(sampler_and_value, variants):
            keywords.update(sampler_class.wrong_attributes(value, self.call.attrs))
        return keywords

    def _sampler(self, variants: Sequence[FaultForm], keywords: Attrs) -> Faulty:
        sampler_class, value = sampler_and_value(variants[0])
        if len(variants) > 1:
            sampler_class = class_with_all(tuple(variants))
        sampler = self.new_sampler(sampler_class, keywords)
        sampler.variant = value
        sampler.table = self.correct.table  # The table is costly to build for a large image, so all share one.
        return sampler
