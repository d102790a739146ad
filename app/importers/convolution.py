"""A convolution as a GEMM: a row for each output pixel, a column for each output channel."""

import math
from dataclasses import dataclass
from typing import Any

from .listing import Listing

NO_IM2COL = "Convolutions that are 1×1 with no stride or padding are plain GEMMs, and need no im2col."
IM2COL = "Convolutions with a larger kernel, a stride or padding are timed as their GEMM alone: im2col is not counted."


@dataclass(frozen=True)
class Convolution:
    images: int
    groups: int
    in_channels: int  # of all groups, as is out_channels
    out_channels: int
    kernel: tuple[int, ...]
    in_size: tuple[int, ...]
    out_size: tuple[int, ...]

    @property
    def macs(self) -> int:
        per_output = self.in_channels // self.groups * math.prod(self.kernel)
        return self.images * math.prod(self.out_size) * self.out_channels * per_output


def add_convolution(listing: Listing, where: str, name: str, conv: Convolution, **fields: Any) -> None:
    if conv.groups < 1 or conv.in_channels % conv.groups or conv.out_channels % conv.groups:
        listing.skip(where, name, f"its channels do not divide into {conv.groups} groups")
    elif conv.groups > 1 and conv.groups == conv.in_channels:
        listing.skip(where, name, "a depthwise convolution is not a dense GEMM", conv.macs)
    else:
        listing.note(NO_IM2COL if math.prod(conv.kernel) == 1 and conv.in_size == conv.out_size else IM2COL)
        listing.add(
            where,
            name=name,
            batch=conv.images * conv.groups,
            b_matrices=conv.groups,
            m=math.prod(conv.out_size),
            n=conv.out_channels // conv.groups,
            k=conv.in_channels // conv.groups * math.prod(conv.kernel),
            **fields,
        )
