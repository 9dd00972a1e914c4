"""`wgsl:FILE`: one shader that stands for one operator.

A *contract* says what the shader binds, and which names gscheck declares for it. One operator has a contract of its
own, in `per_operator/`. That of every other is derived here from the operator's signature.
"""
