"""guider.train with a stand-in for the ResNet that, as the real one does, uses TensorFlow."""

import time

import tensorflow as tf

from guider import train
from guider.jobs.caption import resnet
from tests.caption import toy


def extract(extractor, pixels):
    time.sleep(0.5)  # so that both workers are extracting at once
    return (tf.constant(toy.stripes(extractor, pixels)) * 1).numpy()


if __name__ == "__main__":
    resnet.extract = extract
    train.main()
