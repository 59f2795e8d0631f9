"""Reading and writing files: pictures, stacks, masks, weights and compressed tensors.

`reading` and `writing` are the way in. They find a file's format in `registry`. Every save passes
through `conversion`, which says what is lost, and `overwriting`, and is made `atomic`.
"""
