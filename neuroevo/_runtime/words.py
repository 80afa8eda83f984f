"""Counts and lists in messages."""


def counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def listed_machines(machines: list[str], most: int = 5) -> str:
    more = f" and {len(machines) - most:,} more" if len(machines) > most else ""
    noun = "machines" if len(machines) > 1 else "machine"
    return f"{noun} {', '.join(map(repr, machines[:most]))}{more}"
