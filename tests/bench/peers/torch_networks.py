"""The workloads of ../networks.cpp in PyTorch, with its own layers, channels last and fused Adam."""

import sys
from collections.abc import Callable

import common
import torch
from torch import Tensor
from torch.nn import functional as nn

Tensors = list[Tensor]


def cnn(p: Tensors, images: Tensor, labels: Tensor) -> Tensor:
    x = images
    for weight, bias in (p[0:2], p[2:4]):
        x = nn.max_pool2d(nn.conv2d(x, weight, bias, padding=1).relu(), 2)
    return nn.cross_entropy(torch.addmm(p[5], x.flatten(1), p[4]), labels)


def gpt(p: Tensors, tokens: Tensor, following: Tensor) -> Tensor:
    def linear(x: Tensor, i: int) -> Tensor:
        return nn.linear(x, p[i].T, p[i + 1])

    x = nn.embedding(tokens, p[0]) + p[1]
    for i in (2, 18):
        normed = nn.layer_norm(x, (64,), p[i], p[i + 1])
        q, k, v = (linear(normed, i + j).view(8, 64, 4, 16).transpose(1, 2) for j in (2, 4, 6))
        x = x + linear(nn.scaled_dot_product_attention(q, k, v, is_causal=True).transpose(1, 2).reshape(x.shape), i + 8)
        x = x + linear(nn.gelu(linear(nn.layer_norm(x, (64,), p[i + 10], p[i + 11]), i + 12)), i + 14)
    return nn.cross_entropy(linear(nn.layer_norm(x, (64,), p[34], p[35]), 36).flatten(0, 1), following.flatten())


def lstm(p: Tensors, x: Tensor, y: Tensor) -> Tensor:
    state = [torch.zeros(1, 16, 64)] * 2
    weights = [p[0].T.contiguous(), p[1].T.contiguous(), p[2], torch.zeros(256)]
    return nn.mse_loss(torch.lstm(x, state, weights, True, 1, 0.0, True, False, True)[0], y)


def process(p: Tensors, squared_distances: Tensor, y: Tensor) -> Tensor:
    covariance = p[0] ** 2 * torch.exp(-0.5 / p[1] ** 2 * squared_distances) + p[2] ** 2 * torch.eye(500, dtype=y.dtype)
    lower = torch.linalg.cholesky(covariance)
    return 0.5 * torch.linalg.solve_triangular(lower, y[:, None], upper=False).square().sum() + lower.diagonal().log().sum()


def laid_out(x: Tensor) -> Tensor:
    return x.contiguous(memory_format=torch.channels_last) if x.dim() == 4 else x


def run(name: str, model: Callable[..., Tensor], peer: str) -> None:
    problem = common.NETWORKS[name]()
    start, data = ([laid_out(torch.from_numpy(x)) for x in xs] for xs in (problem.params, problem.data))
    params = [p.clone().requires_grad_() for p in start]
    adam = torch.optim.Adam(params, fused=True)

    def call() -> Tensor:
        adam.zero_grad()
        loss = model(params, *data)
        loss.backward()
        if name != "process":
            adam.step()
        return loss

    def reset() -> None:
        with torch.no_grad():
            torch._foreach_copy_(params, start)

    loss, norm = call().item(), common.norm(p.grad for p in params)
    common.report(name, peer, common.time_us(call, reset, 20), 0, loss, norm)


if __name__ == "__main__":
    torch.set_num_threads(common.THREADS)
    models: list[Callable[..., Tensor]] = [cnn, gpt, lstm, process]
    for function in models:
        if function.__name__ in sys.argv[1:]:
            run(function.__name__, function, "pytorch")
            if function in (cnn, gpt):  # It cannot compile its own LSTM, and leaves factorizations to LAPACK.
                run(function.__name__, torch.compile(function, dynamic=False), "torch-compile")
