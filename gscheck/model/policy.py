"""How strictly a run judges: which tolerances apply, and in what precision a correct kernel may compute."""

from dataclasses import dataclass
from enum import StrEnum


class ToleranceMode(StrEnum):
    """The values of `--tolerance`."""

    FIXTURE = "fixture"  # Obey the tolerances that the fixture states.
    AUTO = "auto"  # Ignore them, and judge by the rounding bound alone.


@dataclass(frozen=True)
class WorkingPrecision:
    """The float types in which one case is computed."""

    #: The narrowest type in which a correct kernel may hold positions, weights and sums.
    kernel: str
    #: The type in which the reference turns coordinates into pixel positions.
    reference_positions: str


@dataclass(frozen=True)
class Policy:
    tolerance: ToleranceMode = ToleranceMode.FIXTURE

    def working_precision(self, *input_dtypes: str) -> WorkingPrecision:
        """The precision of a case whose computed inputs have these types.

        Kernels widen 16-bit and integer inputs to float32. With a mix of float64 and a narrower type, a kernel may
        convert either way, so it is held to float64 only if every input has that type. The reference takes the wider
        choice, which loses nothing.
        """
        is_float64 = [dtype == "float64" for dtype in input_dtypes]
        return WorkingPrecision(
            kernel="float64" if all(is_float64) else "float32",
            reference_positions="float64" if any(is_float64) else "float32",
        )


DEFAULT_POLICY = Policy()
