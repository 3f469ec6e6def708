"""Probability densities and regression fits for the ranking of label errors."""

import math
from dataclasses import dataclass

import numpy as np

from object_detection._src.inspection.label_errors.views import Floats, Indices

_NEWTON_STEPS = 12
_LEAST_PROBABILITY = 1e-7


def logit(probabilities: Floats) -> Floats:
    """Returns the log-odds of probabilities. The result is finite even for 0 and 1."""
    clipped = np.clip(probabilities.astype(float), _LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY)
    return np.log(clipped / (1 - clipped))


def sigmoid(log_odds: Floats) -> Floats:
    return (1 + np.tanh(log_odds / 2)) / 2


def student_density(values: Floats, scales: Floats, degrees_of_freedom: float) -> Floats:
    """Returns the density [N] of a centred, 4-dimensional Student's t at `values` [N, 4]."""
    half = degrees_of_freedom / 2
    peak = half * (half + 1) / (math.pi * degrees_of_freedom) ** 2 / scales.prod(axis=1)
    squared_distances = np.square(values / scales).sum(axis=1)
    return peak * (1 + squared_distances / degrees_of_freedom) ** -(half + 2)


def fit_logistic(
    features: Floats, targets: Floats, *, prior: Floats, classes: Indices, num_classes: int
) -> tuple[Floats, Floats]:
    """Fits a logistic regression that has a bias for each class, by Newton's method.

    The result is the same as with one-hot class features, which would take N * C memory.

    Args:
        features: [N, F].
        targets: [N]: the probabilities to predict.
        prior: [F]: a ridge penalty pulls the weights towards these values, and the biases to 0.
        classes: [N]: each row's class, from 0.
        num_classes: C.

    Returns:
        The weights [F] and the biases [C].
    """

    def sum_by_class(values: Floats) -> Floats:
        return np.bincount(classes, values, num_classes).astype(float)

    weights = np.zeros(len(prior))  # Newton's method can diverge from a confident start.
    biases = np.zeros(num_classes)
    for _ in range(_NEWTON_STEPS):
        predicted = sigmoid(features @ weights + biases[classes])
        variances = predicted * (1 - predicted)
        weight_gradient = features.T @ (targets - predicted) + prior - weights
        bias_gradient = sum_by_class(targets - predicted) - biases
        # The Hessian's block for the biases is diagonal, so a Schur complement eliminates them.
        weighted_features = features.T * variances
        weight_block = weighted_features @ features + np.eye(len(prior))  # [F, F].
        cross_block = np.array([sum_by_class(row) for row in weighted_features])  # [F, C].
        bias_diagonal = sum_by_class(variances) + 1  # [C].
        scaled_cross_block = cross_block / bias_diagonal
        weight_step = np.linalg.solve(
            weight_block - scaled_cross_block @ cross_block.T,
            weight_gradient - scaled_cross_block @ bias_gradient,
        )
        weights += weight_step
        biases += (bias_gradient - weight_step @ cross_block) / bias_diagonal
    return weights, biases


def fit_log_linear(features: Floats, targets: Floats, weights: Floats, ridge: float) -> Floats:
    """Returns coefficients [F] with which `exp(features @ coefficients)` predicts `targets` [N].

    This is a gamma regression, with a weight for each row of `features` [N, F]. The penalty `ridge`
    pulls the coefficients towards 0.
    """
    coefficients = np.zeros(features.shape[1])
    curvature = (features.T * weights) @ features + ridge * np.eye(len(coefficients))
    for _ in range(_NEWTON_STEPS):
        residuals = targets / np.exp(features @ coefficients) - 1
        gradient = features.T @ (weights * residuals) - ridge * coefficients
        coefficients += np.linalg.solve(curvature, gradient).clip(-1, 1)
    return coefficients


@dataclass(frozen=True)
class Gaussian:
    """A normal distribution in two dimensions."""

    mean: Floats  # [2].
    covariance: Floats  # [2, 2].

    @classmethod
    def fit(cls, points: Floats, weights: Floats) -> "Gaussian":
        """Fits a Gaussian to weighted points [N, 2]. A small total weight widens the Gaussian."""
        mean = (weights @ points + points.mean(axis=0)) / (weights.sum() + 1)
        deviations = points - mean
        scatter = (deviations.T * weights) @ deviations + np.eye(2)
        return cls(mean, scatter / (weights.sum() + 1))

    def density(self, points: Floats) -> Floats:
        """Returns the density [N] at points [N, 2]."""
        deviations = points - self.mean
        squared_distances = (deviations @ np.linalg.inv(self.covariance) * deviations).sum(axis=1)
        peak = 1 / (2 * math.pi * math.sqrt(np.linalg.det(self.covariance)))
        # The floor keeps a box of a very unusual size from having no explanation at all.
        return peak * np.maximum(np.exp(-squared_distances / 2), _LEAST_PROBABILITY)
