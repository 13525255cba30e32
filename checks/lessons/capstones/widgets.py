"""The widgets of lesson 08, and the data and pictures that its finished functions work on."""

from base64 import b64encode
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
from checks.display.chart import COLOURS, GREY, figure_png, in_any_theme
from checks.display.output import publish
from checks.display.photo import photograph
from checks.display.scene import Cell, Grid, Scene, cell_texts
from checks.display.show import attempted
from checks.display.widget import Explorer, slider, switch
from checks.judging.exercise import Function


def routing() -> Explorer:
    """Which experts each token chooses, and with what gates."""
    scores = torch.tensor([[2.0, 0, 1, -1], [0, 3, 2, 1], [1, -1, 2, 0], [3, 1, 2, 0]])

    def draw(k: int, first: bool) -> Scene:
        best, chosen = (scores.softmax(1) if first else scores).topk(k)
        gates = torch.zeros(4, 4).scatter(1, chosen, best if first else best.softmax(1))
        taken = (gates > 0).flatten().tolist()

        def grid(name: str, tensor: Tensor, other: int) -> Grid:
            cells = [
                Cell(
                    text,
                    at % 4 if taken[at] else None,
                    "" if taken[at] else "faint",
                    f"Token {at // 4} {'goes' if taken[at] else 'does not go'} to expert {at % 4}",
                    [(other, at)],
                )
                for at, text in enumerate(cell_texts(tensor.round(decimals=2)))
            ]
            return Grid(name, (4, 4), cells, ["T", "E"])

        sums = ", ".join(cell_texts(gates.sum(1).round(decimals=2)))
        notes = [
            "The code returns `(T, k)` gates. The picture puts each gate in its expert's column.",
            f"Number of tokens for each expert: `{(gates > 0).sum(0).tolist()}`.",
            f"Sum of each token's gates: `[{sums}]`.",
        ]
        code = (
            f"scores.softmax(1).topk({k}).values"
            if first
            else f"scores.topk({k}).values.softmax(1)"
        )
        return Scene(code, [grid("scores", scores, 1), grid("gates", gates, 0)], notes)

    return Explorer(draw, {"k": slider("k", 1, 4, 2), "first": switch("softmax before topk")})


def cache_writes() -> Explorer:
    """Two sequences of different lengths, each with new keys for its own row of the cache."""

    def draw(first: int, second: int, steps: int) -> Scene:
        code = "\n".join(
            f"cache[{row}, {start}:{start + steps}] = new[{row}]"
            for row, start in enumerate((first, second))
        )
        cache = (torch.arange(8) < torch.tensor([[first], [second]])).long()
        new = torch.tensor([[10], [20]]) + torch.arange(1, steps + 1)
        scene = attempted(
            {"result": code}, {"cache": cache, "new": new}, {"cache": "B L", "new": "B T"}
        )
        return replace(scene, notes=["Each 1 stands for the key of an earlier token."])

    return Explorer(
        draw,
        {
            "first": slider("positions[0]", 0, 5, 4),
            "second": slider("positions[1]", 0, 5, 1),
            "steps": slider("new tokens", 1, 3, 2),
        },
    )


def solved(name: str, answer: Function) -> bool:
    """Whether `answer` passes the exercise `name`. If not, the reader is told so."""
    passed = verify(name, answer).passed
    if not passed:
        print(f"{name} is not solved yet. When its check passes, run this cell again.")
    return passed


def _panels(count: int, height: float) -> tuple[Figure, list[Axes]]:
    figure = Figure(figsize=(9.2, height), dpi=90, layout="constrained")
    return figure, list(figure.subplots(1, count, squeeze=False)[0])


def _show(figure: Figure, description: str) -> None:
    publish(description, {"image/png": b64encode(figure_png(figure)).decode()})


def _photo(axes: Axes, image: Tensor, title: str) -> None:
    axes.imshow(image.permute(1, 2, 0).clamp(0, 255).to(torch.uint8))
    axes.set_title(title, fontsize=10)
    axes.set_axis_off()


def karate_club() -> tuple[Tensor, Tensor, Tensor]:
    """Zachary's karate club (1977), from networkx: edges both ways, and each member's side."""
    graph = networkx.karate_club_graph()
    source, target = torch.tensor(list(graph.to_directed().edges)).T
    return source, target, torch.tensor([int(graph.nodes[n]["club"] == "Officer") for n in graph])


@in_any_theme
def draw_club(real: Tensor, predicted: Tensor, leaders: Tensor) -> None:
    """The club's two sides, which differ in colour and in shape."""
    graph = networkx.karate_club_graph()
    places = networkx.spring_layout(graph, seed=2)
    figure, panels = _panels(2, 3.8)
    views = {
        "real groups (circles mark the two leaders)": (real, leaders),
        "predicted groups (circles mark the mistakes)": (
            predicted,
            (predicted != real).nonzero()[:, 0],
        ),
    }
    for axes, (title, (side, ringed)) in zip(panels, views.items()):
        networkx.draw_networkx_edges(graph, places, ax=axes, edge_color=GREY, alpha=0.5)
        for number, (shape, colour) in enumerate(zip("os", ("#9ed2f1", "#f2c566"))):
            members = (side == number).nonzero().flatten().tolist()
            networkx.draw_networkx_nodes(graph, places, members, 150, colour, shape, ax=axes)
        for member in ringed.tolist():
            axes.plot(*places[member], "o", markersize=20, fillstyle="none", color=COLOURS[4])
        networkx.draw_networkx_labels(graph, places, font_size=8, ax=axes)
        axes.set_title(title, fontsize=10)
        axes.set_axis_off()
    _show(figure, "The karate club's two groups, real and predicted.")


