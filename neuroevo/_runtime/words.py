"""Counts and lists in messages."""


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def listed_machines(machines: list[str], most: int = 5) -> str:
    more = f" and {len(machines) - most:,} more" * (len(machines) > most)
    return f"machine{'s' * (len(machines) > 1)} {', '.join(map(repr, machines[:most]))}{more}"
