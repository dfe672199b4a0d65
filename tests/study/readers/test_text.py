"""Text files, and lines that come after those from which the layout is taken."""

import numpy as np
import pandas as pd
import pytest

from lib.study import read_points
from lib.study.readers import text

rng = np.random.default_rng(0)
FRAME = pd.DataFrame(rng.normal(size=(300, 2)), columns=["x", "y"]).assign(
    kind=rng.choice(["01", "2"], 300), note="a b"
)
OPTIONS = {"labels": "kind", "missing": "-9999,lost", "drop_incomplete": True}


@pytest.fixture(autouse=True)
def several_chunks(monkeypatch):
    """Small files then take the way of large ones."""
    monkeypatch.setattr(text, "_CHUNK_BYTES", 1)
    monkeypatch.setattr(text, "_FEWEST_CHUNK_ROWS", 100)


@pytest.mark.parametrize("form", [{}, {"sep": ";", "decimal": ","}, {"sep": " "}, {"sep": "\t"}])
@pytest.mark.parametrize(
    ("late", "rows_between"),
    [
        ("", 0),
        ('# a "note\n\n  % another\n', 0),
        ("300|NA|2|2|c\n301|-9999|2|2|c\n302|lost|2|2|c\n303|n.d.|2|2|c\n", 4),
        ('300|NA|2|2|"c\n# d\n\ne"\n', 1),
    ],
)
def test_late_lines(saved, form, late, rows_between):
    between = late.replace("|", form.get("sep", ","))
    last = FRAME[:1].to_csv(header=False, **form)
    points = read_points(saved(FRAME.to_csv(index_label="id", **form) + between + last), **OPTIONS)
    expected = FRAME.iloc[[*range(300), 0]]
    np.testing.assert_array_equal(points, expected[["x", "y"]])
    assert points.labels.tolist() == expected["kind"].tolist()
    assert (points.rows[-1], points.lines[-1]) == (300 + rows_between, 302 + late.count("\n"))


@pytest.mark.parametrize(
    ("late", "message"),
    [
        ("300,1,2,2,c,d", "line 302 has 6 cells"),
        ("300,1", "line 302, column 'y': a blank"),
        ("300,oops,2,2,c", "line 302, column 'x': 'oops'"),
        ('300,"1,5",2,2,c', "line 302, column 'x'.*comma"),
        ('300,1,2,2,"c', "line 302 .*quotes"),
        ("Total,1,2,2,c", "line 302 looks like a summary"),
    ],
)
def test_late_damage_is_located(saved, late, message):
    with pytest.raises(ValueError, match=message):
        read_points(saved(FRAME.to_csv() + late))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16"])
@pytest.mark.parametrize("count", [0, 3000])
def test_encodings(saved, encoding, count):
    content = "site\tx\ty\r\n" + "a\t1.5\t2\r\n" * count + "Zürich 33.4°S\t3.5\t4\r\n"
    points = read_points(saved(content.encode(encoding)), labels="site")
    assert (points.labels[-1], points[-1].tolist()) == ("Zürich 33.4°S", [3.5, 4])


@pytest.mark.parametrize(
    "names",
    [("Sepal length", "Petal width"), ("x (m)", "y [m s-1]"), ("depth m", " water speed")],
)
@pytest.mark.parametrize("mark", ["", "# "])
def test_names_with_spaces_above_whitespace(saved, names, mark):
    points = read_points(saved(f"{mark}{' '.join(names)}\n1.5 2\n3.5 4\n"))
    assert points.columns == tuple(map(str.strip, names))
    assert points.values.tolist() == [[1.5, 2], [3.5, 4]]
