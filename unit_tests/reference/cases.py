"""What the scripts that make reference data share."""

import json
from pathlib import Path

import numpy as np

rng = np.random.default_rng(0)


def draw(shape):
    return np.round(rng.normal(size=shape) * 64) / 64


def case(name, options, shapes, run, *, steps=9, atol=1e-11, zeros=False):
    """One case. `run` maps an initial value and its gradients to the final value."""
    parameters = []
    for index, shape in enumerate(shapes):
        initial, gradients = draw(shape), [draw(shape) for _ in range(steps)]
        if zeros:  # zero norms and zero signs
            initial, gradients[0], gradients[4] = initial * 0, initial * 0, initial * 0
        parameters.append(
            {
                "name": f"p{index}",
                "shape": shape,
                "initial": np.ravel(initial).tolist(),
                "gradients": [np.ravel(gradient).tolist() for gradient in gradients],
                "final": np.ravel(run(initial, gradients)).tolist(),
            }
        )
    words = " ".join(f"{key}={value}".lower() for key, value in options.items())
    return {
        "name": name,
        "options": words,
        "dtype": "float64",
        "atol": atol,
        "parameters": parameters,
    }


def write(name, source, cases):
    lines = ",\n".join(json.dumps(one, separators=(",", ":")) for one in cases)
    text = f'{{"source": {json.dumps(source)},\n "cases": [\n{lines}\n]}}\n'
    (Path(__file__).parent / name).write_text(text)
