"""Cutting a smaller network out of a trained one."""

from tfkd.models.cutting.cuts import cut_to_speedup, cut_to_width

__all__ = ["cut_to_speedup", "cut_to_width"]
