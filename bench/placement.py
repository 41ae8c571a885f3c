"""The case for placement: a seeded simulation of the policies, described in placement_model.h."""

import json
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from tests.harness.locations import CALVE

from .cases import FULL_ROWS, INPUTS
from .engines import HERE
from .plot import COLOURS, text
from .report import Line

SIMULATOR = CALVE.parent / "simulate_placement"
LEFT, WIDTH, BAR_WIDTH, ROW, PANEL_TOP = 130, 185, 115, 19, 62


@dataclass(frozen=True)
class Outcome:
    shards: int
    disks: int
    host: str
    policy: str
    starts: int
    collisions: int
    busiest_mean: float
    busiest_p99: float
    foresight_mean: float

    @property
    def scenario(self) -> str:
        return f"{self.shards} shards on {self.disks} disks, {self.host} host"

    @property
    def collision_share(self) -> float:
        return self.collisions / self.starts


# For each scenario, an outcome for each policy. The default's comes first.
Scenarios = Mapping[str, Sequence[Outcome]]


def simulate() -> Scenarios:
    output = subprocess.run([SIMULATOR], check=True, stdout=subprocess.PIPE, text=True).stdout
    scenarios: dict[str, list[Outcome]] = {}
    for line in output.splitlines():
        outcome = Outcome(**json.loads(line))
        scenarios.setdefault(outcome.scenario, []).append(outcome)
    return scenarios


def panel(
    top: int, title: str, scenarios: Scenarios, bar: Callable[[Outcome], tuple[float, str]]
) -> list[str]:
    """A row of bar charts. `bar` gives a bar's length, on a scale that all share, and its label."""
    longest = max(bar(each)[0] for outcomes in scenarios.values() for each in outcomes)
    parts = [f'<g font-weight="bold">{text(10, top + 16, title)}</g>']
    for column, (name, outcomes) in enumerate(scenarios.items()):
        left = LEFT + WIDTH * column
        sizes, host = name.split(", ")
        parts += [text(left, top + PANEL_TOP - 22, sizes), text(left, top + PANEL_TOP - 7, host)]
        for row, outcome in enumerate(outcomes):
            y = top + PANEL_TOP + ROW * row
            length, label = bar(outcome)
            width = round(BAR_WIDTH * length / longest, 1)
            fill, ink = ("#a9b1ba", "#333") if row else (COLOURS[0], COLOURS[0])
            parts += [
                f'<rect x="{left}" y="{y + 3}" width="{width}" height="13" fill="{fill}"/>',
                text(round(left + width + 5, 1), y + 14, label, colour=ink),
            ]
            if column == 0:
                policy = outcome.policy if row else f"{outcome.policy} (default)"
                parts.append(text(left - 7, y + 14, policy, "end", ink))
        axis = f"M{left} {top + PANEL_TOP}v{ROW * len(outcomes)}"
        parts.append(f'<path d="{axis}" stroke="#888"/>')
    return parts


def svg(scenarios: Scenarios) -> str:
    outcomes = next(iter(scenarios.values()))
    height = PANEL_TOP + ROW * len(outcomes) + 14
    size = f'width="{LEFT + WIDTH * len(scenarios)}" height="{2 * height}"'
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12">',
        f'<rect {size} fill="white"/>',
        *panel(
            0,
            f"Share of {outcomes[0].starts:,} starts with an avoidable collision",
            scenarios,
            lambda each: (each.collision_share, f"{each.collision_share:.1%}"),
        ),
        *panel(
            height,
            "Load of the busiest disk above the best possible, on average",
            scenarios,
            lambda each: (each.busiest_mean - 1, f"+{each.busiest_mean - 1:.0%}"),
        ),
    ]
    return "\n".join([*parts, "</svg>\n"])


def placement(rows: int, repeats: int) -> list[Line]:
    scenarios = simulate()
    path = (HERE.parent / "docs" if rows == FULL_ROWS else INPUTS) / "placement.svg"
    path.write_text(svg(scenarios))
    print(f"  drew {path}", file=sys.stderr)

    lines = []
    for name, outcomes in scenarios.items():
        ours, chance = outcomes[0], next(each for each in outcomes if each.policy == "random")
        lines += [
            Line(
                f"Placing {name}: collisions in {ours.starts:,} starts",
                f"{ours.collisions:,}",
                f"random {chance.collisions:,}",
                target="none",
                met=ours.collisions == 0,
            ),
            Line(
                f"Placing {name}: busiest disk over the best possible",
                f"{ours.busiest_mean:.2f}",
                f"random {chance.busiest_mean:.2f}",
                f"{ours.busiest_mean / chance.busiest_mean:.2f}",
            ),
        ]
    return lines


CASES = {"placement": placement}
