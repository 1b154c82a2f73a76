"""How the delivered model stands against each other row."""

from dataclasses import dataclass

from dec.evaluation.bootstrap import Difference, mean_iou, paired_differences
from dec.evaluation.evaluator import Scores
from dec.evaluation.scored_images import class_ious
from dec.report.inspection import Inspection
from dec.report.run_facts import RunFacts


@dataclass
class Match:
    """The mIoUs of another row and of the delivered model, on the same images."""

    theirs: float
    ours: float
    lead: Difference  # ours less theirs
    images: int = 0  # if those are only some of the set's


@dataclass
class Standings:
    """On one validation set, by row."""

    dataset: str
    scores: dict[str, Scores]
    matches: dict[str, Match]

    @classmethod
    def of(cls, run: RunFacts, dataset: str, found: Inspection | None) -> "Standings":
        """Without an inspection, the differences have no intervals."""
        scores = run.scores[dataset]
        if found and run.before in found.scores.keys() - scores.keys():
            scores = {run.before: found.scores[run.before]} | scores
        matches, ours = {}, scores.get(run.delivered, {}).get("mIoU")
        for row in dict.fromkeys([*scores, run.before]):
            if row == run.delivered or ours is None:
                continue
            match = _paired(found, row, run.delivered) if found and row in found.scored else None
            theirs = scores.get(row, {}).get("mIoU")
            # Means over other classes do not compare. Else results.json has the last word.
            if theirs is not None and (
                not match or scores[row]["IoU"].keys() == scores[run.delivered]["IoU"].keys()
            ):
                is_whole = match and not match.images
                ends = (match.lead.low, match.lead.high) if match and is_whole else ()
                match = Match(theirs, ours, Difference(ours - theirs, *ends))
            if match:
                matches[row] = match
        return cls(dataset, scores, matches)


def _paired(found: Inspection, row: str, delivered: str) -> Match | None:
    other, own = found.scored[row], found.scored[delivered]
    counts = own.counts_of(other.names)
    if not (lead := paired_differences(counts, other.counts, own.in_mean)[-1]):
        return None
    theirs = float(mean_iou(class_ious(other.counts.sum(axis=0))[own.in_mean]))
    return Match(theirs, theirs + lead.value, lead, len(counts) * (len(counts) < len(own.names)))
