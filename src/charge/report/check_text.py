"""A check's report as text for the terminal."""

from collections import Counter
from collections.abc import Iterator

from charge.report.wording import count
from charge.scoring.check.rules import FILES, RULES, Problem, Rule
from charge.scoring.check.scene import CheckReport

_EXAMPLES = 4
_FILE_EXAMPLES = 20


def format_check(report: CheckReport) -> str:
    lines = [f"{verdict:10}  {RULES[name].claim}" for name, verdict in report.rules.items()]
    for name, verdict in report.rules.items():
        if verdict == "failed":
            lines += _details(RULES[name], [problem for problem in report.problems if problem.rule == name])
    outcome = "no problems" if report.ok else count(len(report.problems), "problem")
    summary = f"{report.scene}: {outcome} in {report.files:,} files of {report.views:,} views."
    return "\n".join([*lines, "", *report.notes, summary])


def _details(rule: Rule, problems: list[Problem]) -> Iterator[str]:
    yield f"\nFailed: {rule.claim}"
    shown = _FILE_EXAMPLES if rule is FILES else _EXAMPLES
    yield from (f"  {problem.message}" for problem in problems[:shown])
    if len(problems) > shown:
        yield f"  ... and {len(problems) - shown:,} more, which --json lists."
    # A disagreement names both sides. The file at fault is the one that disagrees with many.
    leaders = Counter(file for problem in problems for file in problem.files).most_common(2)
    if len(leaders) == 2 and leaders[0][1] > leaders[1][1]:
        yield f"  Most often involved: {leaders[0][0]}"
    yield f"  {rule.remedy}"
