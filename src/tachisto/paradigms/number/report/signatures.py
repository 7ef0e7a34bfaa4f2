"""Each published effect beside its measurement and the untrained control's, with verdicts."""

from dataclasses import dataclass

from tachisto.analysis.intervals import holm
from tachisto.analysis.statistics import p_value
from tachisto.paradigms.number.report.series import Series
from tachisto.records.conditions import Contrast
from tachisto.report.text import MISSING, Table, mean_and_interval, with_interval

_VERDICTS = (
    "“As published” judges an effect's direction, and not its size. Verdicts are corrected for "
    "their number in this table (Holm)."
)
_CONTROL = (
    "The control is the same network with random weights. An effect is owed to training only "
    "where it is stronger than the control's."
)
_NO_CONTROL = (
    "This study lacks the same network with random weights, so it cannot say what training adds. "
    "For that, give its command again with model.weights=random, and with several seeds."
)


@dataclass(frozen=True)
class _Test:
    # Above 0 in the direction of the published effect.
    effect: float
    p: float


@dataclass(frozen=True)
class Signature:
    name: str
    metric: str
    published: str
    # The effect is that the metric lies above (+1) or below (-1) `null`; 0 makes no claim.
    direction: int = 0
    # A number, or the metric that gives it.
    null: float | str = 0

    def against_null(self, series: Series) -> _Test | str:
        """A test, or the verdict where none can be made."""
        if not self.direction:
            return MISSING
        if (found := series.estimate(self.metric)) is None:
            return "cannot tell: undefined"
        if found.n < len(series.runs):
            return f"cannot tell: undefined in {len(series.runs) - found.n} seed(s)"
        null = self.null
        if isinstance(null, str):
            null = other.mean if (other := series.estimate(null)) else 0
        if (p := p_value(found, null)) is None:
            return "cannot tell: no interval"
        # The slack is a fit's own rounding, which an interval of no width would not cover.
        same = abs(found.mean - null) <= 1e-4 * abs(null) + 1e-12
        return _Test((found.mean - null) * self.direction, 1 if same else p)

    def against_control(self, series: Series, control: Series | None) -> _Test | str:
        if not self.direction:
            return MISSING
        if control is None:
            return "cannot tell: no control"
        if series.condition.lacks_seeds or control.condition.lacks_seeds:
            return "cannot tell: one seed"
        for one in (series, control):
            if len(one.scores(self.metric)) < len(one.runs):
                return "cannot tell: undefined"
        names = series.name_of(self.metric), control.name_of(self.metric)
        pair = Contrast.of(series.condition, control.condition, *names)
        if pair.p is None:
            return "cannot tell: no interval"
        return _Test(pair.difference.mean * self.direction, pair.p)


def _verdicts(tests: list[_Test | str]) -> list[str]:
    corrected = holm([test.p if isinstance(test, _Test) else None for test in tests])
    return [
        test
        if isinstance(test, str)
        else "no: within noise"
        if p is None or p >= 0.05
        else "yes"
        if test.effect > 0
        else "no: reversed"
        for test, p in zip(tests, corrected, strict=True)
    ]


def signature_table(
    series: Series, others: list[Series], signatures: list[Signature], note: str
) -> Table:
    control = next((other for other in others if other.is_control_of(series)), None)
    tests = [signature.against_null(series) for signature in signatures]
    header = ["signature", "published", "measured", "95% interval", "as published"]
    if series.is_trained:
        tests += [signature.against_control(series, control) for signature in signatures]
        header += [*["untrained control"] * bool(control), "stronger than untrained"]
    verdicts, rows = _verdicts(tests), []
    for place, signature in enumerate(signatures):
        own, *beyond = verdicts[place :: len(signatures)]
        measured = mean_and_interval(series.estimate(signature.metric))
        untrained = [with_interval(control.estimate(signature.metric))] if control else []
        rows.append([signature.name, signature.published, *measured, own, *untrained, *beyond])
    source = (
        f"Intervals are over {len(series.runs)} seeds."
        if len(series.runs) > 1
        else "Intervals are over one run's images, with its units held fixed; add seeds for more."
    )
    about_control = [_CONTROL if control else _NO_CONTROL] * series.is_trained
    notes = " ".join([source, _VERDICTS, *about_control, note])
    return Table(f"Signatures: {series.label}", header, rows, notes)
