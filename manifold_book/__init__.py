"""The tool: recipes that take a user's data to a result, their reports, and the book's build.

The public names are listed in `__init__.pyi`. Each one is loaded when it is first used.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
