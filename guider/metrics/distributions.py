"""How far apart two sets of sentence embeddings are. Each depends on the sets' size."""

import mauve
import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score

_FOLDS = 5
_POINTS_A_BUCKET = 40  # with fewer, faiss warns that it cannot place its centres


def frechet_distance(a: np.ndarray, b: np.ndarray) -> float:
    """‖μ_a - μ_b‖² + tr(Σ_a + Σ_b - 2 (Σ_a Σ_b)^½), between Gaussians fitted to each."""
    # With Σ = RᵀR, that root's trace is the sum of the singular values of R_a R_bᵀ.
    centred = ((x - x.mean(axis=0, dtype=float)) / (len(x) - 1) ** 0.5 for x in (a, b))
    first, second = (np.linalg.qr(x).R for x in centred)
    spread = np.sum(first**2) + np.sum(second**2) - 2 * np.linalg.norm(first @ second.T, "nuc")
    return float(np.sum((a.mean(axis=0) - b.mean(axis=0)) ** 2) + spread)


def mauve_score(a: np.ndarray, b: np.ndarray) -> float:
    """Pillutla et al. 2021, by its authors' package. 1 is the same distribution."""
    buckets = max((len(a) + len(b)) // _POINTS_A_BUCKET, 2)
    return float(mauve.compute_mauve(p_features=a, q_features=b, num_buckets=buckets).mauve)


def two_sample_accuracy(a: np.ndarray, b: np.ndarray) -> float:
    """A logistic regression's, cross-validated. 0.5 is chance."""
    sides = np.repeat([0, 1], [len(a), len(b)])
    return float(cross_val_score(LogisticRegression(), np.vstack([a, b]), sides, cv=_FOLDS).mean())
