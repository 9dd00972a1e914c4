"""How a run is to go."""

from dataclasses import dataclass

from gscheck.blocks import usable_cores


def default_jobs() -> int:
    """A job keeps two cores busy, one with the backend and one with the reference."""
    return max(1, min(usable_cores() // 2, 4))


@dataclass(frozen=True)
class Settings:
    auto_tolerance: bool = False
    run_skipped: frozenset[str] = frozenset()
    timeout: float = 60.0
    strict: bool = False
    op: str | None = None
    jobs: int = 1
