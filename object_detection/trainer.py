"""Exposes `legacy.trainer` under its original import path, which old scripts still use."""

from object_detection.legacy.trainer import train

__all__ = ["train"]
