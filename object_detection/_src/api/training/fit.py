"""Defines `fit`. TensorFlow is imported when it is called, after its arguments are checked."""

import os

from typing_extensions import Unpack

from object_detection._src.api.datasets.dataset import Data, as_source
from object_detection._src.api.detector import Detector, StrPath, load
from object_detection._src.api.training.notebook_progress import NotebookProgress
from object_detection._src.api.training.options import FitOptions, check_options
from object_detection._src.base.console import console
from object_detection._src.base.notebook import is_notebook
from object_detection._src.base.options import with_options
from object_detection._src.base.runtime import start_tensorflow
from object_detection._src.engine.options import TimeBudget


@with_options(FitOptions)
def fit(
    data: Data, model_dir: StrPath, *, verbose: bool = True, **options: Unpack[FitOptions]
) -> Detector:
    """Trains a detector, or resumes the run that is in `model_dir`.

    Args:
        data: A folder of labelled images, a zip file of one, a `data.yaml`, one annotation file, a
            `Dataset`, or a folder that `object-detection prepare` wrote. It may also be a list of
            these, which need not annotate the same classes. Or it may be the path of a pipeline
            config. A config sets its own model and data, so the options that choose the model or
            read the labels, such as `model` and `format`, are then refused.
        model_dir: The run's folder, for checkpoints, metrics and `report.html`.
        verbose: Whether to show progress and results. If False, only warnings are printed. In a
            notebook, progress is a bar with live curves of the loss and the mAP.
        **options: The options of the `train` command.

    Returns:
        The detector with the run's best weights.

    Raises:
        UserError: For a mistake in an argument or a file, before the first step.
        RunError: If the run fails for a known reason, such as a full disk or a diverging loss.

    Example:
        detector = object_detection.fit("photos", "runs/first", time_budget="10m")
    """
    check_options(options)
    source = as_source(data)
    if verbose and is_notebook():
        options["callbacks"] = [NotebookProgress(), *(options.get("callbacks") or ())]
    with console(verbose=verbose):
        start_tensorflow(own_process=False)
        from object_detection._src.api.training.runs import prepare_and_train

        time_budget = TimeBudget.of(options.get("time_budget"))
        prepare_and_train(source, os.fspath(model_dir), options, time_budget)
        return load(model_dir)
