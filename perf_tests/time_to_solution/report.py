"""The outcomes, as Markdown tables and as a plot."""

from matplotlib.figure import Figure

from cases import TITLES, Problem
from protocol import Outcome
from runs import History, as_words

# Okabe and Ito's colours, which the colour-blind can tell apart.
COLOURS = ["#000000", "#999999", "#E69F00", "#D55E00", "#CC79A7", "#009E73", "#0072B2", "#56B4E9"]


def middle(problem: Problem, outcome: Outcome) -> History:
    """The run of the median seed."""
    return outcome.ranked(problem.target)[len(outcome.histories) // 2]


def heading(problem: Problem) -> str:
    """The first two lines of a problem's table."""
    goal = f"`{problem.program}` to {problem.target:g}"
    return f"| {goal} | Seconds, by seed | Median steps | Tuned to |\n|---|---|---|---|"


def row(problem: Problem, outcome: Outcome) -> str:
    """Where the median seed falls short, it says how far that got."""
    arrivals = [history.arrival(problem.target) for history in outcome.histories]
    seconds = ", ".join(f"{arrival.seconds:.3g}" if arrival else "–" for arrival in arrivals)
    median = middle(problem, outcome)
    arrival = median.arrival(problem.target)
    steps = (
        f"{arrival.step:,}" if arrival else f"{median.least_error:.3g} after {median.seconds:.0f} s"
    )
    return f"| {outcome.contender.name} | {seconds} | {steps} | `{as_words(outcome.settings)}` |"


def verdicts(problem: Problem, outcomes: list[Outcome]) -> list[str]:
    """Talweg's best median time beside each of PyTorch's. A peer that falls short gives a bound."""
    arrivals = {
        outcome.contender.name: arrival
        for outcome in outcomes
        if outcome.contender.library == "Talweg"
        and (arrival := middle(problem, outcome).arrival(problem.target))
    }
    if not arrivals:
        return []
    name, best = min(arrivals.items(), key=lambda item: item[1].seconds)
    lines = []
    for peer in (outcome for outcome in outcomes if outcome.contender.library != "Talweg"):
        history = middle(problem, peer)
        arrival = history.arrival(problem.target)
        if arrival is None:
            ratio = history.seconds / best.seconds
            lines.append(f"{name} gets there over {ratio:.1f}× sooner than {peer.contender.name}.")
            continue
        lines.append(
            f"{name} gets there {arrival.seconds / best.seconds:.1f}× sooner than "
            f"{peer.contender.name}, which takes {arrival.step / best.step:.1f}× the steps. "
            "The rest is the cost of a step, with its loss and gradient."
        )
    return lines


def plot(problem: Problem, outcomes: list[Outcome]) -> Figure:
    """The least error so far, against steps and against seconds."""
    figure = Figure(figsize=(10, 4.2), layout="constrained")
    panels = figure.subplots(1, 2, sharey=True)
    for panel, axis in zip(panels, ("step", "seconds"), strict=True):
        for outcome in outcomes:
            contender = outcome.contender
            for history in outcome.histories:
                is_median = history is middle(problem, outcome)
                errors = [point.error for point in history.points]
                panel.loglog(
                    [getattr(point, axis) for point in history.points],
                    [min(errors[: k + 1]) for k in range(len(errors))],
                    color=COLOURS[list(TITLES).index(contender.method)],
                    linestyle="-" if contender.library == "Talweg" else "--",
                    linewidth=1.8 if is_median else 0.6,
                    alpha=1 if is_median else 0.3,
                    label=contender.name if is_median else None,
                )
        panel.axhline(problem.target, color="black", linewidth=0.7, linestyle=":")
        panel.set(title=problem.program, xlabel="steps" if axis == "step" else "seconds")
    panels[0].set_ylabel(f"least {problem.error_name} so far")
    if problem.plotted_down_to is not None:
        panels[0].set_ylim(bottom=0.7 * problem.plotted_down_to)
    if problem.plotted_up_to is not None:
        panels[0].set_yscale("linear")
        panels[0].set_ylim(0.9 * problem.target, problem.plotted_up_to)
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=5)
    return figure
