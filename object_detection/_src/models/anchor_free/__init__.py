"""The anchor-free detector: a one-stage detector that predicts one box per feature map cell."""
