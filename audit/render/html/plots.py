"""The geometry of the forest plots and the shades of the heat maps."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

SHADES = 6
_TICKS = 5


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    step: float

    @classmethod
    def around(cls, numbers: Iterable[float]) -> Axis:
        """A round range that holds zero and all the numbers. Rates always get the whole of 0–1."""
        finite = [number for number in numbers if math.isfinite(number)]
        low, high = min([0, *finite]), max([0, *finite])
        if low == 0 and high <= 1:
            return cls(0, 1, 0.25)
        return cls.fitted(low, high)

    @classmethod
    def fitted(cls, low: float, high: float) -> Axis:
        rough = max(high / _TICKS - low / _TICKS, 1e-9)
        unit = 10.0 ** math.floor(math.log10(rough))
        step = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= rough)
        return cls(math.floor(low / step) * step, math.ceil(high / step) * step, step)

    @classmethod
    def of_differences(cls, numbers: Iterable[float]) -> Axis:
        """Both sides of zero are drawn, so that an interval can be seen to clear it."""
        finite = [number for number in numbers if math.isfinite(number)]
        margin = (max(map(abs, finite), default=0) or 1) / 20
        return cls.fitted(min([-margin, *finite]), max([margin, *finite]))

    @property
    def ticks(self) -> list[float]:
        return [self.step * n for n in range(round(self.low / self.step), round(self.high / self.step) + 1)]

    def share(self, number: float) -> float:
        """How far along the axis a number lies, from 0 to 1."""
        return min(1, max(0, (number - self.low) / (self.high - self.low)))

    def at(self, number: float) -> str:
        return f"{self.share(number):.2%}"

    def shade(self, number: float) -> int:
        return min(SHADES - 1, int(self.share(number) * SHADES))
