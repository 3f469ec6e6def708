"""The hyperparameters that copies of upstream's `model_main.py` pass to `model_lib`."""

from types import SimpleNamespace
from typing import Any

from object_detection._src.base.errors import UserError

_BOOLEANS = {"true": True, "1": True, "false": False, "0": False}


class HParams(SimpleNamespace):
    """Hyperparameter overrides by name, for `config_util.merge_external_params_with_configs`."""

    def values(self) -> dict[str, Any]:
        """Returns the values by name."""
        return dict(vars(self))

    def set_hparam(self, name: str, value: Any) -> None:
        """Sets the override `name`, such as "learning_rate" or "train_config.batch_size"."""
        setattr(self, name, value)

    add_hparam = set_hparam


def create_hparams(hparams_overrides: str | None = None) -> HParams:
    """Returns an `HParams` whose only entry is `load_pretrained`, which is true by default.

    Args:
        hparams_overrides: "load_pretrained=false" to train without the config's
            `fine_tune_checkpoint`.
    """
    hparams = HParams(load_pretrained=True)
    for assignment in filter(str.strip, (hparams_overrides or "").split(",")):
        name, _, text = assignment.partition("=")
        value = _BOOLEANS.get(text.strip().lower())
        if name.strip() != "load_pretrained" or value is None:
            raise UserError(
                f"The argument hparams_overrides has {assignment!r}, but accepts only "
                "load_pretrained=true or load_pretrained=false. Change any other setting in the "
                "pipeline config."
            )
        hparams.load_pretrained = value
    return hparams
