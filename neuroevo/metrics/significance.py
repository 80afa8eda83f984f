"""The thesis's comparison of many evolved detectors with one other (section 5.6)."""

import numpy as np

LEVEL = 0.01


def wilcoxon_counts(ours: np.ndarray, theirs: np.ndarray) -> dict[str, tuple[int, int, int]]:
    """How many of ``ours [detectors, pairs]`` are better than ``theirs``, no different, and worse.

    Each is a two-sided signed-rank test over the pairs. Bonferroni shares the level among the detectors.
    """
    from scipy.stats import wilcoxon

    p_values, directions = np.ones(len(ours)), np.zeros(len(ours))
    # Rounded, so that equal differences tie.
    for place, differences in enumerate((ours - theirs).round(9)):
        if differences.any():
            above = wilcoxon(differences, alternative="greater", method="approx").pvalue
            p_values[place], directions[place] = 2 * min(above, 1 - above), np.sign(0.5 - above)

    def counts(level: float) -> tuple[int, int, int]:
        verdicts = directions * (p_values < level)
        return int((verdicts > 0).sum()), int((verdicts == 0).sum()), int((verdicts < 0).sum())

    return {"plain": counts(LEVEL), "Bonferroni": counts(LEVEL / len(ours))}
