"""Run a kernel in this process under a policy that states a precision."""

from gscheck.core.case import Case
from gscheck.core.policy import Policy
from gscheck.tools.fuzz.campaign import Draws
from tests.support.cases import GRID_SAMPLE
from tests.support.in_process import run_here


def run_at(backend, cases, precision=None, positions=None, *, gpu=False):
    return run_here(backend, cases, gpu=gpu, policy=Policy(precision=precision, position_precision=positions))


def fuzzed_cases(count, seed=0):
    """The cases that `gscheck fuzz` draws for a backend that declines none."""
    draws = Draws(GRID_SAMPLE.space, seed)
    return (Case(str(number), GRID_SAMPLE.qualified_name, draws.node(number)) for number in range(count))
