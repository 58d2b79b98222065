"""What the arbiter answers, as plain values. Times are in seconds."""

import enum
from dataclasses import dataclass
from typing import Literal

from ._proto import messages

_OUT_OF_CREDIT = 5  # REASON_OUT_OF_CREDIT in the contract


class Reason(enum.Enum):
    """Why a call was denied. Programs match on all of these, so none is ever added."""

    UNKNOWN = 0
    """Any other reason, such as `Denial.out_of_credit`."""
    RATE_LIMIT = 1
    IN_FLIGHT = 2
    PAUSED = 3
    QUEUED = 4

    @classmethod
    def _missing_(cls, value: object) -> "Reason":
        return cls.UNKNOWN


@dataclass(frozen=True)
class Grant:
    """Leave to make one provider call, now. True in a condition."""

    provider: str
    """The provider to call: for a pool, the member that was chosen."""
    id: str = ""
    lease: float = 0
    """How long its `in_flight` slot lasts without a report, or 0 if it holds none."""
    failed_open: bool = False
    """The arbiter was out of reach, so nothing has counted this call."""

    def __bool__(self) -> Literal[True]:
        return True


@dataclass(frozen=True)
class Denial:
    """A call that must not be made yet. False in a condition."""

    provider: str
    retry_after: float
    reason: Reason
    limit: str
    """The name of the limit that binds. Empty for a pause, and when out of credit."""
    out_of_credit: bool = False
    """The provider has said that the account's credit is spent. No call waits for that to end."""

    def __bool__(self) -> Literal[False]:
        return False


@dataclass(frozen=True)
class Reported:
    paused_for: float = 0
    """How long calls like the reported one stay paused."""
    lease: float = 0
    """After `in_progress`, how long the renewed lease lasts. 0 if there is none, or it lapsed."""


@dataclass(frozen=True)
class LimitStatus:
    name: str
    unit: str
    capacity: int
    used: int
    remaining: int
    retry_after: float
    """With nothing remaining, how long until there is room for a cost of 1."""
    labels: dict[str, str]
    """The `per` labels of the counter shown."""
    counters: int


@dataclass(frozen=True)
class ProviderStatus:
    name: str
    members: list[str]
    limits: list[LimitStatus]
    waiters: int
    paused: bool
    paused_for: float
    """0 while paused means until an operator resumes it."""
    paused_scopes: int
    grants: int
    denials: int
    throttles: int


@dataclass(frozen=True)
class Status:
    providers: dict[str, ProviderStatus]
    config_error: str
    """Why the arbiter cannot load its configuration file. Empty when all is well."""
    owner: str
    """With several instances, the address of the one that decides. Otherwise empty."""


def read_decision(answer: messages.AcquireResponse) -> Grant | Denial:
    if answer.granted:
        return Grant(answer.provider, answer.grant_id, answer.lease_ms / 1000)
    return Denial(
        answer.provider,
        answer.retry_after_ms / 1000,
        Reason(answer.reason),
        answer.limit,
        out_of_credit=answer.reason == _OUT_OF_CREDIT,
    )


def read_status(answer: messages.GetStatusResponse) -> Status:
    providers = {provider.name: _read_provider(provider) for provider in answer.providers}
    return Status(providers, answer.config_error, answer.owner)


def _read_provider(provider: messages.ProviderStatus) -> ProviderStatus:
    return ProviderStatus(
        name=provider.name,
        members=list(provider.members),
        limits=[_read_limit(limit) for limit in provider.limits],
        waiters=provider.waiters,
        paused=provider.paused,
        paused_for=provider.paused_ms / 1000,
        paused_scopes=provider.paused_scopes,
        grants=provider.grants,
        denials=provider.denials,
        throttles=provider.throttles,
    )


def _read_limit(limit: messages.LimitStatus) -> LimitStatus:
    return LimitStatus(
        name=limit.name,
        unit=limit.unit,
        capacity=limit.capacity,
        used=limit.used,
        remaining=limit.remaining,
        retry_after=limit.retry_after_ms / 1000,
        labels=dict(limit.labels),
        counters=limit.counters,
    )
