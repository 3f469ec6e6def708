"""Defines `load` and `Detector`, the public interface to a trained model in any stored format."""

import functools
import logging
import os
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, overload

from typing_extensions import Unpack

from object_detection._src.api.history import history_of
from object_detection._src.api.predicting import streaming
from object_detection._src.api.predicting.class_choice import class_ids, parse_classes
from object_detection._src.api.predicting.file_options import FileOptions
from object_detection._src.api.predicting.input_files import Paths
from object_detection._src.api.predicting.predictor import PredictOptions, Predictor
from object_detection._src.api.predicting.selection import MinScore, select_for
from object_detection._src.api.predicting.streaming import StreamOptions
from object_detection._src.api.predicting.tracking import Tracks
from object_detection._src.artifacts.card import ModelCard
from object_detection._src.artifacts.run_folder import RunFolder
from object_detection._src.base.console import console
from object_detection._src.base.errors import UserError
from object_detection._src.base.findings import Findings
from object_detection._src.base.options import with_options
from object_detection._src.data.ingest.reading_options import ReadingOptions
from object_detection._src.export.formats import ExportOptions, FormatOptions
from object_detection._src.inference import video
from object_detection._src.inference.default_thresholds import thresholds_of
from object_detection._src.inference.detections import Detections
from object_detection._src.inference.detections_list import DetectionsList
from object_detection._src.inference.execution import DEFAULT_EXECUTION, Execution, ExecutionOptions
from object_detection._src.inference.image_files import Channels, ImageLike, path_in, read_image
from object_detection._src.inference.runner import Runner
from object_detection._src.inference.sources import Frame, Source
from object_detection._src.loading.fingerprint import ModelFingerprint
from object_detection._src.loading.opening import open_model
from object_detection._src.structures.tiles import checked_tile
from object_detection._src.zoo.configs import takes_words

if TYPE_CHECKING:
    from object_detection._src.api.datasets.dataset import Data
    from object_detection._src.api.predicting.file_prediction import PredictedFiles
    from object_detection._src.api.predicting.labelling import LabelledFiles

logger = logging.getLogger(__name__)

StrPath = str | os.PathLike[str]


@with_options(ExecutionOptions)
def load(
    model: StrPath,
    *,
    classes: str | Sequence[str] | None = None,
    tile: int | None = None,
    verbose: bool = True,
    **options: Unpack[ExecutionOptions],
) -> "Detector":
    """Loads a trained model, and returns it as a `Detector`.

    Args:
        model: A run's folder (its best checkpoint is used), a checkpoint's prefix, an unpacked
            model-zoo download, a SavedModel, a .pb, .tflite or .onnx file, or a name that
            `object-detection models` lists, which is downloaded on first use. The .tflite and .onnx
            files run without TensorFlow.
        classes: Class names, as a list or as one comma-separated text. For the open-vocabulary
            model "owlvit-base", they are any words that describe the objects to detect. For other
            models, they select which of the model's classes to predict.
        tile: The side, in pixels, of the overlapping tiles that images are cut into for prediction
            and evaluation, or 0 for whole images. The default is the tile size that the model was
            trained with.
        verbose: Whether to print progress. If False, only warnings are printed.
        **options: Settings for running the model, such as its device and batch size.

    Example:
        detector = object_detection.load("runs/first")
        detector = object_detection.load("owlvit-base", classes=["raccoon", "bin"])
    """
    findings = Findings()
    path = os.fspath(model)
    if tile is not None:
        tile = checked_tile(tile)
    words = None
    if classes is not None:
        words = parse_classes(classes)
    execution = Execution.from_options(options)
    with console(verbose=verbose):
        runner = open_model(path, findings, words, execution)
        findings.report()
    wanted_ids = None
    if words is not None and not takes_words(path):
        wanted_ids = class_ids(words, runner.card, path)
    return Detector(runner, path, wanted_ids, tile, execution)


