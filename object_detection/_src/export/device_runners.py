"""Runs a TFLite file in LiteRT, or an ONNX file in ONNX Runtime."""

import abc
import io
import zipfile
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from object_detection._src.base import files
from object_detection._src.base.errors import UserError
from object_detection._src.base.machine import cores
from object_detection._src.base.runtime import optional_module, stderr_held_back
from object_detection._src.config.settings import chosen
from object_detection._src.export import card as cards
from object_detection._src.export.one_stage import HALF_RANGE
from object_detection._src.export.runners import Runner, from_serving
from object_detection._src.export.tflite_graphs import OP
from object_detection._src.pipeline.resizer_builder import build_resizer
from object_detection._src.pipeline.resizers import FixedShape, Resizer


class _FixedSizeRunner(Runner):
    """Resizes outside the graph, and maps the boxes back from the padded image."""

    _resizer: Resizer

    def _detect(self, image: NDArray[np.uint8]) -> tuple[Any, Any, Any, Any]:
        resized, true_size, _ = self._resizer(image)
        boxes, scores, classes = self._run(resized.numpy()[np.newaxis])
        extent = (true_size.numpy() / resized.shape[:2]).astype(np.float32)
        return boxes / np.tile(extent, 2), scores, classes, None

    @abc.abstractmethod
    def _run(self, pixels: NDArray[np.float32]) -> tuple[Any, ...]: ...

    def _use(self, card: cards.Card) -> None:
        assert card.pipeline is not None
        _, model = chosen(card.pipeline.config.model, "model")
        self.card = card
        self._resizer = build_resizer(model.image_resizer)


class TfliteRunner(_FixedSizeRunner):
    def __init__(self, path: str, beside: Callable[[], cards.Card]) -> None:
        """`beside` is for a file that carries no card, as those made with upstream's scripts."""
        litert, content = optional_module("ai_edge_litert.interpreter", "tflite"), files.read(path)
        threads = 1 if OP.encode() in content else cores()  # On more, that op loses a class.
        try:
            with stderr_held_back():
                self._interpreter = litert.Interpreter(model_content=content, num_threads=threads)
                self._interpreter.allocate_tensors()
        except (ValueError, RuntimeError) as error:
            raise UserError(
                f"{path} is no whole TFLite model ({error}). Export it again."
            ) from None
        self._input, outputs = (
            self._interpreter.get_input_details()[0],
            self._interpreter.get_output_details(),
        )
        if len(outputs) != 4 or len(self._input["shape"]) != 4:
            raise UserError(f"{path} is no detector with boxes, classes, scores and their count.")
        if outputs[0]["name"].startswith("StatefulPartitionedCall"):
            outputs.sort(key=lambda output: output["name"])
            outputs = [outputs[index] for index in (3, 2, 1, 0)]
        self._outputs = [output["index"] for output in outputs]
        self.is_ours = zipfile.is_zipfile(io.BytesIO(content)) and (
            cards.KEY in (attached := zipfile.ZipFile(io.BytesIO(content))).namelist()
        )
        if self.is_ours:
            self._use(cards.Card.from_json(attached.read(cards.KEY), path))
        else:
            self.card, self._resizer = beside(), FixedShape(*self._input["shape"][1:3].tolist())

    def _run(self, pixels: NDArray[np.float32]) -> tuple[Any, ...]:
        dtype = self._input["dtype"]
        if dtype == np.float32:
            pixels = pixels / HALF_RANGE - 1
        else:
            pixels = pixels.round() + np.iinfo(dtype).min
        self._interpreter.set_tensor(self._input["index"], pixels.astype(dtype))
        self._interpreter.invoke()
        *found, count = map(self._interpreter.get_tensor, self._outputs)
        boxes, classes, scores = (values[0, : int(count.item())] for values in found)
        return boxes, scores, classes


class OnnxRunner(_FixedSizeRunner):
    def __init__(self, path: str) -> None:
        runtime = optional_module("onnxruntime", "onnx")
        options = runtime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = cores(), 4
        try:
            self._session = runtime.InferenceSession(
                files.read(path), options, providers=["CPUExecutionProvider"]
            )
        except Exception as error:  # Its errors share no other base.
            detail = str(error)[:200]
            raise UserError(f"{path} is no whole ONNX model ({detail}). Export it again.") from None
        about = self._session.get_modelmeta().custom_metadata_map.get(cards.KEY)
        if about is None:
            raise UserError(f"{path} was not written by `export`, so its outputs are unknown.")
        self._use(cards.Card.from_json(about, path))

    def _run(self, pixels: NDArray[np.float32]) -> tuple[Any, ...]:
        names = [output.name for output in self._session.get_outputs()]
        values = self._session.run(names, {"image": pixels / HALF_RANGE - 1})
        return from_serving(dict(zip(names, values, strict=True)))[:3]
