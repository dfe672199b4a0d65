"""What notebooks share.

- To check a claim: `estimates` (numbers with standard errors), `replicates`, then `claims`,
  which stores `records`. `parameters` checks a notebook's settings.
- To show it: `style` and `sliders`.
- For data: `examples` and `photographs`, or `readers` for a file of your own.

The public names are listed in `__init__.pyi`. Each one is loaded when it is first used.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
