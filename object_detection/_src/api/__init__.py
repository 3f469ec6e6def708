"""The Python front door, which the verbs use too."""
