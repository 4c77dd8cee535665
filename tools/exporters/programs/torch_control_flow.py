"""PyTorch programs with branches and loops: scripted, or written with higher-order operators."""

import torch
import torch.nn.functional as F
from torch import Tensor
from torch._higher_order_ops import scan, while_loop

from exporters.inputs import Program

SCRIPTED: dict[str, Program] = {}


def scripted(program: Program) -> Program:
    SCRIPTED[program.__name__] = program
    return program


@scripted
def branch_on_value(x: Tensor) -> Tensor:
    return x.relu() if x.sum() > 0 else x[:, :1] - 1


@scripted
def branch_on_shape(x: Tensor) -> Tensor:
    if x.size(1) > 5:
        x = x[:, -5:]
    elif x.size(1) < 3:
        x = F.pad(x, (0, 0, 0, 3 - x.size(1)))
    return x.softmax(1)


@scripted
def branch_on_rank(x: Tensor) -> Tensor:
    x = x.squeeze(0)
    if x.dim() == 2:
        x = x.unsqueeze(0)
    return x.mean(1)


@scripted
def early_return(rows: Tensor, v: Tensor) -> Tensor:
    kept = rows[v > 0.5]
    if kept.numel() == 0:
        return torch.zeros(0, 2)
    return kept[:, :2] * 2


@scripted
def sum_from_scalar(rows: Tensor) -> Tensor:
    total = torch.tensor(0.0)
    for i in range(rows.size(0)):
        total = total + rows[i]
    return total


@scripted
def loop_with_break(v: Tensor) -> Tensor:
    total = torch.zeros(1)
    for i in range(v.size(0)):
        if v[i] > 1:
            break
        total = total + v[i]
    return total


@scripted
def loop_with_continue(v: Tensor) -> Tensor:
    total = torch.zeros(())
    for value in v:
        if value < 0:
            continue
        total = total + value
    return total


@scripted
def until_small(x: Tensor) -> tuple[Tensor, Tensor]:
    steps = 0
    while x.abs().max() > 0.1:
        x = x / 2
        steps += 1
    return x, torch.tensor(steps)


@scripted
def stacked_steps(x: Tensor) -> Tensor:
    state = torch.zeros(x.size(0), 8)
    states = []
    for step in x.unbind(1):
        state = torch.tanh(state + step)
        states.append(state)
    return torch.stack(states, 1)


@scripted
def filled_in_place(x: Tensor) -> Tensor:
    result = torch.zeros_like(x)
    for t in range(x.size(1)):
        result[:, t] = x[:, : t + 1].mean(1)
    return result


@scripted
def nested_loops(squares: Tensor) -> Tensor:
    result = squares.clone()
    for b in range(squares.size(0)):
        for i in range(1, 3):
            result[b, i] += result[b, i - 1]
    return result


@scripted
def greedy_decoding(ids: Tensor) -> Tensor:
    while ids.size(1) < 12 and bool((ids[:, -1] != 0).any()):
        ids = torch.cat([ids, ids.sum(1, keepdim=True) % 10], 1)
    return ids


@scripted
def ragged_rows(x: Tensor, lengths: Tensor) -> Tensor:
    return torch.cat([x[i, : int(lengths[i])] for i in range(x.size(0))])


@scripted
def list_as_result(x: Tensor, lengths: Tensor) -> list[Tensor]:
    return [x[i, : int(lengths[i])] for i in range(x.size(0))]


@scripted
def in_chunks(audio: Tensor) -> Tensor:
    return torch.cat([chunk.softmax(1) for chunk in audio.split(4, 1)], 1)


@scripted
def strided_range(audio: Tensor) -> Tensor:
    return torch.stack([audio[:, i : i + 4].sum(1) for i in range(0, audio.size(1) - 3, 2)])


@scripted
def backwards(x: Tensor) -> Tensor:
    returns = [x[:, -1]]
    for t in range(x.size(1) - 2, -1, -1):
        returns.insert(0, x[:, t] + 0.9 * returns[0])
    return torch.stack(returns)


@scripted
def list_as_stack(rows: Tensor) -> Tensor:
    pending = [torch.zeros(6)]
    for row in rows:
        if row[0] > 0 and len(pending) > 1:
            row = row + pending.pop()
        pending.append(row)
    return torch.stack(pending)


@scripted
def pyramid(image: Tensor) -> Tensor:
    while image.size(2) > 3 and image.size(3) > 3:
        image = F.avg_pool2d(image, 2)
    return image


@scripted
def suppress_by_hand(v: Tensor) -> Tensor:
    order = v.argsort(descending=True)
    kept = torch.zeros(0, dtype=torch.long)
    while order.numel() > 0:
        kept = torch.cat([kept, order[:1]])
        order = order[(v[order] - v[order[0]]).abs() > 0.5]
    return kept


@scripted
def per_class(rows: Tensor, labels: Tensor) -> Tensor:
    result = torch.zeros(6, 6)
    for label in range(6):
        members = torch.where(labels == label)[0]
        if members.numel() > 0:
            result[label] = rows[members].mean(0)
    return result


