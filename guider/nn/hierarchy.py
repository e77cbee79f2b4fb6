"""LeakGAN's generator: a manager that sets goals among the discriminator's features, and a worker
that writes towards them."""

import tensorflow as tf

from guider.data.vocabulary import PAD, START
from guider.nn.decoding import Decoder, State
from guider.nn.discriminator import Discriminator
from guider.nn.encoder import running_maxima
from guider.nn.feature_matching import Plan
from guider.nn.layers import Embedding, Linear, Network
from guider.nn.noise import NO_DROPOUT, Dropout
from guider.nn.precision import product
from guider.nn.recurrent import LSTM
from guider.nn.sequences import Tensors, delayed, previous_words, weights_of
from guider.nn.softmax import Logits
from guider.nn.writer import NO_TABLES, Outputs, WordTables, looked_up
from guider.runs.writer_settings import HierarchySettings


class Manager(Network):
    """From the discriminator's feature of each prefix to a goal: a direction of unit length."""

    def __init__(self, hidden: int, discriminator: Discriminator) -> None:
        super().__init__("manager")
        # Behind a function, or Keras would count its weights among the manager's.
        self.leak = lambda: discriminator.convolution
        self.lstm = LSTM("manager.lstm", self.leak().filters, hidden)
        self.goal = Linear("manager.goal", hidden, self.leak().filters)

    def plan(self, ids: tf.Tensor, code: tf.Tensor | None = None) -> Plan:
        """Its `prediction` is the goal that is set before each word."""
        after = running_maxima(self.leak()(ids))
        before = delayed(after, 1)
        goals = self.goals(self.lstm(before, self.lstm.at_rest(ids) * 2))
        return Plan(before, after, goals, goals)

    def goals(self, hidden: tf.Tensor) -> tf.Tensor:
        return tf.math.l2_normalize(self.goal(hidden), -1)


class Worker(Network):
    """logits = O_t w_t: a [V, k] matrix from its LSTM, times the last goals' sum in k values.

    O_t is linear in the LSTM's output o_t, so the logits are one kernel times o_t ⊗ w_t.
    """

    def __init__(self, sizes: HierarchySettings, words: int, features: int) -> None:
        super().__init__("worker")
        hidden, width = sizes.hidden_size, min(sizes.worker_output_size, sizes.hidden_size)
        self.lookahead = sizes.lookahead
        self.embedding = Embedding("worker.embedding", words, sizes.embedding_size)
        self.lstm = LSTM("worker.lstm", sizes.embedding_size, hidden)
        self.narrow = Linear("worker.narrow", hidden, width) if width != hidden else None
        self.psi = self.weight("psi", (features, sizes.goal_size), features**-0.5)
        self.words_out = Embedding("worker.output", words, width * sizes.goal_size)
        self.bias = self.weight("bias", (words,))

    def read_out(self, hidden: tf.Tensor, summed_goals: tf.Tensor) -> Logits:
        output = hidden if self.narrow is None else self.narrow(hidden)
        w = tf.math.l2_normalize(summed_goals, -1)
        vectors = tf.repeat(output, w.shape[-1], -1) * tf.concat([w] * output.shape[-1], -1)
        return Logits(vectors, *map(tf.convert_to_tensor, (self.words_out.table, self.bias)))

    def call(
        self, ids: tf.Tensor, code: tf.Tensor, goals: tf.Tensor, dropout: Dropout = NO_DROPOUT
    ) -> Logits:
        inputs = dropout("input", self.embedding(previous_words(ids)))
        hidden = dropout("output", self.lstm(inputs, self.lstm.at_rest(ids) * 2))
        short = product(goals, self.psi)
        return self.read_out(hidden, tf.add_n([delayed(short, i) for i in range(self.lookahead)]))


class HierarchicalWriter(Network):
    def __init__(self, sizes: HierarchySettings, words: int, discriminator: Discriminator) -> None:
        super().__init__("writer")
        self.words, self.predictor = words, Manager(sizes.hidden_size, discriminator)
        self.generator = Worker(sizes, words, discriminator.convolution.filters)

    def start_from_frequencies(self, log_frequencies: tf.Tensor) -> None:
        self.generator.bias.assign(log_frequencies)

    def call(
        self, ids: tf.Tensor, code: tf.Tensor, dropout: Dropout = NO_DROPOUT, encoding: None = None
    ) -> Outputs:
        """No gradient passes from the worker into the manager."""
        plan = self.predictor.plan(ids)
        goals = tf.stop_gradient(plan.prediction)
        return Outputs(self.generator(ids, code, goals, dropout=dropout), plan)

    def _inputs(self, words: tf.Tensor) -> tf.Tensor:
        return self.generator.lstm.project(self.generator.embedding(words))

    def _taps(self, words: tf.Tensor) -> tf.Tensor:
        return self.predictor.leak().taps(tf.where(words == START, PAD, words))

    def word_tables(self) -> Tensors:
        return self._inputs(tf.range(self.words)), self._taps(tf.range(self.words))

    def decoder(self, code: tf.Tensor, width: int = 0, tables: WordTables = NO_TABLES) -> Decoder:
        manager, worker, leak = self.predictor, self.generator, self.predictor.leak()
        project, manage = manager.lstm.project.hoisted(), manager.lstm.stepper()
        work, batch = worker.lstm.stepper(), code.shape[0] or tf.shape(code)[0]

        def step(words: tf.Tensor, state: State) -> tuple[tf.Tensor, None, State]:
            prefix, managing, working, earlier = state
            is_word = weights_of(words != START)[:, None]
            prefix = leak.advance(looked_up(tables.taps, words, self._taps), is_word, prefix)
            managing = manage(project(prefix[0]), managing)
            working = work(looked_up(tables.inputs, words, self._inputs), working)
            goals = product(manager.goals(managing[0]), worker.psi), *earlier
            vectors = worker.read_out(working[0], tf.add_n(goals)).vectors
            return vectors, None, (prefix, managing, working, goals[:-1])

        state = (
            leak.empty_state(batch),
            manager.lstm.at_rest(code) * 2,
            worker.lstm.at_rest(code) * 2,
            (tf.zeros([batch, worker.psi.shape[1]]),) * (worker.lookahead - 1),
        )
        return Decoder(step, state, worker.words_out.table, worker.bias)
