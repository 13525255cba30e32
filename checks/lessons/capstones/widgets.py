"""The widgets of lesson 08, and the data and the figures for trying out the finished functions."""

from collections.abc import Mapping
from dataclasses import replace

import networkx
import torch
import torch.nn.functional as F
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from torch import Tensor

from checks.catalog import verify
from checks.display.chart import (
    CHART_COLOURS,
    CHART_DPI,
    CHART_FONT_SIZE,
    CHART_GREY,
    figure_formats,
    figure_png,
    with_grey_text,
)
from checks.display.output import publish
from checks.display.photo import PORTRAIT, photograph
from checks.display.scene import Grid, Scene, Square, square_texts
from checks.display.show import scene_from_code
from checks.display.widget import Explorer, checkbox, slider
from checks.judging.exercise import Function

_FIGURE_WIDTH_INCHES = 9.2
_SMALL_FONT_SIZE = 8


def routing() -> Explorer:
    """Show which experts each token chooses, and with which gates."""
    scores = torch.tensor([[2.0, 0, 1, -1], [0, 3, 2, 1], [1, -1, 2, 0], [3, 1, 2, 0]])

    def draw(k: int, first: bool) -> Scene:
        if first:  # The softmax comes first, before `topk`.
            code = f"scores.softmax(1).topk({k}).values"
            top_gates, experts = scores.softmax(1).topk(k)
        else:
            code = f"scores.topk({k}).values.softmax(1)"
            top_scores, experts = scores.topk(k)
            top_gates = top_scores.softmax(1)
        gates = torch.zeros_like(scores).scatter(1, experts, top_gates)
        routed = gates > 0

        panels = [
            _routing_grid("scores", scores, routed, linked_panel=1),
            _routing_grid("gates", gates, routed, linked_panel=0),
        ]
        sums = ", ".join(square_texts(gates.sum(1).round(decimals=2)))
        notes = [
            "The code returns `(T, k)` gates. The picture puts each gate in its expert's column.",
            f"Number of tokens for each expert: `{routed.sum(0).tolist()}`.",
            f"Sum of each token's gates: `[{sums}]`.",
        ]
        return Scene(code, panels, notes)

    controls = {"k": slider("k", low=1, high=4, value=2), "first": checkbox("softmax before topk")}
    return Explorer(draw, controls)


def _routing_grid(name: str, values: Tensor, routed: Tensor, linked_panel: int) -> Grid:
    """Draw a (tokens, experts) matrix, in each expert's colour where the mask `routed` is True."""
    squares = []
    for flat_index, text in enumerate(square_texts(values.round(decimals=2))):
        token, expert = divmod(flat_index, values.shape[1])
        links = [(linked_panel, flat_index)]
        if routed[token, expert]:
            caption = f"Token {token} goes to expert {expert}"
            squares.append(Square(text, colour=expert, caption=caption, links=links))
        else:
            caption = f"Token {token} does not go to expert {expert}"
            squares.append(Square(text, mark="faint", caption=caption, links=links))
    return Grid(name, tuple(values.shape), squares, axes=["T", "E"])


def cache_writes() -> Explorer:
    """Write new keys for two sequences of different lengths, each into its row of a KV cache."""
    cache_length = 8

    def draw(first: int, second: int, steps: int) -> Scene:
        code = (
            f"cache[0, {first}:{first + steps}] = new[0]\n"
            f"cache[1, {second}:{second + steps}] = new[1]"
        )
        cache = (torch.arange(cache_length) < torch.tensor([[first], [second]])).long()
        new = torch.tensor([[10], [20]]) + torch.arange(1, steps + 1)
        axes = {"cache": "B L", "new": "B T"}
        scene = scene_from_code({"result": code}, {"cache": cache, "new": new}, axes)
        return replace(scene, notes=["Each 1 stands for the key of an earlier token."])

    controls = {
        "first": slider("positions[0]", low=0, high=5, value=4),
        "second": slider("positions[1]", low=0, high=5, value=1),
        "steps": slider("new tokens", low=1, high=3, value=2),
    }
    return Explorer(draw, controls)


