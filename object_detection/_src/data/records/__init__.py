"""Writes and reads TFRecord files of labelled images."""