@scripted
def fit_longer_side(image: Tensor) -> Tensor:
    scale = 20.0 / max(image.size(2), image.size(3))
    size = [int(image.size(2) * scale), int(image.size(3) * scale)]
    return F.interpolate(image, size, mode="bilinear")


@scripted
def running_maximum(rows: Tensor) -> tuple[Tensor, Tensor]:
    best, at = torch.tensor(-1e9), -1
    for i, row in enumerate(rows):
        if row.sum() > best:
            best, at = row.sum(), i
    return best, torch.tensor(at)


@scripted
def grown_from_empty(x: Tensor) -> Tensor:
    result = torch.empty(0)
    for t in range(x.size(1)):
        result = torch.cat([result, x[:, t] * 2], 0)
    return result


@scripted
def paired_rows(x: Tensor, y: Tensor) -> Tensor:
    return torch.stack([a @ b.t() for a, b in zip(x, y)])  # noqa: B905


@scripted
def split_by_lengths(x: Tensor, lengths: Tensor) -> Tensor:
    packed = x[torch.arange(x.size(1)) < lengths[:, None]]
    start, means = 0, []
    for length in lengths:
        means.append(packed[start : start + int(length)].mean(0))
        start += int(length)
    return torch.stack(means)


@scripted
def overlap_add(x: Tensor) -> Tensor:
    result = torch.zeros(x.size(0), 4 * x.size(1) + 4)
    for t in range(x.size(1)):
        result[:, 4 * t : 4 * t + 8] += x[:, t]
    return result


@scripted
def viterbi(x: Tensor) -> Tensor:
    score, steps = x[0, 0], []
    for t in range(1, x.size(1)):
        score, source = (score[:, None] * x[0, t]).max(0)
        steps.append(source)
    path = [score.argmax()]
    for t in range(len(steps)):
        path.append(steps[len(steps) - 1 - t][path[-1]])
    return torch.stack(path).flip(0)


@scripted
def farthest_points(x: Tensor) -> Tensor:
    chosen = torch.zeros(x.size(0), 3, dtype=torch.long)
    distance = torch.full((x.size(0), x.size(1)), 1e9)
    for i in range(1, 3):
        last = x[torch.arange(x.size(0)), chosen[:, i - 1]].view(-1, 1, 8)
        distance = torch.min(distance, (x - last).pow(2).sum(-1))
        chosen[:, i] = distance.argmax(-1)
    return chosen


@scripted
def tiles(image: Tensor) -> Tensor:
    rows = []
    for top in range(0, image.size(2), 5):
        row = [
            image[:, :, top : top + 5, left : left + 5].softmax(3)
            for left in range(0, image.size(3), 5)
        ]
        rows.append(torch.cat(row, 3))
    return torch.cat(rows, 2)


@scripted
def crops(image: Tensor, boxes: Tensor) -> Tensor:
    result = torch.zeros(boxes.size(0), 4, 2, 2)
    for i in range(boxes.size(0)):
        box = boxes[i].long()
        crop = image[:1, :, box[1] : box[3] + 1, box[0] : box[2] + 1]
        result[i] = F.interpolate(crop, [2, 2])[0]
    return result


@scripted
def until_end_token(ids: Tensor) -> Tensor:
    tokens = [ids[0, :1]]
    while True:
        tokens.append((tokens[-1] * 3 + 1) % 7)
        if len(tokens) > 8 or bool(tokens[-1] == 0):
            break
    return torch.cat(tokens)


@scripted
def optional_state(x: Tensor) -> Tensor:
    state: Tensor | None = None
    for t in range(x.size(1)):
        state = x[:, t] if state is None else state * 0.5 + x[:, t]
    assert state is not None
    return state


@scripted
def checked_input(x: Tensor) -> Tensor:
    if x.size(1) > 100:
        raise ValueError("too long")
    assert x.dim() == 3
    return x.cumsum(1)


@scripted
def one_or_many(rows: Tensor, v: Tensor) -> Tensor:
    found = (v > 0).nonzero().squeeze()
    if found.dim() == 0:
        found = found.unsqueeze(0)
    return rows[found]


HIGHER_ORDER: dict[str, Program] = {
    "cond": lambda x: torch.cond(x.sum() > 0, lambda a: a.sin(), lambda a: a * 2, (x,)),
    "cond_on_shape": lambda x: torch.cond(
        x.shape[1] > 5, lambda a: a.sum(1), lambda a: a.amax(1), (x,)
    ),
    "while_loop": lambda x, k: while_loop(
        lambda i, a: i < 5, lambda i, a: (i + 1, a.cos()), (k, x)
    ),
    "scan": lambda rows: scan(lambda state, row: (state + row, state * row), torch.ones(6), rows),
    "vmap": lambda x, y: torch.vmap(lambda a, b: a @ b.T)(x, y),
}
