"""A step's timeouts and retry policy, read from its events."""

from typing import Any, NamedTuple

from durable_labs.history.values import seconds

_NEVER = 3 * 365 * 86400
"""The time-skipping server writes ten years for a timeout that was not set."""


class Timeouts(NamedTuple):
    """In seconds, with 0 for one that is not set."""

    start_to_close: float = 0
    schedule_to_close: float = 0
    schedule_to_start: float = 0
    heartbeat: float = 0
    workflow_execution: float = 0
    workflow_run: float = 0
    workflow_task: float = 0

    @classmethod
    def of(cls, attributes: Any) -> "Timeouts":
        durations = (getattr(attributes, f"{name}_timeout", None) for name in cls._fields)
        lengths = (seconds(duration) if duration else 0 for duration in durations)
        return cls(*(length if length < _NEVER else 0 for length in lengths))


class Retries(NamedTuple):
    """A retry policy, with intervals in seconds. Its defaults are the server's."""

    initial_interval: float = 1
    backoff_coefficient: float = 2
    maximum_interval: float = 100
    maximum_attempts: int = 0
    non_retryable_error_types: tuple[str, ...] = ()

    @classmethod
    def of(cls, policy: Any) -> "Retries":
        return cls(
            seconds(policy.initial_interval),
            policy.backoff_coefficient,
            seconds(policy.maximum_interval),
            policy.maximum_attempts,
            tuple(policy.non_retryable_error_types),
        )
