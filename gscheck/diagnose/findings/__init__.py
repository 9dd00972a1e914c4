"""Group the failures of a run by cause, and say of each group only what the whole run supports.

`naming` weighs the evidence for each fault, `grouping` joins the failures, and `describing` makes the findings.
"""
