"""Reads the metrics and visualization settings from a config, without importing TensorFlow."""

import copy
import functools
from collections.abc import Mapping

from object_detection._src.config.keypoint_tasks import keypoint_classes
from object_detection._src.config.model_block import is_upstream_family
from object_detection._src.evaluation.evaluator_builder import build_evaluators
from object_detection._src.evaluation.scores import Scoring
from object_detection._src.evaluation.visualization import Visualization
from object_detection.protos.eval_pb2 import EvalConfig
from object_detection.protos.pipeline_pb2 import TrainEvalPipelineConfig


def resolve_scoring(config: TrainEvalPipelineConfig, names: Mapping[int, str]) -> Scoring:
    """Returns the metrics, pictures and exported files that the config's `eval_config` asks for.

    `names` are the class names by id.
    """
    evaluators = build_evaluators(
        config.eval_config,
        names,
        keypoint_classes(config.model.center_net),
        lifts_detection_limit=not is_upstream_family(config),
    )
    return Scoring(
        names=names,
        new_evaluators=functools.partial(copy.deepcopy, evaluators),
        visualization=_visualization(config.eval_config),
        export_path=config.eval_config.export_path,
    )


def _visualization(config: EvalConfig) -> Visualization:
    return Visualization(
        num_images=config.num_visualizations,
        min_score=config.min_score_threshold,
        max_boxes=config.max_num_boxes_to_visualize or None,
        shows_names=not config.skip_labels,
        shows_scores=not config.skip_scores,
        keypoint_edges=[(edge.start, edge.end) for edge in config.keypoint_edge],
        folder=config.visualization_export_dir,
        names_files_by_id=config.keep_image_id_for_visualization_export,
    )
