"""`--precision fast`: a PyTorch network whose large matrix products are in bfloat16 or 8 bits.

`products` chooses the number format for a device, `int8` and `few_rows` have the 8-bit product, and `layers` puts the
products into a network. All between them, such as attention, norms and the residual stream, stays in float32.
"""
