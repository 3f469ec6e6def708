"""Estimates how many FLOPs a training run can afford, to choose a model and its input size."""

from dataclasses import dataclass

from object_detection._src.base.machine import cores, has_avx512
from object_detection._src.base.runtime import has_fast_bfloat16

_USUAL_SECONDS = 600  # For a run without a time budget.
_OVERHEAD_SECONDS = 30  # Starting and saving.
_EFFICIENCY = 0.75  # Our networks' FLOP/s, as a fraction of a large matmul's.
# A large matmul's GFLOP/s on one core, by the CPU's instruction set.
_PLAIN_GFLOPS = 60
_AVX512_GFLOPS = 120
_BFLOAT16_GFLOPS = 200


@dataclass(frozen=True)
class Budget:
    """A training run's time limit and hardware, from which the model's settings are chosen.

    Attributes:
        seconds: The time limit, or None if the run is limited by a number of steps instead.
        has_gpu: Whether the run trains on a GPU.
        measured_gflops: The CPU's speed in GFLOP/s, measured on a large matmul. If it is None, the
            speed is estimated from the CPU's core count and instruction set. It is None for a run
            without a time limit, so that timing noise cannot change the model's settings.
        input_size: The model's input height and width, if the user has chosen them.
        num_evaluation_images: The number of images in one evaluation.
    """

    seconds: float | None = None
    has_gpu: bool = False
    measured_gflops: float | None = None
    input_size: tuple[int, int] | None = None
    num_evaluation_images: int = 0

    @property
    def cpu_gflops(self) -> float:
        """The estimated GFLOP/s that the CPU sustains when it runs this package's models."""
        return _EFFICIENCY * (self.measured_gflops or cores() * _core_gflops())

    @property
    def cpu_gflop(self) -> float:
        """The estimated total GFLOPs (a count, not a rate) that the CPU can do in the run."""
        seconds = max((self.seconds or _USUAL_SECONDS) - _OVERHEAD_SECONDS, 1)
        return seconds * self.cpu_gflops


def _core_gflops() -> float:
    if has_fast_bfloat16():
        return _BFLOAT16_GFLOPS
    if has_avx512():
        return _AVX512_GFLOPS
    return _PLAIN_GFLOPS
