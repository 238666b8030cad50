"""Optimizes finished TFLite and Circle models, and checks the result against the original."""

__version__ = "0.1.0"
