"""The report's first lines: did it work, and what next?"""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from dec.evaluation.steadiness import CAUTION, lead, steadiness
from dec.evaluation.tables import percent
from dec.report.classes import shrunken_classes
from dec.report.inspection import Inspection
from dec.report.run_facts import RunFacts
from dec.report.standings import Match, Standings
from dec.report.wording import listed

Tone = Literal["good", "bad", "unsure"]
_TONES: dict[int, Tone] = {1: "good", 0: "unsure", -1: "bad"}
_WHOLE_SET = "all images"
_HELD_OUT = (
    "Each correction was scored by a model that was tuned without it. So few images give a rough "
    "figure, and what was left of the pre-annotations favours the model before."
)


@dataclass
class Step:
    advice: str
    commands: list[str] = field(default_factory=list)


@dataclass
class Verdict:
    sentence: str
    tone: Tone = "unsure"
    details: list[str] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)


def verdict_of(
    run: RunFacts, standings: Sequence[Standings], found: Inspection | None, missed: Sequence[str]
) -> Verdict:
    """`missed` are the classes that the model could not learn, and that the target may have."""
    if not run.seconds:
        return Verdict(
            "The run has not finished.",
            steps=[Step("The command that began it continues from what was saved.")],
        )
    if standings:
        verdict, *others = (_with_labels(run, each) for each in standings)
        verdict.details += [other.sentence for other in others]
        verdict.details += [_HELD_OUT] * bool(run.held_out)
        if any(other.tone != verdict.tone for other in others):
            verdict.sentence = verdict.sentence.removesuffix(".") + "; other sets differ."
            verdict.tone = "unsure"
    else:
        verdict = _without_labels(run, found)
    if found:
        verdict.steps += _further_steps(run, any(run.rows.values()), missed)
    return verdict


def _with_labels(run: RunFacts, standings: Standings) -> Verdict:
    own, match = standings.scores.get(run.delivered, {}), standings.matches.get(run.before)
    subset = own.get("protocol", {}).get("subset", _WHOLE_SET)
    where = standings.dataset + f" ({subset})" * (subset != _WHOLE_SET)
    if not match:
        score = percent(own.get("mIoU"))
        verdict = Verdict(f"The model scores {score} mIoU on {where}", details=_why_alone(run))
    else:
        where = f"{match.images} images of {where}" if match.images else where
        verdict = Verdict(_change(run.change, match, where), _TONES[match.lead.sign])
        verdict.details.append(f"Against the row {run.before}, {_difference(match)}")
        if gains := _gains_by_seed(run, standings.dataset):
            each = listed([f"{gain:+z.1f}" for gain in gains])
            verdict.details.append(f"Seed by seed, it is {each}.")
            if min(gains) < 0 < max(gains):
                verdict.tone = "unsure"
                changed = f"{run.change} changed the mIoU on {standings.dataset}"
                verdict.sentence = f"The seeds disagree: {changed} by {each}"
    ranked = sorted(standings.matches.items(), key=lambda item: item[1].lead.value)
    ahead = {row: x for row, x in ranked if round(x.lead.value, 1) < 0}
    if rivals := [row for row in ahead if row != run.before]:
        gaps = listed([f"{row} by {-ahead[row].lead.value:.1f}" for row in rivals], 4)
        verdict.sentence += f", but the delivered model, {run.delivered}, loses to {gaps}"
        verdict.details += [f"Against {row}, {_difference(ahead[row])}" for row in rivals]
    for best in [row for row, x in ahead.items() if x.lead.sign][:1]:
        verdict.steps.append(_prefer(run, best, f"On these labels, {best} is the better model."))
    verdict.sentence += "."
    return verdict


def _gains_by_seed(run: RunFacts, dataset: str) -> list[float]:
    if run.before not in run.seeds:
        return []
    before, after = (run.seeds[row][dataset]["mIoU"] for row in (run.before, run.delivered))
    return [new - old for old, new in zip(before, after, strict=True)]


