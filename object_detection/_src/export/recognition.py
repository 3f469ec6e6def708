"""Recognizes our exports by their content, so that exporting again may replace them.

This is for TFLite and ONNX files, which get no marker beside them, and for folders without one,
as 0.2.0 wrote them.
"""

import os
import re

from google.protobuf import text_format

from object_detection._src.base import files
from object_detection._src.base.errors import UserError
from object_detection._src.config import card
from object_detection._src.export.formats import format_of
from object_detection._src.export.saved_models import CARD, FROZEN_GRAPH
from object_detection.protos.pipeline_pb2 import TrainEvalPipelineConfig

_GRAPHS = (FROZEN_GRAPH, "inference_graph.pbtxt", "tflite_graph.pb", "tflite_graph.pbtxt")
_FOLDED = re.compile(rb"_\d+/folded")  # How `freeze` names what it has precomputed.


def is_device_file(path: str) -> bool:
    """An empty file counts too: programs reserve a temporary name with one."""
    if not files.size(path):
        return True
    form = format_of("", files.read(path, 16))
    return form is not None and form.reader().has_card(files.read(path))


def is_part_of_export(path: str) -> bool:
    """Takes any file of a SavedModel, or of a folder that one of upstream's scripts writes."""
    folder, name = os.path.split(files.absolute(path))
    if name in _GRAPHS:
        return bool(_FOLDED.search(files.read(path)))
    parent = os.path.dirname(folder)
    if name in ("saved_model.pb", "fingerprint.pb"):
        return _is_our_saved_model(folder)
    if name == card.KEY or name.startswith("variables."):
        return _is_our_saved_model(parent)
    if os.path.basename(folder) == "checkpoint" and name.startswith(("checkpoint", "ckpt-0.")):
        return _has_exported_config(parent)
    is_listed = name in ("pipeline.config", "checkpoint") or name.startswith("model.ckpt.")
    return is_listed and _has_exported_config(folder)


def _is_our_saved_model(folder: str) -> bool:
    graph = files.join(folder, "saved_model.pb")
    return files.exists(graph) and bool(_FOLDED.search(files.read(graph)))


def _has_exported_config(folder: str) -> bool:
    """Whether the folder's config is, to the letter, the one that its SavedModel was made from."""
    saved_model, config = files.join(folder, "saved_model"), TrainEvalPipelineConfig()
    try:
        text = files.read(files.join(folder, "pipeline.config")).decode()
        made_from = card.ModelCard.from_json(files.read(files.join(saved_model, CARD)), saved_model)
        text_format.Parse(text, config)
    except (OSError, UnicodeDecodeError, UserError, text_format.ParseError):
        return False
    assert made_from.pipeline is not None
    is_unedited = text == text_format.MessageToString(config, as_utf8=True)
    return is_unedited and config.model == made_from.pipeline.config.model
