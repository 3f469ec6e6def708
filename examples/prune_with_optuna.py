"""Searches for the best learning rate with Optuna, which ends unpromising trials early.

pip install optuna
python prune_with_optuna.py photos runs/search --trials 10 --steps 1000
"""

import argparse
import os

import optuna

import object_detection


class Prune(object_detection.Callback):
    """Reports each evaluation to Optuna, and ends the trial if its pruner says so."""

    def __init__(self, trial):
        self.trial = trial

    def on_evaluation(self, run, result):
        self.trial.report(result.metrics["mAP"], result.step)
        if self.trial.should_prune():
            raise optuna.TrialPruned


def search(data, folder, trials, steps):
    """Runs the trials, each in its own subfolder of `folder`, and returns the study."""

    def objective(trial):
        detector = object_detection.fit(
            data,
            os.path.join(folder, str(trial.number)),
            learning_rate=trial.suggest_float("learning_rate", 1e-4, 1e-2, log=True),
            num_steps=steps,
            eval_every_n=max(steps // 5, 1),
            callbacks=[Prune(trial)],
            verbose=False,
        )
        return max(row["mAP"] for row in detector.history if "mAP" in row)

    pruner = optuna.pruners.MedianPruner(n_startup_trials=2)
    study = optuna.create_study(direction="maximize", pruner=pruner)
    # A rate at which the loss diverges fails only its own trial.
    study.optimize(objective, n_trials=trials, catch=object_detection.RunError)
    return study


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("data")
    parser.add_argument("folder", help="a new folder for the trials' runs")
    parser.add_argument("--trials", type=int, default=10)
    parser.add_argument("--steps", type=int, default=1000)
    given = parser.parse_args()
    if os.path.exists(given.folder):  # A trial would resume an earlier search's run.
        parser.error(f"{given.folder} exists. Give a new folder.")

    best = search(given.data, given.folder, given.trials, given.steps).best_trial
    print(f"Trial {best.number} is the best: mAP {best.value:.3f} with {best.params}")
