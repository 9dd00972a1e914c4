"""Judge the nodes of the user's model in place, each on the inputs that the backend itself gave it.

`model` reads the file and `nodes` lists what can be judged. `feeds` gets the graph's inputs, and `exposing` makes the
nodes' tensors outputs of the graph. `node_cases` turns the returned tensors into cases, and `node_verdict` judges one.
`model_run` puts these together.
"""
