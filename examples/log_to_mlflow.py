"""Trains a detector, and logs its settings, losses and metrics to a local MLflow store.

pip install mlflow
python log_to_mlflow.py photos runs/first --steps 1000
mlflow ui --backend-store-uri sqlite:///mlflow.db
"""

import argparse
import os

os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")  # Read when mlflow is imported.

import mlflow

import object_detection


class LogToMlflow(object_detection.Callback):
    """Logs a training run as an MLflow run. A resumed run becomes a further MLflow run."""

    def on_start(self, run):
        mlflow.start_run(run_name=run.folder, nested=True)  # A child of any active run.
        mlflow.log_params(run.settings)

    def on_step(self, run, result):
        if result.step % 20 == 0 or result.is_last:  # A write to the store takes milliseconds.
            values = {"loss": result.loss, "learning_rate": result.learning_rate}
            mlflow.log_metrics(values, step=result.step)

    def on_evaluation(self, run, result):
        values = {
            f"val_{name}": value
            for name, value in result.metrics.items()
            # MLflow refuses some characters of long names. -1 means that no object applies.
            if "/" not in name and value >= 0
        }
        mlflow.log_metrics(values, step=result.step)

    def on_end(self, run, error):
        if error is None:
            mlflow.end_run("FINISHED")
        elif isinstance(error, KeyboardInterrupt):
            mlflow.end_run("KILLED")
        else:
            mlflow.end_run("FAILED")


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("data")
    parser.add_argument("model_dir")
    parser.add_argument("--steps", type=int, default=1000)
    given = parser.parse_args()

    mlflow.set_tracking_uri("sqlite:///mlflow.db")
    object_detection.fit(
        given.data,
        given.model_dir,
        num_steps=given.steps,
        eval_every_n=max(given.steps // 5, 1),
        callbacks=[LogToMlflow()],
    )
