import numpy as np
import pytest
from matplotlib.figure import Figure

from manifold_book.reports.scatter import scatter_points


@pytest.mark.parametrize("extra", [0, 40])
def test_labels_are_drawn_as_written(extra):
    odd = [r"$\nonsense$", "_hidden"]
    labels = np.array(odd * 2 + [f"name {i}" for i in range(extra)])
    ax = Figure().subplots()
    scatter_points(ax, np.zeros((len(labels), 2)), labels)
    ax.figure.draw_without_rendering()
    assert [text.get_text() for text in ax.get_legend().get_texts()][:2] == odd
    assert sum(len(group.get_offsets()) for group in ax.collections) == len(labels)


def test_a_label_looks_the_same_in_a_plot_of_some_rows():
    labels = np.array(["day 10", "day 9", "day 10"])
    whole, part = Figure().subplots(2)
    scatter_points(whole, np.zeros((3, 2)), labels)
    scatter_points(part, np.zeros((1, 2)), labels, members=np.array([2]), key=False)
    assert [text.get_text() for text in whole.get_legend().get_texts()] == ["day 9", "day 10"]
    (drawn,) = (dots for dots in part.collections if len(dots.get_offsets()))
    assert (drawn.get_facecolor() == whole.collections[1].get_facecolor()).all()
