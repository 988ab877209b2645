"""Kernels: functions that Numba compiles, and the cache that keeps their code."""
