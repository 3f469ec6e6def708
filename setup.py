"""Cloud platforms build with `python setup.py sdist`. The other settings are in pyproject.toml."""

import runpy

from setuptools import setup

setup(install_requires=runpy.run_path("object_detection/cli/requirements.py")["requirements"]())
