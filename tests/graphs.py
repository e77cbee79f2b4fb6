"""Looks into a traced step."""

from tensorflow.python.framework import kernels


def host_only_operations(function):
    """The kinds of operation that TensorFlow can run on a processor but not on a GPU."""
    graph = function.get_concrete_function().graph.as_graph_def()
    nodes = [*graph.node, *(node for inner in graph.library.function for node in inner.node_def)]

    def host_only(operation):
        places = {
            kernel.device_type for kernel in kernels.get_registered_kernels_for_op(operation).kernel
        }
        return "CPU" in places and not places & {"GPU", "DEFAULT"}

    return set(filter(host_only, {node.op for node in nodes}))
