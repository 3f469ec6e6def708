"""Runs a job from its config: training, evaluation only, or a cluster's evaluator."""
