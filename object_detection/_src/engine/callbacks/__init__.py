"""The work that a run does between training steps, such as saving and evaluating."""
