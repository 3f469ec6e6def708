"""Helpers with which model families adapt a config to the data and the time budget."""
