from dataclasses import replace

from tests.audits.mistakes import replaces


@replaces("distortion")
def distortion_of_squared_distances(right, *arguments, **options):
    result = right(*arguments, **options)
    low, high = result.min_ratio**2, result.max_ratio**2
    worst = max(1 - low, high - 1)
    return replace(result, worst=worst, rms=2 * result.rms, min_ratio=low, max_ratio=high)
