"""Rewrites for the kernels that LiteRT runs on a CPU. The cost model decides each one."""
