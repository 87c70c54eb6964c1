"""The kinds of panel that the dashboard is made of. None of them draws an absent figure."""

from dataclasses import dataclass
from string import ascii_uppercase
from typing import Any

from grafana_foundation_sdk.builders import common, dashboard, prometheus, stat, statetimeline, timeseries
from grafana_foundation_sdk.models import common as choice
from grafana_foundation_sdk.models import dashboard as model

SOURCE = model.DataSourceRef(type_val="prometheus", uid="${datasource}")

#: A query's values 1, 2, ... as words, each with its colour.
States = dict[str, str]


@dataclass(frozen=True)
class Line:
    legend: str
    query: str
    colour: str | None = None
    dashed: bool = False  # a limit, as opposed to a measurement


def graph(title: str, about: str, unit: str, *lines: Line, empty: str = "No data") -> timeseries.Panel:
    legend = common.VizLegendOptions().show_legend(True).display_mode(choice.LegendDisplayMode.LIST)
    tooltip = common.VizTooltipOptions().mode(choice.TooltipDisplayMode.MULTI).sort(choice.SortOrder.DESCENDING)
    panel = (
        _panel(timeseries.Panel(), title, about, empty)
        .unit(unit)
        .axis_soft_min(0)
        .span_nulls(False)
        .line_width(2)
        .color_scheme(dashboard.FieldColor().mode(model.FieldColorModeId.PALETTE_CLASSIC))
        .legend(legend.placement(choice.LegendPlacement.BOTTOM))
        .tooltip(tooltip)
    )
    for name, line in zip(ascii_uppercase, lines, strict=False):
        panel.with_target(_query(line, name).range())
        style = []
        if line.colour:
            style.append(model.DynamicConfigValue("color", {"mode": "fixed", "fixedColor": line.colour}))
        if line.dashed:
            style.append(model.DynamicConfigValue("custom.lineStyle", {"fill": "dash", "dash": [10, 10]}))
        if style:
            panel.override_by_query(name, style)
    return panel


def timeline(title: str, about: str, states: States, line: Line, *, empty: str = "No data") -> statetimeline.Panel:
    """One lane for each series."""
    return (
        _with_states(_panel(statetimeline.Panel(), title, about, empty), states)
        .with_target(_query(line).range())
        .merge_values(True)
        .show_value(choice.VisibilityMode.AUTO)
        .fill_opacity(80)
        .legend(common.VizLegendOptions().show_legend(False))
    )


def tiles(title: str, about: str, states: States, line: Line, *, empty: str = "No data") -> stat.Panel:
    """One tile for each series. The query is instant, so a value from earlier in the range never passes for now."""
    return (
        _with_states(_panel(stat.Panel(), title, about, empty), states)
        .with_target(_query(line).instant())
        .reduce_options(common.ReduceDataOptions().calcs(["last"]))
        .color_mode(choice.BigValueColorMode.BACKGROUND)
        .graph_mode(choice.BigValueGraphMode.NONE)
        .text_mode(choice.BigValueTextMode.VALUE_AND_NAME)
    )


def _panel(panel: Any, title: str, about: str, empty: str) -> Any:
    return panel.title(title).description(about).datasource(SOURCE).no_value(empty).height(8)


def _with_states(panel: Any, states: States) -> Any:
    """Whatever has no state is grey; Grafana's default would make it green."""
    words = {
        str(value): model.ValueMappingResult(text=text, color=colour, index=value)
        for value, (text, colour) in enumerate(states.items(), 1)
    }
    grey = dashboard.FieldColor().mode(model.FieldColorModeId.FIXED).fixed_color("gray")
    return panel.mappings([model.ValueMap(words)]).color_scheme(grey)


def _query(line: Line, name: str = "A") -> prometheus.Dataquery:
    return prometheus.Dataquery().ref_id(name).datasource(SOURCE).expr(line.query).legend_format(line.legend)
