"""Runs a cluster's evaluator process, which evaluates the chief's checkpoints during training."""

import time

import tensorflow as tf

from object_detection._src.assembly.assemble import assemble
from object_detection._src.assembly.job import Job
from object_detection._src.base.errors import RunError
from object_detection._src.base.findings import Findings
from object_detection._src.config.description import main_settings
from object_detection._src.config.pipeline import Pipeline
from object_detection._src.engine.callbacks.best_checkpoint import BestCheckpoint
from object_detection._src.engine.distributed import coordination, peers
from object_detection._src.engine.distributed.cluster import Cluster
from object_detection._src.engine.evaluation.runs import Evaluation
from object_detection._src.engine.stalls import Watchdog
from object_detection._src.jobs.continuous_eval import load_newest
from object_detection._src.reporting.metrics_log import MetricsLog
from object_detection._src.weights.layout import object_tree
from object_detection._src.weights.locate import prefixes_in
from object_detection._src.weights.restore import newest_readable


def evaluate_for_cluster(
    job: Job, cluster: Cluster, events_dir: str | None, findings: Findings
) -> None:
    """Evaluates each new checkpoint and saves the best one, until the chief finishes training."""
    run = job.run
    assert run is not None
    chief = peers.Peers(cluster.trainers[:1])
    mark = finished_mark(job.pipeline)
    seen = set[str]()
    with (
        run.explaining_file_errors(),
        peers.listening(cluster.evaluator),
        Watchdog() as watchdog,
    ):
        spec = assemble(job, findings, evaluated=newest_readable(prefixes_in(run.checkpoints)))
        run.create()
        run.refuse_foreign_files(trains=True)
        step = tf.Variable(0, dtype=tf.int64)
        best = BestCheckpoint(run, {"model": object_tree(spec.model.layout), "step": step})
        log = MetricsLog(run, events_dir=events_dir, beside_trainer=True)
        evaluate = Evaluation(
            spec.evaluation, log, watchdog, settings=lambda: main_settings(job.pipeline.config)
        )
        while True:
            is_over = coordination.is_training_finished(run, mark)
            problem = chief.problem()
            newest_step = load_newest(run.checkpoints, spec.model, job.pipeline, seen)
            if newest_step:
                step.assign(newest_step)
                result = evaluate(newest_step)
                if result and result.score is not None:
                    best.save_if_best(result.score)
            if is_over:
                log.merge()
                return
            if problem and not coordination.is_training_finished(run, mark):
                raise RunError(problem)
            time.sleep(peers.POLL_SECONDS)


def finished_mark(pipeline: Pipeline) -> str:
    """Returns the text of the marker file that tells the evaluator that training has finished.

    The text is the config's `num_steps` and `num_epochs`. If the user later resumes a finished run
    to train for longer, these numbers change. The old marker file then no longer matches, and does
    not stop the evaluator of the resumed run.
    """
    config = pipeline.config
    return f"{config.train_config.num_steps} {config.train_input_reader.num_epochs}\n"
