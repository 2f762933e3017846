"""The workloads of ../networks.cpp in JAX, each as one compiled call."""

import sys
from collections.abc import Callable

import common
import jax
import jax.numpy as jnp
import jax_jit
from jax import Array, lax


def cross_entropy(logits: Array, labels: Array) -> Array:
    return -jnp.sum(jax.nn.log_softmax(logits) * jax.nn.one_hot(labels, logits.shape[-1], dtype=logits.dtype)) / labels.size


def cnn(p: list[Array], images: Array, labels: Array) -> Array:
    x = images.transpose(0, 2, 3, 1)
    for weight, bias in (p[0:2], p[2:4]):
        x = lax.conv_general_dilated(x, weight, (1, 1), "SAME", dimension_numbers=("NHWC", "OIHW", "NHWC")) + bias
        x = lax.reduce_window(jax.nn.relu(x), -jnp.inf, lax.max, (1, 2, 2, 1), (1, 2, 2, 1), "VALID")
    return cross_entropy(x.transpose(0, 3, 1, 2).reshape(64, -1) @ p[4] + p[5], labels)


def gpt(p: list[Array], tokens: Array, following: Array) -> Array:
    def linear(x: Array, i: int) -> Array:
        return x @ p[i] + p[i + 1]

    def norm(x: Array, i: int) -> Array:
        return jax.nn.standardize(x, epsilon=1e-5) * p[i] + p[i + 1]

    x = p[0][tokens] + p[1]
    for i in (2, 18):
        q, k, v = (linear(norm(x, i), i + j).reshape(8, 64, 4, 16).swapaxes(1, 2) for j in (2, 4, 6))
        weights = jax.nn.softmax(jnp.where(jnp.tri(64, dtype=bool), q @ k.mT / 4, -jnp.inf))
        x += linear((weights @ v).swapaxes(1, 2).reshape(x.shape), i + 8)
        x += linear(jax.nn.gelu(linear(norm(x, i + 10), i + 12), approximate=False), i + 14)
    return cross_entropy(linear(norm(x, 34), 36), following)


def lstm(p: list[Array], x: Array, y: Array) -> Array:
    def step(state: tuple[Array, Array], drive: Array) -> tuple[tuple[Array, Array], Array]:
        i, f, g, o = jnp.split(drive + state[0] @ p[1], 4, axis=1)
        cell = jax.nn.sigmoid(f) * state[1] + jax.nn.sigmoid(i) * jnp.tanh(g)
        hidden = jax.nn.sigmoid(o) * jnp.tanh(cell)
        return (hidden, cell), hidden

    zeros = jnp.zeros((16, 64), x.dtype)
    return jnp.mean((lax.scan(step, (zeros, zeros), x.swapaxes(0, 1) @ p[0] + p[2])[1].swapaxes(0, 1) - y) ** 2)


def process(p: list[Array], squared_distances: Array, y: Array) -> Array:
    lower = jnp.linalg.cholesky(p[0] ** 2 * jnp.exp(-0.5 / p[1] ** 2 * squared_distances) + p[2] ** 2 * jnp.eye(500))
    return 0.5 * jnp.sum(jax.scipy.linalg.solve_triangular(lower, y, lower=True) ** 2) + jnp.sum(jnp.log(jnp.diag(lower)))


def ode(p: list[Array]) -> Array:
    def slope(s: Array, i: Array) -> tuple[Array, Array]:
        cases = p[0] * s * i
        return -cases, cases - p[1] * i

    def step(state: tuple[Array, Array], _: None) -> tuple[tuple[Array, Array], None]:
        (s, i), h = state, 0.01
        s1, i1 = slope(s, i)
        s2, i2 = slope(s + h / 2 * s1, i + h / 2 * i1)
        s3, i3 = slope(s + h / 2 * s2, i + h / 2 * i2)
        s4, i4 = slope(s + h * s3, i + h * i3)
        return (s + h / 6 * (s1 + 2 * s2 + 2 * s3 + s4), i + h / 6 * (i1 + 2 * i2 + 2 * i3 + i4)), None

    (s, i), _ = lax.scan(step, (jnp.float64(0.99), jnp.float64(0.01)), length=1000)
    return (s - 0.1) ** 2 + (i - 0.1) ** 2


def run(name: str, model: Callable[..., Array]) -> None:
    problem = common.NETWORKS[name]()
    start, data = jax.device_put((problem.params, problem.data))
    gradients = jax.jit(jax.value_and_grad(model))
    state = start, *([jnp.zeros_like(p) for p in start] for _ in range(2)), jnp.float32(0)

    @jax.jit
    def step(state: jax_jit.Tree, *data: Array) -> jax_jit.Tree:
        loss, grads = gradients(state[0], *data)
        return loss, grads if name in ("process", "ode") else jax_jit.adam(state, grads)

    loss, grads = gradients(start, *data)
    step(state, *data)
    us = common.time_us(lambda: step(state, *data)[0].block_until_ready())
    common.report(name, "jax", us, 0, float(loss), common.norm(grads))


if __name__ == "__main__":
    models: list[Callable[..., Array]] = [cnn, gpt, lstm, process, ode]
    for function in models:
        if function.__name__ in sys.argv[1:]:
            run(function.__name__, function)
