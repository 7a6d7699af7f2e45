"""Remembers what an object's method returns, without keeping the object alive."""

import weakref
from collections.abc import Callable
from functools import cache, partial
from types import MethodType
from typing import cast


def remembered[Method: Callable[..., object]](method: Method) -> Method:
    """Use `self.f = remembered(self._f)` in place of `cache(self._f)`.

    That would be a reference cycle, and the collector would have to walk all that the object holds in order to free it.
    """
    bound = cast(MethodType, method)
    return cast(Method, cache(partial(bound.__func__, weakref.proxy(bound.__self__))))
