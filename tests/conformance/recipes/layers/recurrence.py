"""RNN, LSTM and LSTMUnit."""

import numpy as np

from ..recorder import Exact, add, recipe
from .common import block, single


def recurrent(
    c,
    kind,
    steps=None,
    streams=None,
    features=None,
    cont="start",
    static=False,
    expose=False,
    passes=1,
    hidden=(3, 7),
    **rest,
):
    steps, streams, hidden = steps or c.size(3, 6), streams or c.size(2, 3), c.size(*hidden)
    features = features or (c.size(2, 7),)
    states = (2 if kind == "LSTM" else 1) * expose

    def inputs(first):
        marks = (
            c.rng.rand(steps, streams) < {"start": 2, "never": -1, "always": 2, "mixed": 0.6}[cont]
        )
        if cont == "start" and first:
            marks[0] = 0
        return (
            [(steps, streams) + features, Exact(marks)]
            + [(streams, 3, 2)] * static
            + [(1, streams, hidden)] * states
        )

    # Caffe neither reads the exposed final state's diff nor writes the initial state's.
    single(
        c,
        kind,
        block("recurrent", "num_output: %d" % hidden + " expose_hidden: true" * expose),
        inputs(True),
        then=[inputs(False) for _ in range(passes - 1)],
        tops=1 + states,
        top_diffs=1,
        grads=[0, 2] if static else [0],
        **rest,
    )


for kind in ("RNN", "LSTM"):
    for name, options in dict(
        one_sequence={},
        one_step=dict(steps=1),
        one_stream=dict(streams=1),
        image_features=dict(features=(2, 3, 2)),
        cont_all_zero=dict(cont="never"),
        cont_all_one=dict(cont="always"),
        cont_mixed=dict(cont="mixed"),
        static_input=dict(static=True, cont="mixed"),
        state_carries_over=dict(passes=3),
        state_carries_over_test_phase=dict(passes=2, phase="TEST"),
        one_step_at_a_time=dict(steps=1, passes=3),
        expose_hidden=dict(expose=True, cont="always", passes=2),
        expose_hidden_static_input=dict(expose=True, static=True, cont="mixed"),
        large=dict(steps=13, streams=9, features=(45,), hidden=(65, 79), cont="mixed"),
    ).items():
        add("layers/%s/%s" % (kind, name), recurrent, kind, **options)


@recipe("layers/LSTMUnit/one_step")
def _(c):
    streams, hidden = c.sizes(2, 3, 9)
    single(
        c,
        "LSTMUnit",
        "",
        [
            (1, streams, hidden),
            c.uniform((1, streams, 4 * hidden), -2, 2),
            Exact([np.arange(streams) % 2]),
        ],
        tops=2,
        grads=[0, 1],
    )
