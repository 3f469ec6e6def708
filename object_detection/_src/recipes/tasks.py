"""Checks and sets what a model predicts (`--task`): boxes only, or also masks or keypoints."""

from object_detection._src.base.errors import UserError
from object_detection._src.base.findings import Findings
from object_detection._src.base.wording import counted, flag
from object_detection._src.config.augmentations import has_flips
from object_detection._src.config.model_block import block_of, keypoint_names, task_of
from object_detection._src.data.ingest.split_data import SplitData
from object_detection._src.evaluation.evaluator_builder import COCO, COCO_KEYPOINTS, COCO_MASKS
from object_detection._src.models.families import family_of
from object_detection._src.recipes.plain_settings import remove_flips, set_flip_permutation
from object_detection._src.structures.skeleton import Skeleton
from object_detection._src.zoo.configs import PRESETS
from object_detection.protos.pipeline_pb2 import TrainEvalPipelineConfig

_METRICS = {"masks": COCO_MASKS, "keypoints": COCO_KEYPOINTS}


def can_learn(task: str, config: TrainEvalPipelineConfig) -> bool:
    """Returns whether the model in `config` predicts `task`, or can be configured to predict it.

    `task` is "boxes", "masks" or "keypoints".
    """
    family, _ = family_of(config.model)
    return task == task_of(config) or family.has_choice_of_task


def check_task(task: str, config: TrainEvalPipelineConfig) -> None:
    """Raises `UserError` unless the model in `config` can learn `task`."""
    if not can_learn(task, config):
        raise UserError(
            f"The model type {block_of(config).feature_extractor.type} can learn only "
            f"{task_of(config)}. For {flag('task', task)}, set {flag('model')} to one of these "
            f"models: {', '.join(PRESETS)}. If {flag('weights')} names a run of another model, "
            f"remove {flag('weights')}."
        )


def check_data(task: str, data_set: SplitData, findings: Findings) -> None:
    """Raises `UserError` if the data lacks the masks or keypoints that `task` needs.

    It also tells the user about annotations that will not be used, such as polygons when only boxes
    are trained.
    """
    samples = (*data_set.training, *data_set.evaluation)
    shapes = [(sample, shape) for sample in samples for shape in sample.objects]
    without_outline = [sample for sample, shape in shapes if shape.outline is None]
    if task == "masks" and without_outline:
        raise UserError(
            f"This model needs a polygon or a mask for every object, but {len(without_outline):,} "
            f"have none, for example in {without_outline[0].entry.place}. Add the missing masks, "
            f"or choose another {flag('task')} or {flag('model')}."
        )
    num_outlined = len(shapes) - len(without_outline)
    if task != "masks" and num_outlined:
        findings.note(
            f"The polygons, masks or rotated boxes of {num_outlined:,} objects are dropped: this "
            "model learns only their axis-aligned bounding boxes. To learn masks, add "
            f"{flag('task', 'masks')}"
        )
    if task != "keypoints":
        return
    trained_keypoints = {
        keypoint.name
        for sample in data_set.training
        for shape in sample.shapes
        for keypoint in shape.keypoints
    }
    if not (trained_keypoints and data_set.skeleton):
        raise UserError(
            f"{flag('task', 'keypoints')} needs keypoint annotations, but the training images "
            "have none. Keypoints are read from COCO, YOLO pose, CVAT, LabelMe and Label Studio "
            f"files. Label keypoints, or choose another {flag('task')}."
        )
    for name in data_set.skeleton.names:
        if name not in trained_keypoints:
            findings.warn(
                "These keypoints are not labelled on any training object, so the model cannot "
                "learn them.",
                repr(name),
            )
    num_box_only = sum(not shape.keypoints for _, shape in shapes)
    if num_box_only:
        findings.note(
            f"The data has {counted(num_box_only, 'object')} without any labelled keypoints. From "
            "such objects, the model learns boxes but not keypoints"
        )


def set_task(
    config: TrainEvalPipelineConfig, task: str, skeleton: Skeleton | None, findings: Findings
) -> None:
    """Configures the model, in place, to predict "boxes", "masks" or "keypoints".

    The head and the metrics that `task` needs are added. A mask or keypoint head that `task` does
    not need is removed, with its metrics.

    Some architectures, such as SSD, offer no choice of what to predict. Their configs are not
    changed.

    Raises:
        UserError: If the config is from an earlier run whose keypoints differ from `skeleton`.
    """
    family, model = family_of(config.model)
    if not family.has_choice_of_task:
        return
    evaluation = config.eval_config
    if task == task_of(config) and task != "keypoints":
        return
    earlier_keypoints = keypoint_names(config)
    if earlier_keypoints and skeleton and list(skeleton.names) != earlier_keypoints:
        raise UserError(
            f"The earlier run's keypoints are {', '.join(earlier_keypoints)}, but the data's are "
            f"{', '.join(skeleton.names)}. Use the same names in the same order, or remove "
            f"{flag('weights')}."
        )
    family.set_task(model, task, skeleton.names if skeleton else ())
    for name in ("metrics_set", "keypoint_sigmas", "keypoint_edge"):
        evaluation.ClearField(name)
    if task in _METRICS:
        evaluation.metrics_set.extend([_METRICS[task], COCO])
    if skeleton:
        _set_keypoints(config, skeleton, findings)


def _set_keypoints(config: TrainEvalPipelineConfig, skeleton: Skeleton, findings: Findings) -> None:
    """Writes a skeleton's OKS sigmas and edges into the config.

    Flip augmentations are set to swap left and right keypoints. If the keypoints cannot be paired
    into left and right, flipping is turned off.
    """
    names = skeleton.names
    order = skeleton.flip_permutation
    config.eval_config.keypoint_sigmas.extend(skeleton.sigmas)
    for start, end in skeleton.edges:
        config.eval_config.keypoint_edge.add(start=names.index(start), end=names.index(end))
    findings.note(f"Keypoints: {', '.join(names)}")
    if order is None or skeleton.one_sided:
        remove_flips(config.train_config)
        reason = "the keypoints cannot be paired into left and right, by name or by a flip_idx"
        if skeleton.one_sided:
            reason = f"the keypoint {skeleton.one_sided[0]!r} has no left or right counterpart"
        findings.note(f"Images are not flipped, because {reason}")
        return
    if not has_flips(config):
        return
    set_flip_permutation(config.train_config, order)
    pairs = [f"{names[a]} with {names[b]}" for a, b in enumerate(order) if a < b]
    findings.note(f"Flip augmentation swaps {', '.join(pairs) or 'no keypoints'}")