def _change(what: str, match: Match, where: str) -> str:
    figures = f"the mIoU on {where} from {match.theirs:.1f} to {match.ours:.1f}"
    if match.lead.sign > 0:
        return f"It worked: {what} raised {figures}"
    if match.lead.sign < 0:
        return f"It did not work: {what} lowered {figures}"
    if match.lead.interval:
        return f"No clear change: {what} took {figures}, which is within noise"
    return f"{what.capitalize()} took {figures}"


def _difference(match: Match) -> str:
    found = match.lead
    if not found.interval:
        return (
            f"the difference is {found.value:+z.1f}. There is no interval to tell that from noise."
        )
    return (
        f"the difference is {found.value:+z.1f}, with a 95 % interval of {found.interval}: "
        f"{found.reading}."
    )


def _without_labels(run: RunFacts, found: Inspection | None) -> Verdict:
    if not found or not found.agreements:
        return Verdict(
            "The model is trained, but without labels there is no telling how good it is.",
            details=_why_alone(run) if found else [],
        )
    ours, theirs = found.agreements[run.delivered], found.agreements[run.before]
    sign, after, before = lead(ours, theirs), steadiness(ours), steadiness(theirs)
    masks = f"the masks of {found.name}"
    sentence = {
        1: f"It probably worked: {masks} are steadier after {run.change}",
        0: f"Without labels, we cannot tell whether {run.change} helped",
        -1: f"It may have done harm: {masks} are less steady after {run.change}",
    }[sign]
    if shrunken := shrunken_classes(found, run.before, run.delivered):
        link = "and" if sign < 0 else "but"
        sentence += f", {link} the model finds far less {listed(shrunken)} than before"
    change = (
        f"The steadiness went from {before:.1f} for {run.before} to {after:.1f} for {run.delivered}"
    )
    change += f", on {found.images} images{'' if sign else ', which may be chance'}."
    verdict = Verdict(f"{sentence}.", _TONES[min(sign, 0)], [change, CAUTION])
    if sign < 0 or shrunken:
        reason = f"See below whether the masks of {run.before} are better."
        verdict.steps.append(_prefer(run, run.before, reason))
    if not sign:
        models = [str(run.folder.absolute() / name) for name in (run.before, "")]
        command = _command("compare", *models, "--target", _target(run), "--images", "50")
        verdict.steps.append(Step("More images may tell the two models apart.", [command]))
    return verdict


def _why_alone(run: RunFacts) -> list[str]:
    if run.before or run.delivered not in run.stages:
        return []
    if not run.saw_target(run.delivered):
        return ["It was not adapted to a target, so there is no before and after."]
    return [
        "The run has no model from before adaptation to compare it with. --baselines trains one."
    ]


def _prefer(run: RunFacts, row: str, reason: str) -> Step:
    command = _command(
        "predict", str(run.folder.absolute() / row), _target(run), "--output", "masks"
    )
    return Step(f"{reason} To predict with it, name its folder.", [command])


def _further_steps(run: RunFacts, has_labels: bool, missed: Sequence[str]) -> list[Step]:
    folder, target, steps = str(run.folder.absolute()), _target(run), []
    if missed:
        steps.append(
            Step(
                f"The model cannot predict {listed(missed)}. If that matters, add a source that "
                "has them, or label them when you correct."
            )
        )
    correcting = [
        _command("pick", folder, target, "--count", "5", "--output", "todo"),
        _command("correct", folder, "todo", "--output", f"{folder}-corrected"),
    ]
    steps.append(
        Step("To improve it, correct the masks of a few images, which pick chooses.", correcting)
    )
    if not has_labels:
        models = [*filter(None, [run.before and f"{folder}/{run.before}"]), folder]
        command = _command("compare", *models, "--val", "LABELLED")
        steps.append(
            Step("To know how good it is, label some other images and score it.", [command])
        )
    return steps


def _target(run: RunFacts) -> str:
    return next(iter(run.cfg.DATASETS.TARGET), "IMAGES")


def _command(*words: str) -> str:
    return shlex.join(["dec", *words])
