"""The Python front door, which the verbs use too."""

from object_detection._src.base.runtime import start_tensorflow

start_tensorflow(own_process=False)  # Its settings count only if they are made before the import.
