"""Lays a pipeline's boxes out in rows, top to bottom, and writes its counts on them."""

from dataclasses import dataclass, field
from statistics import fmean
from typing import NamedTuple

from datastreams.console.picture import Box
from datastreams.console.reports import PipelineReport, StageReport, WorkerReport, total, worst
from datastreams.console.words import number, size

HEIGHT, ROW, GAP, LETTER = 46, 74, 16, 7.4
LONGEST = 44

#: How many dead letters there are, by stage and step.
type Dead = dict[tuple[str, str], int]


@dataclass(eq=False)
class Shape:
    """A box, or with no box a bend where a long arrow crosses a row."""

    box: Box | None
    note: str = ""
    #: The step at which its dead letters failed, if it has any.
    failing: str = ""
    state: str = ""
    above: list[Shape] = field(default_factory=list)
    x: float = 0
    y: float = 0

    @property
    def label(self) -> str:
        label = self.box.label if self.box else ""
        half = LONGEST // 2
        return label if len(label) <= LONGEST else f"{label[:half]}…{label[1 - half :]}"

    @property
    def width(self) -> int:
        return (
            round(max(len(self.label) * LETTER, len(self.note) * 6.2, 80) + 28) if self.box else 0
        )

    @property
    def left(self) -> int:
        return round(self.x - self.width / 2)


class Drawing(NamedTuple):
    shapes: list[Shape]
    #: SVG paths, each with whether it ends in an arrowhead.
    arrows: list[tuple[str, bool]]
    width: int
    height: int


def _shape(box: Box, pipeline: PipelineReport, sources: list[WorkerReport], dead: Dead) -> Shape:
    stages = [each for each in pipeline.stages if each.stage.name in box.stages]
    readers = [each for each in stages if each.stage.topic.name == box.label]
    notes: list[str] = []
    state = ""
    if box.kind == "source":
        state = next(source.state for source in sources if source.name == box.label)
        notes.append(state)
    if box.kind == "sink" and stages:
        state = worst(stages).state
        notes.append(f"{number(sum(each.outputs.total() for each in stages))} delivered")
    if box.stores:
        sizes = {store.name: held for each in stages for store, held in each.stores}
        notes.append(f"keeps {size(total([sizes.get(name) for name in box.stores]))}")
    if box.kind == "topic" and readers:
        notes.append(f"{number(max(each.handled for each in readers))} done")
        notes.append(f"lag {number(total([each.lag for each in readers]))}")
    elif box.kind == "topic":
        notes.append(f"{number(sum(each.outputs[box.label] for each in stages))} written")

    def step(stage: StageReport) -> str:
        if box.kind != "topic":
            return box.label
        return "decode" if stage in readers else f"to({box.label})"

    places = [(each.stage.name, step(each)) for each in stages]
    if failing := [place for place in places if place in dead]:
        notes.append(f"{number(sum(dead[place] for place in failing))} dead")
    return Shape(box, " · ".join(notes), failing[0][1] if failing else "", state)


def _depths(boxes: list[Box]) -> dict[Box, int]:
    depths: dict[Box, int] = {}

    def depth(box: Box) -> int:
        if box not in depths:
            depths[box] = -1  # Ends a loop through topics.
            depths[box] = 1 + max(map(depth, box.parents), default=-1)
        return depths[box]

    return {box: depth(box) for box in boxes}


def _place(row: list[Shape]) -> None:
    """Put each shape under its parents, push overlapping ones apart, and share the shift."""
    wanted = {shape: fmean([above.x for above in shape.above] or [0]) for shape in row}
    edge = -float("inf")
    for shape in sorted(row, key=wanted.__getitem__):
        shape.x = max(wanted[shape], edge + GAP + shape.width / 2)
        edge = shape.x + shape.width / 2
    shift = fmean(shape.x - wanted[shape] for shape in row)
    for shape in row:
        shape.x -= shift


def _arrow(start: Shape, end: Shape) -> tuple[str, bool]:
    top, bottom = start.y + HEIGHT, end.y - (2 if end.box else 0)
    middle = (top + bottom) / 2
    path = f"M{start.x},{top} C{start.x},{middle} {end.x},{middle - 4} {end.x},{bottom - 6}"
    return f"{path} V{bottom if end.box else end.y + HEIGHT}", end.box is not None


def draw(
    boxes: list[Box], pipeline: PipelineReport, sources: list[WorkerReport], dead: Dead
) -> Drawing:
    depths = _depths(boxes)
    shapes = {box: _shape(box, pipeline, sources, dead) for box in boxes}
    rows: list[list[Shape]] = [[] for _ in range(max(depths.values()) + 1)]
    for box, shape in shapes.items():
        rows[depths[box]].append(shape)
        for parent in box.parents:
            above = shapes[parent]
            for crossed in rows[depths[parent] + 1 : depths[box]]:
                crossed.append(above := Shape(None, above=[above]))
            shape.above.append(above)
    for row in filter(None, rows):
        _place(row)
    everything = [shape for row in rows for shape in row]
    margin = min(shape.left for shape in everything) - 2
    for depth, row in enumerate(rows):
        for shape in row:
            shape.x, shape.y = round(shape.x - margin), depth * ROW + 2
    return Drawing(
        list(shapes.values()),
        [_arrow(above, shape) for shape in everything for above in shape.above],
        max(shape.left + shape.width for shape in everything) + 2,
        (len(rows) - 1) * ROW + HEIGHT + 4,
    )
