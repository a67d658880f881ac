"""Writes a net layer by layer, and knows its blobs' shapes at each of three input sizes."""


def flag(value):
    return "true" if value else "false"


class Blob:
    """A top, with its shape for each of the case's input sizes."""

    def __init__(self, name, shapes, backward_reads_it=False):
        self.name = name
        self.shapes = shapes
        self.backward_reads_it = backward_reads_it
        self.readers = 0
        self.is_alias = False

    @property
    def channels(self):
        return self.shapes[0][1]

    @property
    def is_image(self):
        return len(self.shapes[0]) == 4

    @property
    def has_fixed_sample_shape(self):
        return len({shape[1:] for shape in self.shapes}) == 1

    def with_channels(self, channels):
        return [(shape[0], channels, *shape[2:]) for shape in self.shapes]


class NetBuilder:
    """`widths` are the channel counts to choose from. Fork layers are those that Caffe lacks."""

    def __init__(self, rng, widths, has_fork_layers):
        self.rng = rng
        self.widths = widths
        self.has_fork_layers = has_fork_layers
        self.layers, self.layer_names, self.blobs = [], [], []
        self.inputs = {}
        self.flattened = []
        self.weighted = set()
        self.suits_peer = True
        self._shared_params = {}

    def new_name(self, stem):
        return f"{stem}{len(self.layers)}"

    def add(self, kind, bottoms, tops, settings=""):
        """Now and then with `propagate_down` or a loss weight."""
        rng, name = self.rng, self.new_name(kind.lower())
        if bottoms and not kind.endswith("Loss") and rng.random() < 0.03:
            # Caffe's BatchNorm, Scale and LRN write their bottom's diff whatever the flag says.
            self.suits_peer &= kind not in ("BatchNorm", "Scale", "LRN")
            if [blob.name for blob in bottoms] != tops:
                for _ in bottoms:
                    settings += " propagate_down: " + rng.choice(["true", "false"])
        if len(tops) == 1 and bottoms and "loss_weight" not in settings and rng.random() < 0.01:
            settings += " loss_weight: 0.01"
            self.suits_peer = False  # Caffe forgets the weight of a top that grows.
            self.weighted.add(tops[0])
        wires = [f'bottom: "{blob.name}"' for blob in bottoms] + [f'top: "{top}"' for top in tops]
        self.layers.append(
            f'layer {{ name: "{name}" type: "{kind}" {" ".join(wires)} {settings} }}'
        )
        self.layer_names.append(name)
        for blob in bottoms:
            blob.readers += 1

    def input(self, name, shapes):
        dims = " ".join(f"dim: {extent}" for extent in shapes[0])
        self.add("Input", [], [name], f"input_param {{ shape {{ {dims} }} }}")
        self.inputs[name] = shapes
        return Blob(name, shapes)

    def layer(self, kind, bottoms, shapes, settings="", reads_top=False):
        top = Blob(self.new_name("b"), shapes, reads_top)
        self.add(kind, bottoms, [top.name], settings)
        self.blobs.append(top)
        return top

    def view(self, kind, x, shapes, settings=""):
        """A layer whose top is its bottom's memory in another shape."""
        top = self.layer(kind, [x], shapes, settings)
        top.is_alias = True
        self.flattened.append(top.name)
        return top

    def two_tops(self, kind, bottoms, shapes_of_tops, settings=""):
        stem = self.new_name("b")
        tops = [Blob(f"{stem}_{i}", shapes) for i, shapes in enumerate(shapes_of_tops)]
        self.add(kind, bottoms, [top.name for top in tops], settings)
        self.blobs += tops
        return tops

    def pointwise(self, kind, x, settings="", reads_top=False):
        """In place, mostly, where nothing else has read `x`."""
        is_taken = x.readers or x.is_alias or x.name in self.inputs or x.name in self.weighted
        if is_taken or self.rng.random() < 0.3:
            return self.layer(kind, [x], x.shapes, settings, reads_top)
        if x.backward_reads_it:
            if self.rng.random() < 0.7:
                return self.layer(kind, [x], x.shapes, settings, reads_top)
            self.suits_peer = False
        self.add(kind, [x], [x.name], settings)
        x.readers, x.backward_reads_it = 0, reads_top or kind in ("ReLU", "PReLU")
        return x

    def params(self, key, count):
        """Some are frozen; some are shared with an earlier layer whose `key` is the same."""
        if key not in self._shared_params or self.rng.random() >= 0.35:
            frozen = self.rng.random() < 0.12
            rates = [0 if frozen else self.rng.choice([1, 1, 1, 1, 2, 0]) for _ in range(count)]
            stem = self.new_name("p")
            self._shared_params[key] = " ".join(
                f'param {{ name: "{stem}_{i}" lr_mult: {rate} }}' for i, rate in enumerate(rates)
            )
        return self._shared_params[key]
