"""The rules by which values are judged: which tolerance counts, and in which types a kernel may compute."""

from dataclasses import dataclass, field, replace
from enum import StrEnum

from gscheck.core.backend import Info
from gscheck.core.case import Case
from gscheck.core.dtypes import PRECISION
from gscheck.errors import GscheckError
from gscheck.text import either

#: The values of `--precision` and `--position-precision`.
WORKING_TYPES = ("float16", "bfloat16", "float32")

#: The types whose every value float32 holds exactly.
_HELD_BY_FLOAT32 = frozenset({"float32", "float16", "bfloat16", "int8", "int16", "uint8", "uint16", "bool"})


@dataclass(frozen=True)
class KernelPrecision:
    """A type that is None is the usual one: float32, or float64 for a case that has only float64 inputs."""

    values: str | None = None  # For pixels, weights and sums.
    positions: str | None = None

    def __post_init__(self) -> None:
        for name in (self.values, self.positions):
            if name is not None and name not in WORKING_TYPES:
                raise GscheckError(f"{name!r} is not a working precision", f"use {either(WORKING_TYPES)}")

    def __bool__(self) -> bool:
        return self.values is not None or self.positions is not None

    def __str__(self) -> str:
        """Such as "float16 values and float32 positions"."""
        if not self:
            return "full precision"
        if self.values is None:
            return f"{self.positions} positions"
        return f"{self.values} values and {self.position_type} positions"

    @property
    def position_type(self) -> str | None:
        """A kernel that narrows its values is not expected to hold positions in float64."""
        if self.positions is None and self.values is not None:
            return "float32"
        return self.positions

    @property
    def options(self) -> str:
        """The command-line options that state this precision."""
        options = []
        if self.values:
            options.append(f"--precision {self.values}")
        if self.positions:
            options.append(f"--position-precision {self.positions}")
        return " ".join(options)

    def allows(self, other: "KernelPrecision") -> bool:
        """Whether this rounds both values and positions at least as coarsely as the other does."""
        pairs = [(self.values, other.values), (self.position_type, other.positions)]
        return all(PRECISION[mine or "float64"].unit >= PRECISION[theirs or "float64"].unit for mine, theirs in pairs)


FULL_PRECISION = KernelPrecision()


class Thoroughness(StrEnum):
    """How much of a failure was compared with the bound of a narrower precision."""

    WHOLE = "whole"  # Every wrong value.
    SAMPLE = "sample"
    PRESUMED = "presumed"  # None of it, but the backend's other failures were.


@dataclass(frozen=True)
class NarrowerFit:
    """A precision, narrower than the run's, that accepts the wrong values of a failure."""

    precision: KernelPrecision
    checked: Thoroughness


class ToleranceMode(StrEnum):
    """The values of `--tolerance`."""

    FIXTURE = "fixture"  # Obey the tolerances that the fixture states.
    AUTO = "auto"  # Ignore them, and judge by the rounding bound alone.


@dataclass(frozen=True)
class Arithmetic:
    """The ways in which a backend's arithmetic may depart from IEEE 754."""

    #: Any subnormal input, intermediate value or result may be replaced by zero.
    flushes_subnormals: bool = False
    #: A result that should be NaN or infinite may have any value.
    assumes_finite: bool = False

    @property
    def is_of_a_gpu(self) -> bool:
        """Every GPU may flush, and nothing else may."""
        return self.flushes_subnormals


IEEE_ARITHMETIC = Arithmetic()


@dataclass(frozen=True)
class WorkingPrecision:
    """The float types in which one case is computed."""

    #: The narrowest type in which a correct kernel may hold pixels, weights and sums.
    kernel: str
    #: The narrowest type in which it may hold positions.
    positions: str
    #: The type in which the reference turns coordinates into pixel positions.
    reference_positions: str
    arithmetic: Arithmetic = IEEE_ARITHMETIC
    # Whether a stated precision lets the kernel round more than a kernel usually does on these inputs.
    has_narrow_values: bool = False
    has_narrow_positions: bool = False

    def __str__(self) -> str:
        return f"{self.kernel} values and {self.positions} positions"

    @property
    def is_narrow(self) -> bool:
        return self.has_narrow_values or self.has_narrow_positions


@dataclass(frozen=True)
class Policy:
    tolerance: ToleranceMode = ToleranceMode.FIXTURE
    arithmetic: Arithmetic = IEEE_ARITHMETIC
    precision: str | None = None  # From `--precision`.
    position_precision: str | None = None  # From `--position-precision`.
    #: The two precisions as one value. Making it refuses a type that is not a working precision.
    kernel_precision: KernelPrecision = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "kernel_precision", KernelPrecision(self.precision, self.position_precision))

    def at(self, precision: KernelPrecision) -> "Policy":
        return replace(self, precision=precision.values, position_precision=precision.positions)

    def precision_for(self, info: Info) -> KernelPrecision:
        """Each of the two types is the one that this policy states, or else the one that the backend declares."""
        try:
            return KernelPrecision(self.precision or info.precision, self.position_precision or info.position_precision)
        except GscheckError as error:
            raise GscheckError(f"in what {info.name} declares, {error.cause}", error.hint) from None

    def for_backend(self, info: Info, case: Case) -> "Policy":
        """The policy by which one backend is judged on one case.

        A case with `skipGpu` may exist to test the very things that a GPU is allowed to do. If the user runs it on a
        GPU anyway, it is judged as on a CPU, so that it shows them.
        """
        policy = self.at(self.precision_for(info)) if info.precision or info.position_precision else self
        if not info.gpu or case.skip_gpu:
            return policy
        return replace(policy, arithmetic=Arithmetic(flushes_subnormals=True, assumes_finite=info.webgpu))

    def working_precision(self, *input_dtypes: str) -> WorkingPrecision:
        """The precision of a case whose computed inputs have these types.

        Kernels widen 16-bit and integer inputs to float32. With a mix of float64 and a narrower type, a kernel may
        convert either way, so it is held to float64 only if every input has that type. The reference takes the wider
        choice, which loses nothing. A stated precision replaces the kernel's types, and never the reference's.
        """
        is_float64 = [dtype == "float64" for dtype in input_dtypes]
        usual = "float64" if all(is_float64) else "float32"
        values, positions = self.precision, self.kernel_precision.position_type
        fit_float32 = all(dtype in _HELD_BY_FLOAT32 for dtype in input_dtypes)
        return WorkingPrecision(
            kernel=values or usual,
            positions=positions or usual,
            reference_positions="float64" if any(is_float64) else "float32",
            arithmetic=self.arithmetic,
            has_narrow_values=values is not None and (values != "float32" or not fit_float32),
            has_narrow_positions=positions is not None and (positions != "float32" or any(is_float64)),
        )


DEFAULT_POLICY = Policy()
