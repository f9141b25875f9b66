"""One real hand's difference from its model: the file, and how it is learned."""
