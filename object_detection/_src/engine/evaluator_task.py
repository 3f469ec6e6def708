"""A cluster's evaluator: it follows the chief's checkpoints, and ends with the job."""

import contextlib
import time

import tensorflow as tf

from object_detection._src.base.errors import RunError
from object_detection._src.base.findings import Findings
from object_detection._src.checks.checks import check
from object_detection._src.checks.job import Job
from object_detection._src.engine import peers, run_folder, teamwork
from object_detection._src.engine.best import Best
from object_detection._src.engine.cluster import Cluster
from object_detection._src.engine.evaluation import Evaluation
from object_detection._src.engine.follower import load_newest
from object_detection._src.engine.stalls import StallWatch
from object_detection._src.reporting.metrics_log import MetricsLog
from object_detection._src.weights.layout import object_tree


def evaluate_for_cluster(
    job: Job, cluster: Cluster, events_dir: str | None, findings: Findings
) -> None:
    folder = job.model_dir
    assert folder is not None
    chief, seen = peers.Peers(cluster.trainers[:1]), set[str]()
    with (
        run_folder.explaining_file_errors(folder),
        peers.answering(cluster.evaluator),
        StallWatch() as watch,
    ):
        plan = check(job, findings)
        run_folder.make_run_folder(folder)
        run_folder.refuse_foreign_files(folder, run_folder.TRAINING_FILES)
        step = tf.Variable(0, dtype=tf.int64)
        best = Best(folder, {"model": object_tree(plan.model.layout), "step": step})
        with contextlib.closing(MetricsLog(folder, events_dir=events_dir, aside=True)) as log:
            evaluate = Evaluation(plan, log, watch)
            while True:
                is_over = teamwork.is_handed_over(folder, job.pipeline)
                problem = chief.problem()
                if newest := load_newest(folder, plan, seen):
                    step.assign(newest)
                    if (score := evaluate(newest)) is not None:
                        best.offer(score)
                if is_over:
                    log.merge()
                    return
                if problem and not teamwork.is_handed_over(folder, job.pipeline):
                    raise RunError(problem)
                time.sleep(peers.POLL_SECONDS)
