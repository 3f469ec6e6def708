"""Works out how much of a time budget a resumed run has left."""

import dataclasses

from object_detection._src.artifacts.pipeline_files import read_pipeline
from object_detection._src.artifacts.run_folder import RunFolder
from object_detection._src.base.errors import UserError
from object_detection._src.base.findings import Findings
from object_detection._src.base.progress import duration
from object_detection._src.base.wording import counted, flag
from object_detection._src.config.pipeline import Pipeline
from object_detection._src.config.run_length import peak_rate, set_peak_rate
from object_detection._src.engine.callbacks.time_budget import BUDGET_KEY, FIRST_FIT_STEP
from object_detection._src.engine.options import TimeBudget
from object_detection._src.reporting.history import read_metrics, training_seconds
from object_detection._src.weights.locate import prefixes_in
from object_detection._src.weights.reader import Checkpoint


def remaining_budget(
    budget: TimeBudget, run: RunFolder, pipeline: Pipeline, findings: Findings
) -> TimeBudget | None:
    """Returns the time budget for this process, allowing for time that the run already spent.

    For a resumed run, this also copies the number of steps and the learning-rate schedule from the
    run's saved config into `pipeline`. The peak learning rate of `pipeline` is not changed.

    Returns:
        One of three values. If the run is new or has done only a few steps, `budget` is returned
        unchanged. If `budget` is larger than the run's previous budget, the result is a copy whose
        `spent` is the time already used. Otherwise the result is None, and the run keeps its saved
        schedule and its saved `stored_views` (the number of cached augmented versions of each
        image).
    """
    try:
        prefixes = prefixes_in(run.checkpoints)
        if not prefixes:
            return budget
        step = Checkpoint(prefixes[-1]).step
        if step < FIRST_FIT_STEP:
            return budget
        stored = read_pipeline(run.config, Findings()).config.train_config
    except UserError:
        return budget
    current = pipeline.config.train_config
    rate = peak_rate(current)
    current.num_steps = stored.num_steps
    current.optimizer.CopyFrom(stored.optimizer)
    if rate:
        set_peak_rate(current, rate)
    earlier_budget = fitted_budget(run)
    if earlier_budget:
        share_done = min(step / (current.num_steps or step), 1)
        spent = earlier_budget * share_done
    else:  # A run that had no budget is charged the time that its steps took.
        spent = training_seconds(run)
        earlier_budget = spent
    if budget.seconds <= earlier_budget:
        if current.stored_views and stored.stored_views:
            current.stored_views = stored.stored_views  # The budget may have allowed fewer.
        steps = counted(current.num_steps, "step")
        findings.note(
            f"The resumed run keeps its planned length of {steps}. To extend the run, raise "
            f"{flag('time_budget')}"
        )
        return None
    findings.note(
        f"The run has used {duration(spent)} of its time budget, and resumes for the remaining time"
    )
    return dataclasses.replace(budget, spent=spent)


def fitted_budget(run: RunFolder) -> float | None:
    """Returns the time budget, in seconds, that the run last trained with, or None without one.

    The value is read from the last training entry in the run's `metrics.jsonl`.
    """
    lines = [line for line in read_metrics(run) if line["split"] == "train"]
    if not lines:
        return None
    return lines[-1].get(BUDGET_KEY)
