"""How much computing a run may take, for the models that size themselves to it."""

from dataclasses import dataclass

from object_detection._src.base.machine import cores, has_avx512
from object_detection._src.base.runtime import has_fast_bfloat16

_USUAL_SECONDS = 600  # For a run without a time budget.
_OVERHEAD_SECONDS = 30  # Starting and saving.
_EFFICIENCY = 0.75  # What our networks reach of a large matrix product's speed.
# That product's GFLOP/s on one core, by the processor's instructions.
_PLAIN_GFLOPS = 60
_AVX512_GFLOPS = 120
_BFLOAT16_GFLOPS = 200


@dataclass(frozen=True)
class Budget:
    """The time and the device that a run has, and the demands on them that are already fixed.

    Attributes:
        seconds: The time budget, or None for a run of a number of steps.
        has_gpu: Whether the run trains on a GPU.
        measured_gflops: The processor's speed in a large matrix product. A run without a time
            budget leaves it out and goes by the type of processor, so that the same command always
            gives the same model.
        input_size: The model's input height and width, if the user has chosen them.
        num_evaluation_images: The images in one evaluation.
    """

    seconds: float | None = None
    has_gpu: bool = False
    measured_gflops: float | None = None
    input_size: tuple[int, int] | None = None
    num_evaluation_images: int = 0

    @property
    def cpu_gflops(self) -> float:
        """The GFLOP/s that the processor sustains in our networks."""
        return _EFFICIENCY * (self.measured_gflops or cores() * _core_gflops())

    @property
    def cpu_gflop(self) -> float:
        """An estimate of the arithmetic that the processor can do within the budget."""
        seconds = max((self.seconds or _USUAL_SECONDS) - _OVERHEAD_SECONDS, 1)
        return seconds * self.cpu_gflops


def _core_gflops() -> float:
    if has_fast_bfloat16():
        return _BFLOAT16_GFLOPS
    if has_avx512():
        return _AVX512_GFLOPS
    return _PLAIN_GFLOPS
