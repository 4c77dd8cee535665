"""Models as ES modules, in Node."""
