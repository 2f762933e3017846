"""Epochs of examples/fashion.cpp's network in PyTorch, with the data in memory and the fused Adam."""

import gzip
import time

import numpy as np
import torch


def read(name: str, header: int) -> torch.Tensor:
    with gzip.open(f"/usr/share/datasets/fashion-mnist/train-{name}-ubyte.gz") as file:
        return torch.from_numpy(np.frombuffer(file.read(), np.uint8, offset=header).copy())


images, labels = read("images-idx3", 16).reshape(-1, 784) / 255, read("labels-idx1", 8).long()
net = torch.nn.Sequential(torch.nn.Linear(784, 256), torch.nn.ReLU(), torch.nn.Linear(256, 10))
adam = torch.optim.Adam(net.parameters(), lr=0.001, fused=True)
for epoch in range(4):
    start = time.perf_counter()
    for rows in torch.randperm(len(images)).split(128):
        adam.zero_grad()
        torch.nn.functional.cross_entropy(net(images[rows]), labels[rows]).backward()
        adam.step()
    print(f"epoch {epoch + 1}: {time.perf_counter() - start:.2f} s")
