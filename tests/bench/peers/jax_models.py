"""The models of ../models.cpp in JAX: the better of one call a step and 200 steps in one compiled loop."""

from collections.abc import Callable

import common
import jax
import jax.numpy as jnp
from jax import Array, lax

jax.config.update("jax_enable_x64", True)
jax.config.update("jax_cpu_enable_async_dispatch", False)


def noise(stream: int, *shape: int) -> Array:
    return jnp.asarray(common.u(stream, *shape) - 0.5)


def whole_numbers(stream: int, count: int, below: int) -> Array:
    return jnp.asarray((below * common.u(stream, count)).astype(int))


def softmax(p: list[Array], x: Array, labels: Array) -> Array:
    return -jnp.sum(jax.nn.log_softmax(x @ p[0] + p[1]) * jax.nn.one_hot(labels, 7)) / len(labels)


def ratings(p: list[Array], users: Array, items: Array, y: Array) -> Array:
    return jnp.mean((jnp.sum(p[0][users] * p[1][items], 1) - y) ** 2)


def recurrent(p: list[Array], sequence: Array) -> Array:
    h, _ = lax.scan(lambda h, x: (jnp.tanh(x @ p[0] + h @ p[1] + p[2]), None), jnp.zeros((16, 24)), sequence)
    return jnp.mean(h**2)


def mixture(p: list[Array], points: Array) -> Array:
    terms = jax.nn.log_softmax(p[0]) - p[2] - 0.5 * ((points - p[1]) * jnp.exp(-p[2])) ** 2
    return -jnp.mean(jax.nn.logsumexp(terms, 1))


def attention(p: list[Array], tokens: Array) -> Array:
    h = tokens + jax.nn.softmax(tokens @ p[0] @ (tokens @ p[1]).T / 7) @ (tokens @ p[2])
    return jnp.mean(tokens * (h - h.mean(1, keepdims=True)) / jnp.sqrt(h.var(1, keepdims=True) + 1e-5))


def run(model: Callable[..., Array], shapes: list[tuple[int, ...]], *data: Array) -> None:
    start = [noise(20 + i, *shape) for i, shape in enumerate(shapes)]
    once = jax.jit(jax.value_and_grad(model))

    @jax.jit
    def many(p: list[Array], rate: float, *data: Array) -> Array:
        def step(p: list[Array], _: None) -> tuple[list[Array], Array]:
            loss, grads = once(p, *data)
            return [a - rate * g for a, g in zip(p, grads)], loss

        return lax.scan(step, p, length=200)[1]

    loss, grads = once(start, *data)
    many(start, 0.0, *data)
    alone = common.time_us(lambda: once(start, *data)[0].block_until_ready())
    looped = common.time_us(lambda: many(start, 0.0, *data).block_until_ready()) / 200
    common.report(model.__name__, "jax", min(alone, looped), 0, float(loss), common.norm(grads))


if __name__ == "__main__":
    run(softmax, [(20, 7), (7,)], noise(1, 5000, 20), whole_numbers(2, 5000, 7))
    run(ratings, [(900, 12), (1700, 12)], whole_numbers(3, 20000, 900), whole_numbers(4, 20000, 1700), noise(5, 20000))
    run(recurrent, [(8, 24), (24, 24), (24,)], noise(6, 30, 16, 8))
    run(mixture, [(1, 5)] * 3, noise(7, 10000, 1))
    run(attention, [(48, 48)] * 3, noise(8, 96, 48))