class Detector:
    """A trained model that can predict, be evaluated and be exported. `load` and `fit` return one.

    Several threads may predict with the same detector at once.
    """

    def __init__(
        self,
        runner: Runner,
        path: str,
        class_ids: list[int] | None = None,
        tile: int | None = None,
        execution: Execution = DEFAULT_EXECUTION,
    ) -> None:
        self._runner = runner
        self._path = path
        self._fingerprint = ModelFingerprint(runner, path, execution)
        self._class_ids = class_ids
        self._tile = runner.card.tile_size if tile is None else tile

    def __repr__(self) -> str:
        return f"Detector({self._path!r})"

    @property
    def names(self) -> dict[int, str]:
        """The class names by label-map id. The dict is empty if the model has no label map."""
        return dict(self._runner.card.names)

    @property
    def history(self) -> list[dict[str, float]]:
        """The training run's learning curves, as a list with one dict for each logged step.

        Each dict has `step`, `epoch`, `loss` and `learning_rate`. For an evaluated step, it has
        `val_loss` and the main metrics, such as `mAP` and `mAP50`. If the run was resumed, the list
        includes the steps from before the interruption. The list is empty unless the model was
        loaded from a run's folder.

        Example:
            pandas.DataFrame(detector.history).set_index("epoch")["mAP50"].dropna().plot()
        """
        run = RunFolder.of_weights(self._path)
        if run is None:
            return []
        return history_of(run)

    @property
    def best_threshold(self) -> float | None:
        """The score threshold with the highest F1 in evaluation during training, or None."""
        return self._runner.card.best_threshold

    @property
    def best_thresholds(self) -> dict[str, float]:
        """The threshold that `min_score="best"` uses for each class, by name.

        A class uses the overall `best_threshold`, unless the evaluation had enough objects of that
        class to show that a different threshold is better. Empty if `best_threshold` is None.
        """
        return self._runner.card.best_thresholds_by_name()

    @functools.cached_property
    def default_threshold(self) -> float:
        """The `min_score` that `predict` and `stream` use by default."""
        return thresholds_of(self._runner.card).min_score

    @overload
    def predict(
        self,
        image: ImageLike,
        min_score: MinScore | None = ...,
        *,
        channels: Channels = ...,
        **options: Unpack[PredictOptions],
    ) -> Detections: ...
    @overload
    def predict(
        self,
        image: list[ImageLike],
        min_score: MinScore | None = ...,
        *,
        channels: Channels = ...,
        **options: Unpack[PredictOptions],
    ) -> list[Detections]: ...
    @with_options(PredictOptions)
    def predict(
        self,
        image: ImageLike | list[ImageLike],
        min_score: MinScore | None = None,
        *,
        channels: Channels = "rgb",
        **options: Unpack[PredictOptions],
    ) -> Detections | list[Detections]:
        """Detects the objects in an image, or in each image of a list.

        Args:
            image: A path, an image file's bytes, an open file, a PIL image, or a uint8 array [H, W,
                3], of any size. Or a list of these.
            min_score: The lowest score to keep, from 0 to 1, or "best" for `best_thresholds`, or a
                dict such as `{"cat": 0.6, None: 0.4}`, in which None stands for all other classes.
                By default `default_threshold`.
            channels: The channel order of an array: "rgb", or "bgr" as in OpenCV.
            **options: The class filter, the NMS settings and the tile size.

        Returns:
            `Detections`, or a list of `Detections` for a list of images. A notebook displays
            either as pictures.

        Example:
            found = detector.predict("photo.jpg", min_score=0.5)
            print(found.names, found.xyxy)
        """
        predictor = self._predictor(min_score, options)

        def read_frame(each: ImageLike) -> Frame:
            path = path_in(each)
            if path and video.is_video(path):
                raise UserError(
                    f"{path} is a video, and `predict` takes images. Use `Detector.stream`."
                )
            return Frame(read_image(each, channels=channels), path)

        if isinstance(image, list | tuple):
            return DetectionsList(predictor.each(map(read_frame, image)))
        return predictor(read_frame(image))

    @with_options(StreamOptions)
    def stream(
        self,
        source: Source,
        min_score: MinScore | None = None,
        *,
        channels: Channels = "rgb",
        **options: Unpack[StreamOptions],
    ) -> Iterator[Detections]:
        """Detects the objects in a series of images or video frames, loading one at a time.

        Args:
            source: A folder, a pattern such as "cam/*.jpg", a video, a camera's number from 0, or
                any iterable of the images that `predict` takes. In a folder or a pattern, a file
                that cannot be read is reported and skipped.
            min_score: The lowest score to keep, as in `predict`.
            channels: "rgb" or "bgr". It applies only to arrays.
            **options: The class filter, the NMS settings, the tile size and the frame stride.

        Returns:
            An iterator of `Detections`, whose `path`, `frame` and `time` identify the image.

        Example:
            for found in detector.stream("clip.mp4", classes=["person"]):
                print(found.frame, len(found))
        """
        return streaming.stream(self._predictor(min_score, options), source, channels, options)

    @with_options(StreamOptions)
    def track(
        self,
        source: Source,
        min_score: MinScore | None = None,
        *,
        channels: Channels = "rgb",
        **options: Unpack[StreamOptions],
    ) -> Tracks:
        """Follows objects through a video, gives each an id, and counts them by class.

        This needs the `track` extra.

        Args:
            source: A video, a camera's number from 0, a folder or a pattern of frames, or any
                iterable of the images that `predict` takes, in order of time.
            min_score: The score that an object needs to start a track, as in `predict`. An existing
                track continues as long as the object scores at least a third of this value.
            channels: "rgb" or "bgr". It applies only to arrays.
            **options: The class filter, the NMS settings, the tile size and the frame stride.

        Returns:
            An iterator of each frame's `Detections`, with `track_ids`. Its `counts` property has
            the number of objects of each class so far.

        Example:
            tracks = detector.track("clip.mp4", classes=["person"])
            for found in tracks:
                print(found.time, found.track_ids)
            print(tracks.counts)
        """
        return streaming.track(self._predictor(min_score, options), source, channels, options)

    @with_options(FileOptions)
    def predict_files(
        self,
        source: Paths,
        out: StrPath,
        min_score: MinScore | None = None,
        *,
        overwrite: bool = False,
        verbose: bool = True,
        **options: Unpack[FileOptions],
    ) -> "PredictedFiles":
        """Detects the objects in image and video files, and writes the results to a folder.

        By default, the results are `predictions.json` and a copy of each file with its detections
        drawn. A call that was interrupted resumes when it is repeated.

        Args:
            source: An image, a video, a folder or a pattern such as "cam/*.jpg", or a list of
                these. Among several files, any that cannot be read is reported and skipped.
            out: The output folder.
            min_score: The lowest score to keep, as in `predict`.
            overwrite: Whether to replace any conflicting file in `out`, except an input. By default
                only unedited files that this package wrote earlier are replaced.
            verbose: Whether to print progress and results. If False, only warnings are printed.
            **options: The options of `stream`, plus options for tracking and for the output files.

        Returns:
            The paths that were written, and the number of detections of each class.

        Example:
            written = detector.predict_files("photos", "found")
            print(written.class_counts, written.predictions)
        """
        # Imported here, so that a program that only predicts starts faster.
        from object_detection._src.api.predicting.file_prediction import predict_files

        predictor = self._predictor(min_score, options)
        with console(verbose=verbose):
            return predict_files(
                predictor,
                source,
                os.fspath(out),
                options,
                model_digest=self._fingerprint.digest,
                overwrite=overwrite,
            )

    @with_options(PredictOptions)
    def label(
        self,
        source: Paths,
        out: StrPath,
        min_score: MinScore | None = None,
        *,
        format: str = "coco",
        overwrite: bool = False,
        verbose: bool = True,
        **options: Unpack[PredictOptions],
    ) -> "LabelledFiles":
        """Labels image files with the model's detections, and writes them as a data set.

        An image with a borderline detection goes to the subfolder `unsure`, for review.

        Args:
            source: An image, a folder or a pattern such as "cam/*.jpg", or a list of these.
            out: The data set's folder, which must be new or empty unless `overwrite` is set.
            min_score: The lowest score of a label, in any form that `predict` takes. The default
                depends on the model, and is 0.5 for most.
            format: The label format: "coco", "yolo" or "voc".
            overwrite: Whether to replace labels that are already in `out`.
            verbose: Whether to print progress and results. If False, only warnings are printed.
            **options: The class filter, the NMS settings and the tile size.

        Returns:
            The data set's folder, the number of labels of each class, and the images to review.

        Example:
            labelled = detector.label("photos", "labelled", format="yolo")
            object_detection.fit(labelled.folder, "runs/second")
        """
        # Imported here, so that a program that only predicts starts faster.
        from object_detection._src.api.predicting.labelling import label

        predictor = self._predictor(min_score, options)
        with console(verbose=verbose):
            return label(
                predictor, source, os.fspath(out), format, min_score=min_score, overwrite=overwrite
            )

    @with_options(ReadingOptions)
    def evaluate(
        self,
        data: "Data | None" = None,
        *,
        eval_split: str | None = None,
        out: StrPath | None = None,
        overwrite: bool = False,
        verbose: bool = True,
        **reading: Unpack[ReadingOptions],
    ) -> dict[str, float]:
        """Evaluates the model on labelled images, and prints and returns the metrics.

        Args:
            data: Labelled images in any form that `fit` takes, or TFRecords. It may also be a
                config or a run folder, whose evaluation TFRecords are then used. The default is the
                evaluation TFRecords in the model's own config. If `data` is the data set that the
                model was trained on, the options for reading labels default to their values in
                training.
            eval_split: The split of `data` to evaluate on. By default the validation split, else
                the test split, else all of `data`. Images that the model was trained on are left
                out, unless `eval_split` is "train" or "all".
            out: A folder to write `report.html` and `metrics.json` to.
            overwrite: Whether to replace any conflicting file in `out`. By default only an earlier
                report is replaced.
            verbose: Whether to print progress and results. If False, only warnings are printed.
            **reading: The options for reading labelled images.

        Returns:
            A dict from metric name to value. The main metrics have short names: `mAP`, `mAP50`,
            `mAP75`, `mask_mAP`, `keypoint_mAP`, and `AP/cat` for a class "cat". `best_threshold` is
            the `min_score` with the highest F1, and `precision`, `recall` and `f1` are the values
            at that threshold. A class "cat" with a better threshold of its own has
            `best_threshold/cat`. Every metric is also under its long name, such as the TensorFlow
            Object Detection API's `DetectionBoxes_Precision/mAP`. Values are from 0 to 1, or -1 if
            the data has no objects that the metric applies to.

        Example:
            detector.evaluate("held_out")["mAP50"]
        """
        # Imported here, so that a program that only predicts starts faster.
        from object_detection._src.api.datasets.dataset import as_source
        from object_detection._src.api.evaluation.evaluate import evaluate

        with console(verbose=verbose):
            if "classes" not in reading:
                self._warn_class_filter_ignored("evaluated")
            source = None
            if data is not None:
                source = as_source(data)
            if out is not None:
                out = os.fspath(out)
            return evaluate(
                self._runner,
                self._path,
                source,
                split=eval_split,
                tile=self._tile,
                out=out,
                reading=reading,
                overwrite=overwrite,
            )

    @with_options(FormatOptions)
    def export(
        self,
        format: str,
        out: StrPath,
        quantize: str | None = None,
        data: StrPath | None = None,
        *,
        nms: bool = True,
        overwrite: bool = False,
        verbose: bool = True,
        **options: Unpack[FormatOptions],
    ) -> str:
        """Exports the model for another runtime, and verifies the export against the checkpoint.

        Args:
            format: "saved_model", "tflite" or "onnx".
            out: The output folder, or the path of the file.
            quantize: The quantization of an ONNX or TFLite file: "float16", "int8", or None for no
                quantization. TFLite also has "uint8", for an 8-bit model whose input is uint8
                pixels.
            data: TFRecords or a folder of images, for calibrating 8-bit quantization. By default
                the training records.
            nms: If False, a TFLite or ONNX file outputs every candidate's box and scores, for a
                runtime without non-maximum suppression.
            overwrite: Whether to replace any conflicting file. By default only an earlier export is
                replaced.
            verbose: Whether to print progress and results. If False, only warnings are printed.
            **options: Further options, each of which applies only to some export formats.

        Returns:
            The export's path, which `load` can open.

        Example:
            detector.export("tflite", "model.tflite", quantize="int8")
        """
        trained = getattr(self._runner, "trained", None)
        if trained is None:
            raise UserError(
                f"{self._path} is already an exported model. Export from the run folder or a "
                "checkpoint."
            )
        from object_detection._src.export.exporter import export  # It imports TensorFlow.

        if data is not None:
            data = os.fspath(data)
        export_options = ExportOptions(quantize, data, nms, **options)
        with console(verbose=verbose):
            self._warn_class_filter_ignored("exported")
            if self._tile != self._runner.card.tile_size:
                logger.warning(
                    "The `tile` given to `load` has no effect on an export, which keeps the tile "
                    "size from training."
                )
            return export(trained, format, os.fspath(out), export_options, overwrite=overwrite)

    def _predictor(self, min_score: MinScore | None, options: PredictOptions) -> Predictor:
        """Validates a call's options, and returns a `Predictor` that runs the model with them."""
        tile_size = self._tile
        tile = options.get("tile")
        if tile is not None:
            tile_size = checked_tile(tile)
        with console():
            runner, selection = select_for(
                self._runner, self._path, min_score, options, self._class_ids
            )
        return Predictor(runner, self._path, selection, tile_size)

    def _warn_class_filter_ignored(self, action: str) -> None:
        """Warns that the class filter given to `load`, if any, does not apply to an operation.

        `action` completes the message "all classes are ...", and is "evaluated" or "exported".
        """
        if self._class_ids is not None:
            logger.warning("The selection of classes has no effect: all classes are %s.", action)


def card_of(detector: Detector) -> ModelCard:
    """Returns a detector's metadata, which includes its class names and its config."""
    return detector._runner.card


def tile_size_of(detector: Detector) -> int:
    """Returns the side in pixels of the tiles that a detector predicts on by default.

    The result is 0 if the detector predicts on whole images.
    """
    return detector._tile or 0


def predicted_names(detector: Detector) -> dict[int, str]:
    """Returns the class names by id, limited to the `classes` given to `load`, if any."""
    if detector._class_ids is None:
        return detector.names
    return {class_id: card_of(detector).name_of(class_id) for class_id in detector._class_ids}