def solved(name: str, answer: Function) -> bool:
    """Return whether `answer` passes the exercise `name`. If it does not, print a line about it."""
    passed = verify(name, answer).passed
    if not passed:
        print(f"{name} is not solved yet. When its check passes, run this cell again.")
    return passed


def _row_of_axes(count: int, height_inches: float) -> tuple[Figure, list[Axes]]:
    size = (_FIGURE_WIDTH_INCHES, height_inches)
    figure = Figure(figsize=size, dpi=CHART_DPI, layout="constrained")
    return figure, list(figure.subplots(1, count, squeeze=False)[0])


def _publish_figure(figure: Figure, description: str, details: str) -> None:
    """Show a figure. Its text alternative is `description`, followed by `details` from the data."""
    publish(description, *figure_formats(figure_png(figure), f"{description} {details}"))


def _show_only_title(axes: Axes, title: str) -> None:
    axes.set_title(title, fontsize=CHART_FONT_SIZE)
    axes.set_axis_off()


def _draw_photo(axes: Axes, image: Tensor, title: str) -> None:
    axes.imshow(image.permute(1, 2, 0).clamp(0, 255).to(torch.uint8))
    _show_only_title(axes, title)


def karate_club() -> tuple[Tensor, Tensor, Tensor]:
    """Return Zachary's karate club (1977), from networkx.

    The results are the source and the target of each edge, in both directions, and the group
    (0 or 1) of each member.
    """
    graph = networkx.karate_club_graph()
    source, target = torch.tensor(list(graph.to_directed().edges)).T
    groups = [1 if graph.nodes[member]["club"] == "Officer" else 0 for member in graph]
    return source, target, torch.tensor(groups)


#: The marker and the colour of each group: pale blue circles, and pale orange squares.
_GROUP_STYLES = (("o", "#9ed2f1"), ("s", "#f2c566"))
_RING_COLOUR = CHART_COLOURS[4]  # red


@with_grey_text
def draw_club(real: Tensor, predicted: Tensor, leaders: Tensor) -> None:
    """Draw the club's real groups beside the predicted ones. Groups differ in colour and shape."""
    graph = networkx.karate_club_graph()
    layout = networkx.spring_layout(graph, seed=2)

    def draw_groups(axes: Axes, groups: Tensor, ringed: Tensor, title: str) -> None:
        networkx.draw_networkx_edges(graph, layout, ax=axes, edge_color=CHART_GREY, alpha=0.5)
        for group, (marker, colour) in enumerate(_GROUP_STYLES):
            members = (groups == group).nonzero().flatten().tolist()
            networkx.draw_networkx_nodes(
                graph, layout, members, node_size=150, node_color=colour, node_shape=marker, ax=axes
            )
        for member in ringed.tolist():
            axes.plot(*layout[member], "o", markersize=20, fillstyle="none", color=_RING_COLOUR)
        networkx.draw_networkx_labels(graph, layout, font_size=_SMALL_FONT_SIZE, ax=axes)
        _show_only_title(axes, title)

    figure, (left, right) = _row_of_axes(2, height_inches=3.8)
    mistakes = (predicted != real).nonzero()[:, 0]
    draw_groups(left, real, leaders, "real groups (circles mark the two leaders)")
    draw_groups(right, predicted, mistakes, "predicted groups (circles mark the mistakes)")
    details = (
        f"Each is a graph of {len(real)} members and their friendships. "
        f"The leaders are members {leaders.tolist()}. "
    )
    if len(mistakes):
        details += f"The prediction is wrong for members {mistakes.tolist()}."
    else:
        details += "The prediction is right for every member."
    _publish_figure(figure, "The karate club's two groups, real and predicted.", details)


