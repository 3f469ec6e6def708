"""Our trainer, made to print a line after every step instead of by the clock."""

import sys

from object_detection.cli.scripts import model_main
from object_detection.reporting import progress

config, model_dir, steps = sys.argv[1:]
progress.LOG_SECONDS = 0
flags = {"pipeline_config_path": config, "model_dir": model_dir, "num_train_steps": steps}
sys.exit(model_main([f"--{name}={value}" for name, value in flags.items()]))
