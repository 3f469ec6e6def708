"""Implements the public Python API (`fit`, `load`, `compare`), which the command line also uses."""
