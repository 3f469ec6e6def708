"""How much computing a run may take, for the presets that size themselves to it."""

from dataclasses import dataclass

from object_detection._src.base.machine import cores, has_avx512

_USUAL_SECONDS = 600  # For a run without a time budget.
_OVERHEAD_SECONDS = 40  # Starting, evaluating and saving.
_CORE_GFLOPS, _AVX512_CORE_GFLOPS = 45, 90  # What a core sustains in our networks.


@dataclass(frozen=True)
class Budget:
    """The time and the device that a run has."""

    seconds: float | None
    has_gpu: bool

    @property
    def cpu_gflop(self) -> float:
        """An estimate of the arithmetic that the processor can do in that time."""
        seconds = max((self.seconds or _USUAL_SECONDS) - _OVERHEAD_SECONDS, 1)
        return seconds * cores() * (_AVX512_CORE_GFLOPS if has_avx512() else _CORE_GFLOPS)
