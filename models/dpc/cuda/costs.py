"""Whether a job is worth a card, by a model fitted to the H100 and 16 Xeon cores of the manual's GPU page."""

from collections.abc import Sequence
from typing import NamedTuple


class Call(NamedTuple):
    """One that each generation makes."""

    series: float  # for each of the search's networks
    steps: float  # in a series
    stepwise: bool = True  # the networks learn or remember, so each step waits for the last


class Job(NamedTuple):
    """The defaults stand in for a job of which nothing is known."""

    calls: Sequence[Call] = (Call(1, 1900),)
    generations: int = 150
    general: bool = False


# All are seconds. A full card's and a thread's cost of a network step depend on `Call.stepwise`.
CARD_START, CARD_CALL, CARD_LATENCY = 3.5, 2e-3, 1.1e-6
CARD_STEP = {True: 1 / 8.8e9, False: 1 / 14e9}
THREAD_STEP = {True: 22e-9, False: 7e-9}
# A call's fixed cost on the CPU, put down to its threads as far as the count that was measured.
THREAD_START, MEASURED_THREADS = 0.45e-3, 16
# Other cards and cores differ, and the CPU kernel is the better tried, so a card must promise to win clearly.
MARGIN = 2


def card_seconds(networks: int, call: Call) -> float:
    chain = call.steps * CARD_LATENCY if call.stepwise else 0
    return CARD_CALL + max(chain, networks * call.series * call.steps * CARD_STEP[call.stepwise])


def cpu_seconds(networks: int, call: Call, threads: int) -> float:
    cells = networks * call.series
    threads = max(min(threads, int(cells)), 1)
    work = cells * call.steps * THREAD_STEP[call.stepwise]
    return THREAD_START * min(threads, MEASURED_THREADS) + work / threads


def favours_a_card(networks: int, job: Job, threads: int) -> bool:
    card = sum(card_seconds(networks, call) for call in job.calls) * job.generations
    cpu = sum(cpu_seconds(networks, call, threads) for call in job.calls) * job.generations
    return CARD_START + MARGIN * card < cpu
