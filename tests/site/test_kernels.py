import gc
import warnings

from manifold_book.site.execute import execute


def test_a_run_leaves_no_socket_open(tiny_book, tmp_path):
    gc.collect()
    with warnings.catch_warnings(record=True, action="always") as caught:
        execute(tiny_book / "book/chapters/tiny.ipynb", {}, tmp_path)
        gc.collect()
    assert not [str(each.message) for each in caught if each.category is ResourceWarning]
