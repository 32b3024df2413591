"""Pruning a trained network into a smaller one."""

from tfkd.pruning.cuts import cut_to_cost, cut_to_width

__all__ = ["cut_to_cost", "cut_to_width"]
