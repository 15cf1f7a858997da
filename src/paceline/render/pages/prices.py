"""What a page's cost leaves out."""

from paceline.metrics.cost import Cost
from paceline.render.cost import unpriced_rows
from paceline.render.pages.markup import Html, aside, section, table


def unpriced_section(cost: Cost) -> Html:
    if not cost.unpriced:
        return Html()
    meaning = "These are left out of the cost, and a sum that lacks any is marked +. Give prices with --prices FILE."
    return section("Unpriced", aside(meaning), table([["Model", "Why", "Requests", "Tokens"], *unpriced_rows(cost)], 2))
