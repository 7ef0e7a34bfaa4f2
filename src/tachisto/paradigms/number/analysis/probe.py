"""One layer's part in the unit probe: select units on some images, measure them on others."""

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from tachisto.analysis.statistics import t_interval, wilson_interval
from tachisto.paradigms.number.analysis import tuning, weber
from tachisto.paradigms.number.analysis.findings import Findings
from tachisto.paradigms.number.analysis.tuning import Responses, TuningSums

Positions = NDArray[np.intp]

RULES = ("correlation", "anova")
# Shares under shuffled labels and at smaller samples are estimated on at most this many units.
_SAMPLED_UNITS = 50_000
_UNITS_PICTURED = 600


class LayerProbe:
    """Use in order: `observe` and `survey`, `select`, `measure`, `conclude`; then `read`."""

    def __init__(self, sets: list[str], numbers: NDArray[np.int64], units: int, seed: int) -> None:
        self.sets, self.numbers, self.units, self.seed = sets, numbers, units, seed
        self.findings = Findings()
        self._every_set = range(len(sets))
        self._step = -(-units // _SAMPLED_UNITS)
        self._sums = TuningSums(len(sets), len(numbers), units)
        self._shuffled = TuningSums(len(sets), len(numbers), -(-units // self._step))

    def observe(
        self, sets: Positions, true: Positions, shuffled: Positions, responses: Responses
    ) -> None:
        self._sums.add(sets.tolist(), true.tolist(), responses)
        self._shuffled.add(sets.tolist(), shuffled.tolist(), responses[:, :: self._step])

    def survey(self) -> None:
        """Note the share that each rule would select from the images so far."""
        for rule in RULES:
            self.findings.tables["shares"].append(
                {
                    "rule": rule,
                    "images_per_cell": self._sums.repeats,
                    "selected": float(
                        self._sums.select(rule, [self._every_set], self._step).mean()
                    ),
                    "shuffled": float(self._shuffled.select(rule, [self._every_set]).mean()),
                }
            )

    def select(self, rule: str) -> None:
        """Keep what the later steps need, and free the sums."""
        sums, findings = self._sums, self.findings
        # Decoding a set uses units that were chosen without it.
        others = [[s for s in self._every_set if s != out] for out in self._every_set]
        others = others if len(self.sets) > 2 else []
        passing, *passing_without = sums.select(rule, [self._every_set, *others])
        selected = np.flatnonzero(passing)
        curves = sums.curves(selected)
        order = np.argsort(curves.argmax(axis=0), kind="stable")
        self.selected, self._first_curves = selected[order], curves[:, order]
        self.preferred = self._first_curves.argmax(axis=0)
        self._noise = sums.noise(self.selected)

        rng, responsive = np.random.default_rng(self.seed), sums.responsive()
        self._decoders: dict[tuple[int, str], tuple[Positions, Responses]] = {}
        for held_out, (kept, mask) in enumerate(zip(others, passing_without, strict=True)):
            chosen = np.flatnonzero(mask)
            drawn = np.sort(rng.choice(responsive, len(chosen), replace=False))
            for kind, units in {"selected": chosen, "random": drawn}.items() if mask.any() else ():
                self._decoders[held_out, kind] = units, sums.curves(units, kept)
        self._errors: dict[tuple[int, str], list[int]] = {key: [] for key in self._decoders}

        count = len(selected)
        findings.add(
            "units/selected_fraction", count / self.units, wilson_interval(count, self.units)
        )
        findings.add("units/selected", count)
        findings.add("units/total", self.units)
        for row in findings.tables["shares"][-len(RULES) :]:
            findings.add(f"units/{row['rule']}_fraction", row["selected"])
            if row["rule"] == rule:
                findings.add("units/shuffled_fraction", row["shuffled"])
        if not count:
            findings.notes.append("no unit passes the rule, so there is no tuning or read-out")
        self._totals = np.zeros((len(self.sets), len(self.numbers), count), dtype=np.float32)
        self._measured = 0
        del self._sums, self._shuffled

    def measure(self, sets: Positions, numbers: Positions, responses: Responses) -> None:
        for set_, number, response in zip(sets, numbers, responses, strict=True):
            self._totals[set_, number] += response[self.selected]
        self._measured += len(responses)
        for (held_out, kind), (units, templates) in self._decoders.items():
            if (own := sets == held_out).any():
                read = self.numbers[tuning.closest(templates, responses[own][:, units])]
                self._errors[held_out, kind] += np.abs(read - self.numbers[numbers[own]]).tolist()

    def conclude(self, pool_templates: bool = False) -> None:
        self._conclude_decoding()
        images_a_number = self._measured / len(self.numbers)
        self._totals *= len(self.sets) / images_a_number
        self.curves = self._totals.mean(axis=0)
        self._templates = self.curves if pool_templates else np.concatenate(self._totals)
        del self._totals
        if not len(self.selected):
            return
        findings, count = self.findings, len(self.selected)
        preferred = self.numbers[self.preferred]
        error = np.sqrt(self._noise / images_a_number)
        peaked, monotonic = tuning.curve_shapes(self.curves, self.preferred, error)
        kinds = {"peaked": peaked, "monotonic": monotonic}
        for low in (1, 11, 21):
            kinds[f"preferring_{low}_{low + 9}"] = (preferred >= low) & (preferred < low + 10)
        for kind, members in kinds.items():
            findings.add(
                f"units/{kind}_share", members.mean(), wilson_interval(int(members.sum()), count)
            )
        reliability = tuning.column_correlations(self._first_curves, self.curves)
        findings.add("tuning/reliability", float(reliability.mean()))

        normalised = tuning.normalise(self.curves)
        for position in np.unique(self.preferred):
            members = self.preferred == position
            curve, peak = normalised[:, members].mean(axis=1), int(self.numbers[position])
            findings.tables["tuning"] += [
                {"preferred": peak, "units": int(members.sum()), "number": n, "response": r}
                for n, r in zip(self.numbers.tolist(), curve.tolist(), strict=True)
            ]
            # At either end of the range, only half of a curve can be seen.
            if 0 < position < len(self.numbers) - 1 and np.ptp(curve) > 0:
                self._fit_gaussians(peak, tuning.normalise(curve.astype(float)))
        self._conclude_weber()

    def _fit_gaussians(self, preferred: int, curve: NDArray[np.floating]) -> None:
        row: dict[str, float] = {"preferred": preferred}
        for axis, scale in weber.AXES.items():
            centre = float(scale(np.array(float(preferred))))
            fit = weber.fit_gaussian(scale(self.numbers.astype(float)), curve, centre)
            row |= {f"width_{axis}": fit.width, f"r2_{axis}": fit.r2}
        self.findings.tables["weber"].append(row)

    def _conclude_weber(self) -> None:
        fits = self.findings.tables.get("weber", [])
        if len(fits) < 3:
            self.findings.notes.append("too few numbers are preferred to test Weber's law")
            return
        for axis in weber.AXES:
            self.findings.add_mean(f"weber/r2_{axis}", (fit[f"r2_{axis}"] for fit in fits))
        self.findings.add_mean("weber/log_advantage", (f["r2_log"] - f["r2_linear"] for f in fits))
        for axis in ("linear", "log"):
            line = stats.linregress(
                [f["preferred"] for f in fits], [f[f"width_{axis}"] for f in fits]
            )
            interval = (
                t_interval(line.slope, line.stderr, len(fits) - 2)
                if np.isfinite(line.stderr)
                else None
            )
            self.findings.add(f"weber/width_slope_{axis}", line.slope, interval)

    def _conclude_decoding(self) -> None:
        rows = self.findings.tables["decoding"]
        for held_out, name in enumerate(self.sets):
            if (held_out, "selected") in self._errors:
                errors = {
                    k: float(np.mean(self._errors[held_out, k])) for k in ("selected", "random")
                }
                rows.append(
                    {"set": name, "units": len(self._decoders[held_out, "selected"][0])} | errors
                )
        # A mean over only the sets that happened to have units would not be comparable.
        if len(rows) == len(self.sets):
            for kind in ("selected", "random"):
                self.findings.add_mean(f"decoding/{kind}_error", (row[kind] for row in rows))
            self.findings.add_mean(
                "decoding/gain", (row["random"] - row["selected"] for row in rows)
            )
            guesses = np.abs(self.numbers - np.median(self.numbers))
            self.findings.add("decoding/constant_guess_error", float(guesses.mean()))

    def read(self, responses: Responses) -> NDArray[np.int64]:
        """The number of the mean response that is closest to each image's, in selected units."""
        nearest = tuning.closest(self._templates, responses[:, self.selected])
        return self.numbers[nearest % len(self.numbers)]

    def pictured_curves(self) -> NDArray[np.floating]:
        """Normalised curves (units, numbers) of evenly spaced units, by preferred number."""
        count = len(self.selected)
        shown = np.linspace(0, count - 1, min(count, _UNITS_PICTURED)).round().astype(int)
        return tuning.normalise(self.curves[:, shown]).T
