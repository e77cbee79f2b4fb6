"""The guider paper's equations, slowly: one sentence and one word at a time, in NumPy."""

import numpy as np

from guider.data.vocabulary import END, START
from guider.nn.decoding import NEVER_WRITTEN
from guider.nn.generator import GATE_SCALE


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def log_softmax(x):
    return x - np.logaddexp.reduce(x, axis=-1, keepdims=True)


def cosine(a, b):
    norms = np.linalg.norm(a) * np.linalg.norm(b)
    return a @ b / norms if norms else 0.0


def drawn(odds, for_block, for_word):
    """One of the blocks of 32 words, and then a word of that block."""

    def inverted(weights, uniform):
        return int(np.searchsorted(np.cumsum(weights), (1 - uniform) * np.sum(weights)))

    blocks = np.split(odds, range(32, len(odds), 32))
    block = inverted(list(map(np.sum, blocks)), for_block)
    return 32 * block + inverted(blocks[block], for_word)


class Oracle:
    def __init__(self, model, span=0):
        self.span = span
        self.w = {weight.name: weight.numpy().astype(float) for weight in model.weights}
        self.barred = NEVER_WRITTEN.ids

    def linear(self, name, x):
        return x @ self.w[f"{name}.kernel"] + self.w[f"{name}.bias"]

    def embed(self, name, word):
        """A word is an id, or in floats a mixture of them."""
        table = self.w[f"{name}.table"]
        return (word @ table if np.asarray(word).dtype.kind == "f" else table[word]) * np.sqrt(
            table.shape[1]
        )

    def lstm(self, name, x, state):
        hidden, memory = state
        i, f, g, o = np.split(
            self.linear(f"{name}.input", x) + hidden @ self.w[f"{name}.kernel"], 4
        )
        memory = sigmoid(f) * memory + sigmoid(i) * np.tanh(g)
        return sigmoid(o) * np.tanh(memory), memory

    def activations(self, name, words):
        bias = self.w[f"{name}.bias"]
        taps = np.split(self.w[f"{name}.kernel"], self.w[f"{name}.kernel"].shape[1] // len(bias), 1)
        rows = []
        for t in range(len(words)):
            window = words[t::-1]
            terms = [
                self.embed(f"{name}.embedding", w) @ k for w, k in zip(window, taps, strict=False)
            ]
            rows.append(np.maximum(0, bias + sum(terms)))
        return rows

    def encode(self, words):
        """Enc(Y_1..t), from this prefix alone."""
        centre = self.w["encoder.centre"]
        recent = self.activations("encoder.cnn", words)[-self.span :]
        return np.max([0 * centre, *recent], axis=0) - centre

    def features(self, words, name="discriminator"):
        empty = 0 * self.w[f"{name}.cnn.bias"]
        return np.max([empty, *self.activations(f"{name}.cnn", words)], axis=0)

    def discriminate(self, words):
        return self.linear("discriminator.verdict", self.features(words))[0]

    def predictions(self, words, code):
        """G(s_{t-1}, f_t) for t = 0 .. T - 1."""
        state, predicted = np.zeros((2, len(self.w["guider.lstm.kernel"]))), []
        if "guider.start.kernel" in self.w:
            state = np.split(self.linear("guider.start", code), 2)
        for t in range(len(words)):
            feature = self.encode(words[:t])
            inputs, of_label = feature, 0
            if len(self.w["guider.lstm.input.kernel"]) > len(feature):  # equation 15
                inputs = np.append(feature * np.linalg.norm(code) / np.linalg.norm(feature), code)
            if "guider.leaning.kernel" in self.w:
                of_label = self.linear("guider.leaning", code)
            state = self.lstm("guider.lstm", inputs, state)
            predicted.append(feature + self.linear("guider.change", state[0]) + of_label)
        return predicted

    def log_distributions(self, words, code, gate="output"):
        """Equations 5 to 8: log p(. | earlier words) at each position."""
        w, guided = self.w, "generator.phi.kernel" in self.w
        state = np.zeros((2, len(w["generator.lstm.kernel"])))
        to_input = to_output = 0
        if "generator.reminder.kernel" in w:
            width = w["generator.embedding.table"].shape[1]
            to_input, to_output = np.split(self.linear("generator.reminder", code), [width])
        if "generator.start.kernel" in w:
            state = np.split(self.linear("generator.start", code), 2)
        if guided:
            predicted = self.predictions(words, code)
        table = w.get("generator.output.table", w["generator.embedding.table"])
        rows = []
        for t, previous in enumerate([START, *words[:-1]]):
            state = self.lstm(
                "generator.lstm", self.embed("generator.embedding", previous) + to_input, state
            )
            output = state[0] + to_output
            if "generator.narrow.kernel" in w:
                output = self.linear("generator.narrow", output)
            weights = 1 + GATE_SCALE * self.linear("generator.phi", predicted[t]) if guided else 1
            if gate == "output":
                rows.append(log_softmax(table @ (output * weights) + w["generator.bias"]))
            else:
                rows.append(log_softmax((table @ output + w["generator.bias"]) * weights))
        return np.array(rows)

    def sampling_distributions(self, words, code, gate="output"):
        """The same, without the control tokens and the empty sentence."""
        rows = self.log_distributions(words, code, gate)
        rows[:, self.barred] = rows[0, END] = -np.inf
        return log_softmax(rows)

    def complete(self, prefix, code, uniform, width):
        """Reads the whole prefix anew for each word. `uniform` has two numbers a new word."""
        words, pairs = list(prefix), iter(np.reshape(uniform, (-1, 2)))
        while len(words) < width and END not in words:
            odds = np.exp(self.sampling_distributions([*words, END], code)[-1])
            words.append(drawn(odds, *next(pairs)))
        return words

    def guider_objective(self, words, code, c):
        """Equation 9 at t = 0 .. T - 1."""
        values = []
        for t, guess in enumerate(self.predictions(words, code)):
            now, future = self.encode(words[:t]), self.encode(words[: t + c])
            values.append(cosine(future, guess) + cosine(future - now, guess - now))
        return values

    def feature_rewards(self, words, code, c):
        """Equation 10 at t = 1 .. T."""
        predicted, rewards = self.predictions(words, code), []
        for t in range(1, len(words) + 1):
            feature, guess, total = self.encode(words[:t]), predicted[max(t - c, 0)], 0
            for i in range(1, c + 1):
                past = self.encode(words[: max(t - i, 0)])
                total += cosine(feature, guess) + cosine(feature - past, guess - past)
            rewards.append(total / (2 * c))
        return rewards


def stepped(decoder, ids):
    """log p(. | earlier words), [B, T, V], by a decoder's own steps."""
    state, rows = decoder.state, []
    for words in [np.full(len(ids), START, np.int32), *ids.T[:-1]]:
        vectors, gate, state = decoder.step(words, state)
        logits = vectors.numpy() @ decoder.kernel.numpy().T + decoder.bias.numpy()
        rows.append(log_softmax(logits if gate is None else logits * gate.numpy()))
    return np.stack(rows, 1)


def discounted(rewards, gamma):
    return [sum(gamma**i * r for i, r in enumerate(rewards[t:])) for t in range(len(rewards))]


def at_unit_size(values):
    return values / np.sqrt(np.mean(np.square(values)))


def leave_one_out(values, present):
    """Each value less the mean of the other sentences that reach its position."""
    found = np.zeros(values.shape)
    for row, time in zip(*np.nonzero(present), strict=True):
        if others := [values[r, time] for r in np.flatnonzero(present[:, time]) if r != row]:
            found[row, time] = values[row, time] - np.mean(others)
    return found


def return_advantages(rewards, present, siblings=None):
    """The rewards to come, less the mean of the siblings'. One that has ended keeps its last."""
    siblings, found = siblings or len(rewards), np.zeros(rewards.shape)

    def to_come(row, time):
        places = np.flatnonzero(present[row])
        return sum(rewards[row, t] for t in places if t >= min(time, places[-1]))

    for row, time in zip(*np.nonzero(present), strict=True):
        others = [r for r in range(len(rewards)) if r != row and r // siblings == row // siblings]
        found[row, time] = to_come(row, time) - np.mean([to_come(r, time) for r in others])
    return found
