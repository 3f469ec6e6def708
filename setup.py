"""Cloud platforms build with `python setup.py sdist`. The settings are in pyproject.toml."""

from setuptools import setup

setup()