def _matrices_figure(matrices: Mapping[str, Tensor], row_label: str) -> Figure:
    figure, all_axes = _row_of_axes(len(matrices), height_inches=2.9)
    largest = max(matrix.abs().max().item() for matrix in matrices.values())
    for axes, (title, matrix) in zip(all_axes, matrices.items()):
        image = axes.imshow(matrix.detach(), "RdBu_r", vmin=-largest, vmax=largest, aspect="auto")
        axes.set_title(title, fontsize=CHART_FONT_SIZE)
        axes.locator_params(integer=True)
    all_axes[0].set_ylabel(row_label)
    figure.colorbar(image)
    return figure


@with_grey_text
def draw_matrices(matrices: Mapping[str, Tensor], rows: str) -> None:
    """Draw matrices side by side, on one colour scale. `rows` labels the vertical axis."""
    description = f"Matrices, as colours: {', '.join(matrices)}."
    sentences = [f"Each row is a {rows}."]
    earlier: dict[str, Tensor] = {}
    for title, matrix in matrices.items():
        sentences.append(_matrix_alt(title, matrix, earlier))
        earlier[title] = matrix
    _publish_figure(_matrices_figure(matrices, rows), description, " ".join(sentences))


def _matrix_alt(title: str, matrix: Tensor, earlier: Mapping[str, Tensor]) -> str:
    """Say which of the `earlier` matrices this one looks like, or else summarize its values."""
    for other_title, other in earlier.items():
        if matrix.shape == other.shape and torch.allclose(matrix, other, atol=1e-4):
            return f'"{title}" looks the same as "{other_title}".'
    return (
        f'"{title}" has shape {tuple(matrix.shape)}, and {matrix.count_nonzero()} elements that '
        f"are not 0. Its values go from {matrix.min():.2f} to {matrix.max():.2f}."
    )


@with_grey_text
def draw_cache(cache: Tensor, starts: Tensor, steps: int) -> None:
    """Draw the first head of each sequence, with a frame around the newly written time steps."""
    first_heads = {
        f"keys of sequence {sequence} (you wrote the framed part)": heads[0].T
        for sequence, heads in enumerate(cache)
    }
    figure = _matrices_figure(first_heads, "feature")
    features = cache.shape[3]
    for axes, start in zip(figure.axes, starts.tolist()):
        # `imshow` centres each element on its index, so its edges are 0.5 away.
        corner = (start - 0.5, -0.5)
        axes.add_patch(Rectangle(corner, steps, features, fill=False, linewidth=2.5, clip_on=False))
        axes.set_xlabel("time step")
    details = " ".join(
        f"In sequence {sequence}, the frame covers time steps {start} to {start + steps - 1} "
        f"of {cache.shape[2]}."
        for sequence, start in enumerate(starts.tolist())
    )
    _publish_figure(figure, "Each sequence's key cache, with a frame around the new keys.", details)


#: Three objects in the photograph, each as (class, score, centre row, centre column, height,
#: width).
OBJECTS = ((0, 0.9, 42, 55, 46, 38), (1, 0.7, 14, 52, 22, 42), (2, 0.5, 102, 78, 14, 32))
CLASSES = ("face", "cap", "ribbons")

_DETECTOR_IMAGE_SHAPE = (120, 102)
#: A peak falls to 1/e of its maximum at this squared distance from its centre, in pixels.
_PEAK_SPREAD = 40
#: This makes each peak cover slightly fewer columns than rows.
_PEAK_COLUMN_WEIGHT = 1.1
#: An object's size is stored at each pixel where its peak is above this fraction of its maximum.
_MIN_PEAK_FOR_SIZE = 0.2


