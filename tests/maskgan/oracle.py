"""The Conditional MaskGAN networks, slowly: one window and one word at a time, in NumPy."""

import numpy as np

from guider.data.vocabulary import MASK, START
from maskgan.attention import DISTANCE_SCALE, REACH
from maskgan.models import LABEL_SCALE
from tests import oracle


class Oracle(oracle.Oracle):
    def __init__(self, model, settings):
        super().__init__(model)
        self.settings = settings

    def stack(self, name, x, state):
        new = []
        for layer, h in enumerate(state):
            xz, xr, xn = np.split(self.linear(f"{name}.gru{layer}.input", x), 3)
            hz, hr, hn = np.split(h @ self.w[f"{name}.gru{layer}.kernel"], 3)
            z = oracle.sigmoid(xz + hz)
            x = z * h + (1 - z) * np.tanh(xn + oracle.sigmoid(xr + hr) * hn)
            new.append(x)
        return new

    def of_label(self, name, label):
        if name not in self.w:
            return 0
        return LABEL_SCALE * self.w[name][label if self.settings.model == "conditional" else 0]

    def seq2seq(self, name, masked, label, inputs):
        """For each hidden position: the attended state, and the top state before its input."""
        state = np.split(np.tanh(self.of_label(f"{name}.label_state", label)), self.settings.layers)
        memory = []
        for word in masked:
            state = self.stack(f"{name}.encoder", self.embed(f"{name}.embedding", word), state)
            memory.append(state[-1])
        memory, earlier, found = np.array(memory), [], []
        for t, word in enumerate(inputs):
            before = state[-1]
            x = self.embed(f"{name}.embedding", word) + self.of_label(f"{name}.label_input", label)
            state = self.stack(f"{name}.decoder", x, state)
            if masked[t] != MASK:
                continue
            scores = (
                memory @ self.linear(f"{name}.attention.query", state[-1]) / np.sqrt(len(before))
            )
            if self.settings.relative_attention:
                distances = np.clip(np.arange(len(masked)) - t, -REACH, REACH)
                scores += DISTANCE_SCALE * self.w[f"{name}.attention.distance"][distances + REACH]
            weights = np.exp(scores)
            if self.settings.attention == "intra_temporal" and earlier:
                weights = weights / sum(earlier)
            earlier.append(np.exp(scores))
            both = np.concatenate([state[-1], weights / weights.sum() @ memory])
            found.append(
                (state[-1] + np.tanh(self.linear(f"{name}.attention.combine", both)), before)
            )
        return found

    def distribution(self, name, vector):
        return oracle.log_softmax(
            self.w[f"{name}.embedding.table"] @ vector + self.w[f"{name}.output.bias"]
        )

    def language_model(self, words):
        state, found = np.zeros((self.settings.layers, self.settings.hidden_size)), []
        for previous, word in zip([START, *words], words, strict=False):
            state = self.stack("lm", self.embed("lm.embedding", previous), state)
            found.append(self.distribution("lm", self.linear("lm.output.narrow", state[-1]))[word])
        return found

    def generator(self, words, masked, label):
        favoured = self.of_label("generator.label_output", label)
        return [
            self.distribution("generator", self.linear("generator.output.narrow", state) + favoured)
            for state, _ in self.seq2seq("generator", masked, label, [START, *words[:-1]])
        ]

    def discriminator(self, words, masked, label):
        """(log D, the critic's value) for each hidden word."""
        return [
            (
                np.log(oracle.sigmoid(self.linear("discriminator.verdict", state)[0])),
                self.linear("critic", before)[0],
            )
            for state, before in self.seq2seq("discriminator", masked, label, words)
        ]
