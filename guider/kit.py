"""The parts that a method is made of, for ours and for users' own. See docs/extending.md.

`kit.pyi` lists them. Each is imported when it is first used, so a method's flags can be read
without the wait for TensorFlow.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub("guider", __file__)
