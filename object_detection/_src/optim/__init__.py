"""The optimizers' update rules and learning-rate schedules."""
