"""The process-wide settings that belong to the user's program. It imports nothing else."""

import logging
import os
import signal
import warnings


def host_state():
    loggers = {"": logging.root} | logging.root.manager.loggerDict
    settings = {
        name: (logger.level, logger.propagate, list(logger.handlers), list(logger.filters))
        for name, logger in loggers.items()
        if isinstance(logger, logging.Logger)
    }
    return {
        "loggers": {name: each for name, each in settings.items() if each != (0, True, [], [])},
        "warning filters": list(warnings.filters),
        "signal handlers": {number: signal.getsignal(number) for number in signal.valid_signals()},
        "environment": dict(os.environ),
    }
