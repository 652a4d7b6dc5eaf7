"""The reasons of a score, grouped by how a reader should weigh them."""

from typing import NamedTuple

from mislens.features.catalogue import CONTEXT_REASONS

MIN_MAIN_LOG_ODDS = 0.1
# MISLENS_TOP always has this many reasons, so an explanation shows them however small they are.
TOP_REASON_COUNT = 3

DISCLAIMER = "This is evidence for a qualified person to weigh, not a diagnosis."
MINOR_FACT = f"each below {MIN_MAIN_LOG_ODDS:.2f}; --json has them"
CONTEXT_HEADING = "Context: about the gene and the database, not the variant"


class ReasonGroups(NamedTuple):
    """Log-odds by reason, each in descending order of magnitude."""

    main: dict[str, float]
    minor: dict[str, float]  # about the variant, but below MIN_MAIN_LOG_ODDS
    context: dict[str, float]  # about the gene and the alignment database

    @property
    def minor_label(self) -> str:
        return f"{len(self.minor)} minor reason{'s' * (len(self.minor) != 1)}"


def group_reasons(contributions: dict[str, float]) -> ReasonGroups:
    """Partition `contributions`, which are in descending order of magnitude."""
    groups = ReasonGroups({}, {}, {})
    for reason, log_odds in contributions.items():
        if reason in CONTEXT_REASONS:
            groups.context[reason] = log_odds
        elif abs(log_odds) >= MIN_MAIN_LOG_ODDS or len(groups.main) < TOP_REASON_COUNT:
            groups.main[reason] = log_odds
        else:
            groups.minor[reason] = log_odds
    return groups