def detector_output() -> tuple[Tensor, Tensor, Tensor]:
    """Return the photograph, with a made-up heatmap and sizes that have a peak at each object."""
    image_height, image_width = _DETECTOR_IMAGE_SHAPE
    rows = torch.arange(float(image_height))[:, None]
    cols = torch.arange(float(image_width))
    heatmap = torch.zeros(1, len(CLASSES), image_height, image_width)
    sizes = torch.zeros(1, 2, image_height, image_width)
    for class_index, score, row, col, height, width in OBJECTS:
        squared_distance = (rows - row) ** 2 + (cols - col) ** 2 * _PEAK_COLUMN_WEIGHT
        peak = torch.exp(-squared_distance / _PEAK_SPREAD)
        heatmap[0, class_index] = score * peak
        sizes[0][:, peak > _MIN_PEAK_FOR_SIZE] = torch.tensor([[float(height)], [float(width)]])
    return photograph(image_height, image_width).clone(), heatmap, sizes


@with_grey_text
def draw_boxes(image: Tensor, heatmap: Tensor, found: Mapping[str, tuple[Tensor, ...]]) -> None:
    """Draw the heatmap, and the first image once for each (scores, classes, boxes) in `found`."""
    figure, (heatmap_axes, *photo_axes) = _row_of_axes(1 + len(found), height_inches=3.4)
    heatmap_axes.imshow(heatmap[0].amax(0), "magma")
    _show_only_title(heatmap_axes, "heatmap, all classes")
    sentences = [f"{PORTRAIT}. The heatmap is bright at each object: {', '.join(CLASSES)}."]
    for axes, (title, results) in zip(photo_axes, found.items()):
        scores, classes, boxes = (batch[0].tolist() for batch in results)
        names = ", ".join(CLASSES[class_index] for class_index in classes)
        _draw_photo(axes, image[0], f"{title}: {names}")
        scored = [f"{CLASSES[index]} {score:.2f}" for index, score in zip(classes, scores)]
        sentences.append(f'The boxes and scores of "{title}" are: {", ".join(scored)}.')
        # The first box is drawn last, so that it is on top.
        for score, class_index, box in reversed(list(zip(scores, classes, boxes))):
            _draw_scored_box(axes, box, score, CHART_COLOURS[class_index])
    description = f"A heatmap, and boxes on a photograph: {', '.join(found)}."
    _publish_figure(figure, description, " ".join(sentences))


def _draw_scored_box(axes: Axes, box: list[float], score: float, colour: str) -> None:
    top, left, bottom, right = box
    axes.add_patch(
        Rectangle((left, top), right - left, bottom - top, fill=False, color=colour, linewidth=2)
    )
    axes.text(
        left,
        top,
        f"{score:.2f}",
        size=_SMALL_FONT_SIZE,
        color="black",
        ha="right",
        va="top",
        bbox={"facecolor": "white", "edgecolor": colour, "pad": 1.5},
    )


#: The (left, top, right, bottom) of four parts of the original photograph.
SUBJECTS = {
    "face": (150, 90, 390, 330),
    "flag": (0, 0, 140, 140),
    "ribbons": (350, 430, 500, 580),
    "collar": (190, 310, 370, 490),
}


def labelled_photos() -> tuple[Tensor, Tensor]:
    """Return four 64 by 64 parts of the photograph, and their one-hot labels."""
    images = torch.cat([photograph(64, 64, crop) for crop in SUBJECTS.values()])
    return images, F.one_hot(torch.arange(len(images))).float()


@with_grey_text
def draw_batch(images: Tensor, labels: Tensor) -> None:
    """Draw each image below its label, such as "75% face, 25% flag"."""
    figure, all_axes = _row_of_axes(len(images), height_inches=2.6)
    for axes, image, label in zip(all_axes, images, labels.tolist()):
        largest_first = sorted(zip(label, SUBJECTS), reverse=True)
        title = ", ".join(f"{weight:.0%} {name}" for weight, name in largest_first if weight)
        _draw_photo(axes, image, title)
    titles = "; ".join(axes.get_title() for axes in all_axes)
    details = f"They are made from parts of Grace Hopper's portrait. The labels are: {titles}."
    _publish_figure(figure, "A batch of pictures, each under its label.", details)