def _matrices(matrices: Mapping[str, Tensor], rows: str) -> Figure:
    figure, panels = _panels(len(matrices), 2.9)
    reach = max(matrix.abs().max().item() for matrix in matrices.values())
    for axes, (title, matrix) in zip(panels, matrices.items()):
        drawn = axes.imshow(matrix.detach(), "RdBu_r", vmin=-reach, vmax=reach, aspect="auto")
        axes.set_title(title, fontsize=10)
        axes.locator_params(integer=True)
    panels[0].set_ylabel(rows)
    figure.colorbar(drawn)
    return figure


@in_any_theme
def draw_matrices(matrices: Mapping[str, Tensor], rows: str) -> None:
    """Matrices side by side, on one colour scale."""
    _show(_matrices(matrices, rows), f"Matrices, as colours: {', '.join(matrices)}.")


@in_any_theme
def draw_cache(cache: Tensor, starts: Tensor, steps: int) -> None:
    """The first head of each sequence, with an outline round the steps that were written."""
    heads = {
        f"keys of sequence {b} (you wrote the framed part)": each[0].T
        for b, each in enumerate(cache)
    }
    figure = _matrices(heads, "feature")
    for axes, start in zip(figure.axes, starts.tolist()):
        corner, height = (start - 0.5, -0.5), cache.shape[3]
        axes.add_patch(Rectangle(corner, steps, height, fill=False, linewidth=2.5, clip_on=False))
        axes.set_xlabel("time step")
    _show(figure, "Each sequence's key cache, with a frame around the new keys.")


#: Class, score, centre row, centre column, height and width.
OBJECTS = ((0, 0.9, 42, 55, 46, 38), (1, 0.7, 14, 52, 22, 42), (2, 0.5, 102, 78, 14, 32))
CLASSES = ("face", "cap", "ribbons")


def detector_output() -> tuple[Tensor, Tensor, Tensor]:
    """The photograph, and a made-up heatmap and sizes with a blob on each of three things in it."""
    rows, cols = torch.arange(120.0)[:, None], torch.arange(102.0)
    heatmap, sizes = torch.zeros(1, 3, 120, 102), torch.zeros(1, 2, 120, 102)
    for kind, score, row, col, height, width in OBJECTS:
        blob = torch.exp(-((rows - row) ** 2 + (cols - col) ** 2 * 1.1) / 40)
        heatmap[0, kind] = score * blob
        sizes[0][:, blob > 0.2] = torch.tensor([[float(height)], [float(width)]])
    return photograph(120, 102).clone(), heatmap, sizes


@in_any_theme
def draw_boxes(image: Tensor, heatmap: Tensor, found: Mapping[str, tuple[Tensor, ...]]) -> None:
    """The heatmap, and the first image with each set of scores, classes and boxes drawn on it."""
    figure, (first, *panels) = _panels(1 + len(found), 3.4)
    first.imshow(heatmap[0].amax(0), "magma")
    first.set_title("heatmap, all classes", fontsize=10)
    first.set_axis_off()
    for axes, (title, results) in zip(panels, found.items()):
        names = ", ".join(CLASSES[kind] for kind in results[1][0].tolist())
        _photo(axes, image[0], f"{title}: {names}")
        for score, kind, box in reversed([*zip(*(each[0].tolist() for each in results))]):
            (top, left, bottom, right), colour = box, COLOURS[kind]
            size = right - left, bottom - top
            axes.add_patch(Rectangle((left, top), *size, fill=False, color=colour, linewidth=2))
            tag = {"facecolor": "white", "edgecolor": colour, "pad": 1.5}
            axes.text(left, top, f"{score:.2f}", size=8, c="k", ha="right", va="top", bbox=tag)
    _show(figure, f"A heatmap, and boxes on a photograph: {', '.join(found)}.")


SUBJECTS = {
    "face": (150, 90, 390, 330),
    "flag": (0, 0, 140, 140),
    "ribbons": (350, 430, 500, 580),
    "collar": (190, 310, 370, 490),
}


def labelled_photos() -> tuple[Tensor, Tensor]:
    """Four 64 by 64 parts of the photograph, and their one-hot labels."""
    images = torch.cat([photograph(64, 64, crop) for crop in SUBJECTS.values()])
    return images, F.one_hot(torch.arange(len(images))).float()


@in_any_theme
def draw_batch(images: Tensor, labels: Tensor) -> None:
    figure, panels = _panels(len(images), 2.6)
    for axes, image, label in zip(panels, images, labels.tolist()):
        shares = sorted(zip(label, SUBJECTS), reverse=True)
        _photo(axes, image, ", ".join(f"{share:.0%} {name}" for share, name in shares if share))
    _show(figure, "A batch of pictures, each under its label.")
