"""The tables of programs. A parameter's name says which of `exporters.inputs` it takes."""
