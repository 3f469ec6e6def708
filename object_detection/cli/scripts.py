"""What the training and evaluation scripts call, and so users' copies of them."""

from object_detection._src.cli.scripts import legacy_eval, legacy_train, model_main, model_main_tf2

__all__ = ["legacy_eval", "legacy_train", "model_main", "model_main_tf2"]
